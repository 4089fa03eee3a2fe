package proc

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"jobmon/marker"
)

// extensions are those that can be run, in the order in which they are tried.
var extensions = []string{".com", ".exe", ".bat", ".cmd", ".ps1"}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Find returns the absolute path of a program. A bare name is looked for in
// PATH and then in dir, so that no file there stands in for a system program.
func Find(name, dir string, env Env) (string, error) {
	places := []string{dir}
	bare := !strings.ContainsAny(name, `\/:`)
	if bare {
		places = append(filepath.SplitList(env.Get("PATH")), dir)
	}
	suffixes := extensions
	if slices.Contains(extensions, extension(name)) {
		suffixes = []string{""}
	}
	for _, place := range places {
		for _, suffix := range suffixes {
			if path := within(within(dir, place), name+suffix); place != "" && isFile(path) {
				return path, nil
			}
		}
	}
	return "", explainMissing(name, within(dir, name), bare)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func within(dir, path string) string {
	switch {
	case filepath.VolumeName(path) != "":
		return filepath.Clean(path)
	case path != "" && os.IsPathSeparator(path[0]):
		return filepath.VolumeName(dir) + filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func explainMissing(name, path string, bare bool) error {
	if isFile(path) {
		unknown := marker.Refusef("cannot run %q: Windows jobs are %s files", name, strings.Join(extensions, ", "))
		if extension(name) == ".msi" {
			return unknown.WithHint("write: -- msiexec /i %s /qn /norestart", path)
		}
		return unknown.WithHint("name the program that runs it before it")
	}
	if !bare {
		return marker.Refusef("command %q not found: there is no %s", name, path)
	}
	missing := marker.Refusef("command %q not found in PATH or in %s", name, filepath.Dir(path))
	if rest, ok := strings.CutPrefix(name, "."); ok {
		return missing.WithHint("your shell may have taken a backslash; write ./%s", rest)
	}
	return missing.WithHint("the command goes through no shell; for one of a shell's own, write: -- cmd /c 'LINE' or -- powershell -Command 'LINE'")
}

func explainStart(name string, err error) error {
	switch {
	case errors.Is(err, windows.ERROR_BAD_EXE_FORMAT), errors.Is(err, windows.ERROR_EXE_MACHINE_TYPE_MISMATCH):
		return marker.Refusef("cannot run %q: it is not a program for this kind of machine", name)
	case errors.Is(err, windows.ERROR_ELEVATION_REQUIRED):
		return marker.Refusef("cannot run %q: it demands elevation", name).WithHint("launch as an administrator, from an elevated login")
	}
	return marker.Refusef("cannot run %q: %v", name, err)
}
