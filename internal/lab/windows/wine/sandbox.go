// Package wine runs Windows processes, and the Linux programs that serve them, in a throwaway sandbox.
package wine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"jobmon/internal/lab"
)

type image struct{ script, dir, programs string }

var build = sync.OnceValues(func() (image, error) {
	repository, err := lab.RepoDir()
	if err != nil {
		return image{}, err
	}
	script := filepath.Join(repository, "scripts/lab-windows.sh")
	cmd := exec.Command(script)
	cmd.Env = append(os.Environ(), "JOBMON_LAB_CACHE="+lab.CacheDir())
	out, err := Output(cmd)
	if err != nil {
		return image{}, err
	}
	dir, programs, _ := strings.Cut(strings.TrimSpace(out), "\n")
	return image{script, dir, programs}, nil
})

// standIns maps a path on drive C: to the program that is put there.
var standIns = map[string]string{
	"lab/service.exe":                                        "service.exe",
	"windows/system32/schtasks.exe":                          "standin.exe",
	"windows/system32/shutdown.exe":                          "standin.exe",
	"windows/system32/wevtutil.exe":                          "standin.exe",
	"windows/system32/WindowsPowerShell/v1.0/powershell.exe": "powershell.exe",
}

// Sandbox is a private directory with a fresh Wine prefix, and the image to use it with.
type Sandbox struct {
	Dir    string // /host inside the sandbox
	DriveC string

	image   image
	janitor *exec.Cmd
	// lease is held open by this process and all that run in the sandbox. The janitor
	// removes Dir when the last of them ends, however that happens.
	lease *os.File
}

// NewSandbox builds the image if the cache lacks it, and copies its prefix.
func NewSandbox() (*Sandbox, error) {
	image, err := build()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "jobmon-windows-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, DriveC: filepath.Join(dir, "prefix/drive_c"), image: image}
	if err := s.startJanitor(); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := s.fill(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) startJanitor() error {
	watched, lease, err := os.Pipe()
	if err != nil {
		return err
	}
	defer watched.Close()
	s.lease = lease
	s.janitor = exec.Command("setsid", "sh", "-c", `cat; rm -rf "$0"`, s.Dir)
	s.janitor.Stdin = watched
	return s.janitor.Start()
}

func (s *Sandbox) fill() error {
	if _, err := Output(exec.Command("cp", "-a", filepath.Join(s.image.dir, "prefix"), s.Dir)); err != nil {
		return err
	}
	for path, program := range standIns {
		if _, err := Output(exec.Command("install", "-D", filepath.Join(s.image.programs, program), filepath.Join(s.DriveC, path))); err != nil {
			return err
		}
	}
	return nil
}

// Command prepares a Linux program of the image. It must end when its standard input does, or by itself.
func (s *Sandbox) Command(argv ...string) *exec.Cmd {
	cmd := exec.Command(s.image.script, append([]string{"--enter", s.image.dir, s.Dir}, argv...)...)
	cmd.ExtraFiles = []*os.File{s.lease}
	return cmd
}

// Close waits for all commands to end, and removes the directory.
func (s *Sandbox) Close() error {
	return errors.Join(s.lease.Close(), s.janitor.Wait())
}

// Output runs a command and returns its stdout. The error includes its stderr.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("run %s: %w: %s", cmd.Path, err, &stderr)
	}
	return string(out), err
}
