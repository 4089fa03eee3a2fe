package wine

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// LinuxPath returns where an absolute Windows path is, ignoring letter case as Windows does.
// For another drive than C: it returns "", which names no file.
func LinuxPath(driveC, windowsPath string) string {
	letter, rest, _ := strings.Cut(strings.ReplaceAll(windowsPath, `\`, "/"), ":")
	if !strings.EqualFold(letter, "C") {
		return ""
	}
	found := driveC
	for name := range strings.SplitSeq(path.Clean("/"+rest), "/") {
		entries, _ := os.ReadDir(found)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				name = entry.Name()
			}
		}
		found = filepath.Join(found, name)
	}
	return found
}
