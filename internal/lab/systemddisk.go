package lab

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// Path returns where this machine has a file of the host, also while the host is down.
// It does not see what a boot mounts, such as /run, /tmp and [SystemdHost.MountSmall].
func (h *SystemdHost) Path(path string) string { return h.keeperPath(guestRoot + path) }

// coverDir moves the content of $1 to a file system of its own.
const coverDir = `staged=$(mktemp -d -p /run/lab)
mount -t tmpfs -o size=96m lab "$staged"
cp -a "$1/." "$staged"
mount --bind "$staged" "$1"`

func (h *SystemdHost) mountDisks(options SystemdOptions) error {
	h.disks = options.Disks
	for _, dir := range h.disks {
		if _, err := output(h.beside("sh", "-ec", coverDir, "sh", guestRoot+dir)); err != nil {
			return err
		}
	}
	for dir, source := range options.Shares {
		if _, err := output(h.beside("mount", "--bind", "-o", "ro,X-mount.mkdir", source, guestRoot+dir)); err != nil {
			return err
		}
	}
	return nil
}

// FillDisks uses up the free space of each of [SystemdOptions.Disks], until free is called. The host may be down.
func (h *SystemdHost) FillDisks(t testing.TB) (free func()) {
	t.Helper()
	var fillers []*os.File
	zeros := make([]byte, 1<<20)
	for _, dir := range h.disks {
		filler, err := os.CreateTemp(h.Path(dir), ".filler")
		check(t, err)
		check(t, os.Remove(filler.Name()))
		fillers = append(fillers, filler)
		for err == nil {
			_, err = filler.Write(zeros)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("fill %s: %v", dir, err)
		}
	}
	return func() {
		for _, filler := range fillers {
			filler.Close()
		}
	}
}
