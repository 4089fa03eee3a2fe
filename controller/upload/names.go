package upload

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// notForWindows matches what Windows refuses in a name, or silently drops from it.
var notForWindows = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[<>:"|?*\\\x00-\x1f]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)`)
})

// CheckNames refuses files that a host of that OS would not keep apart, or not keep.
func (p *Plan) CheckNames(goos string) error {
	if goos == "linux" {
		return nil
	}
	folded := make(map[string]string, len(p.entries))
	for _, e := range p.entries {
		name := string(e.Path)
		if other, taken := folded[strings.ToLower(name)]; taken {
			return fmt.Errorf("cannot upload both %s and %s: the host ignores letter case in names", other, name)
		}
		if folded[strings.ToLower(name)] = name; goos == "windows" && notForWindows().MatchString(path.Base(name)) {
			return fmt.Errorf("cannot upload %q: Windows allows no such name", name)
		}
	}
	return nil
}
