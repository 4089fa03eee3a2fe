package jobmon

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// mayImport lists, for each top directory, the packages outside the standard
// library that it may import. Nil means any that is not ours.
var mayImport = map[string]struct{ ours, others []string }{
	"marker":    {others: []string{}},
	"agent":     {ours: []string{"marker", "agent"}, others: []string{"golang.org/x/sys/"}},
	"transport": {ours: []string{"transport", "internal/pause"}},
	"readiness": {ours: []string{"transport", "internal/pause"}},
}

func TestImportsFollowTheLayout(t *testing.T) {
	for _, goos := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./marker/...", "./agent/...", "./transport/...", "./readiness/...")
		list.Env = append(os.Environ(), "GOOS="+goos)
		output, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(output)) {
			paths := strings.Fields(line)
			if strings.Contains(paths[0], "/transporttest") {
				continue
			}
			rule := mayImport[strings.Split(paths[0], "/")[1]]
			for _, imported := range paths[1:] {
				imported, isOurs := strings.CutPrefix(imported, "jobmon/")
				top, _, _ := strings.Cut(imported, "/")
				isAllowed := func(prefix string) bool { return strings.HasPrefix(imported, prefix) }
				if isOurs && !slices.ContainsFunc(rule.ours, isAllowed) ||
					strings.Contains(top, ".") && rule.others != nil && !slices.ContainsFunc(rule.others, isAllowed) {
					t.Errorf("on %s, %s imports %s", goos, paths[0], imported)
				}
			}
		}
	}
}
