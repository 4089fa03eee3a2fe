//go:build unix

package proc

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"jobmon/marker"
)

// Find returns the path by which a program is run from dir.
func Find(name, dir string, env Env) (string, error) {
	if strings.Contains(name, "/") {
		return name, runnable(name, within(dir, name))
	}
	var firstProblem error
	path := cmp.Or(env.Get("PATH"), "/usr/bin:/bin")
	for _, entry := range filepath.SplitList(path) {
		candidate := within(dir, filepath.Join(entry, name))
		if info, err := os.Stat(candidate); err != nil || info.IsDir() {
			continue
		}
		problem := runnable(candidate, candidate)
		if problem == nil {
			return candidate, nil
		}
		firstProblem = cmp.Or(firstProblem, problem)
	}
	if firstProblem != nil {
		return "", firstProblem
	}
	missing := marker.Refusef("command %q not found in PATH (%s)", name, path)
	if _, err := os.Stat(within(dir, name)); err == nil {
		return "", missing.WithHint("write ./%s to run the file in %s", name, dir)
	}
	return "", withShellHint(missing, name)
}

func withShellHint(problem *marker.Error, name string) error {
	if strings.ContainsAny(name, " |&;<>$") {
		return problem.WithHint("the command goes through no shell; for a command line, write: -- sh -c 'COMMAND LINE'")
	}
	return problem
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	// Not Join: ".." after a symbolic link is the kernel's to resolve.
	return dir + "/" + strings.TrimPrefix(path, "./")
}

func runnable(name, path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return withShellHint(marker.Refusef("command %q not found: there is no %s", name, path), name)
	case err != nil:
		return marker.Refusef("cannot run %q: %v", name, err)
	case info.IsDir():
		return marker.Refusef("cannot run %q: it is a directory", name)
	case unix.Access(path, unix.X_OK) == nil:
		return checkLineEndings(name, path)
	case MountedNoExec(path):
		return marker.Refusef("cannot run %q: its file system is mounted noexec", name).
			WithHint("name its interpreter, as in: -- sh %s", name)
	}
	return marker.Refusef("cannot run %q: it is not executable", name).WithHint("run: chmod +x %s", name)
}

// headOf returns as much of a file as the kernel reads to decide how to run it.
func headOf(path string) (head, firstLine []byte) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	defer file.Close()
	head = make([]byte, 256)
	n, _ := file.Read(head)
	firstLine, _, _ = bytes.Cut(head[:n], []byte("\n"))
	return head[:n], firstLine
}

// checkLineEndings refuses a script whose #! line ends in a carriage return,
// which becomes part of its last word. Some interpreters overlook one after an
// option; shells do not.
func checkLineEndings(name, path string) error {
	_, line := headOf(path)
	words := strings.Fields(strings.TrimPrefix(string(line), "#!"))
	if !bytes.HasPrefix(line, []byte("#!")) || !bytes.HasSuffix(line, []byte("\r")) ||
		len(words) > 1 && strings.HasPrefix(words[1], "-") && !strings.HasSuffix(words[0], "sh") {
		return nil
	}
	return marker.Refusef("cannot run %q: it has Windows line endings (CRLF), which spoil its #! line", name).WithHint("save it with LF line endings")
}

// explainStart says why a file that exists and is executable did not start.
func explainStart(name, path string, err error) error {
	head, line := headOf(path)
	interpreter, isScript := bytes.CutPrefix(line, []byte("#!"))
	cannot := func(cause string, args ...any) *marker.Error {
		return marker.Refusef("cannot run %q: "+cause, append([]any{name}, args...)...)
	}
	switch {
	case bytes.HasPrefix(line, []byte("\xef\xbb\xbf#!")):
		return cannot("a byte order mark (BOM) hides its #! line").WithHint("save it as UTF-8 without a BOM")
	case isScript && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EACCES)):
		return cannot("its interpreter %q is missing or cannot be run", bytes.TrimSpace(interpreter))
	case errors.Is(err, syscall.ENOEXEC) && bytes.IndexByte(head, 0) < 0:
		return cannot("it has no #! line").WithHint("begin it with #!/bin/sh, or write: -- sh %s", name)
	case errors.Is(err, syscall.ENOEXEC):
		return cannot("it is not a program for this kind of machine")
	case errors.Is(err, syscall.ENOENT):
		return cannot("the loader that it was linked for is missing")
	}
	return cannot("%v", errors.Unwrap(err))
}
