package lab

import (
	"os"
	"path/filepath"
	"strings"
)

// Processes returns the command lines of this machine's live processes that belong,
// which is told by their directory under /proc.
func Processes(belongs func(procDir string) bool) (lines []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if !belongs(dir) {
			continue
		}
		if line, _ := os.ReadFile(dir + "/cmdline"); len(line) > 0 {
			lines = append(lines, strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " ")))
		}
	}
	return lines
}

// Processes returns the command lines of all that the server has started, and its own.
func (s *SSHServer) Processes() []string {
	passwd, _ := os.Stat(s.path("passwd"))
	return Processes(func(procDir string) bool {
		seen, err := os.Stat(procDir + "/root/etc/passwd")
		return err == nil && os.SameFile(seen, passwd)
	})
}
