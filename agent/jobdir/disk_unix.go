//go:build unix

package jobdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"jobmon/marker"
)

// rootPath is in the home directory, unless there is none or it is on the
// network. Hosts that share a home must not judge each other's jobs, and root
// or an early boot may be unable to read it.
func rootPath() (string, error) {
	home := os.Getenv("HOME")
	var stat unix.Statfs_t
	if filepath.IsAbs(home) && unix.Statfs(home, &stat) == nil && !onNetwork(&stat) {
		path := filepath.Join(home, ".jobmon")
		if _, err := os.Lstat(path); err == nil || unix.Access(home, unix.W_OK) == nil {
			return path, nil
		}
	}
	path := "/var/tmp/jobmon-" + strconv.Itoa(os.Geteuid())
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		return "", marker.Refusef("%s is not a directory", path).WithHint("have it removed")
	}
	return path, nil
}

func openRoot(path string) (*os.Root, error) { return os.OpenRoot(path) }

func removeDir(path string) error { return os.Remove(path) }

func makePrivateDir(path string) error { return os.Mkdir(path, 0o700) }

func checkPrivate(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.IsDir():
		return marker.Refusef("%s is not a directory", path)
	case ownerOf(info) != os.Geteuid():
		return marker.Refusef("%s belongs to another user (uid %d), who could forge a verdict", path, ownerOf(info)).
			WithHint("look at what it holds, then move it away")
	case info.Mode().Perm()&0o022 != 0:
		return marker.Refusef("%s can be written by other users (mode %o), who could forge a verdict", path, info.Mode().Perm()).
			WithHint("look at what it holds, then run: chmod 700 %s", path)
	}
	return nil
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// giveToOwner keeps a file that root made readable for the user who launched.
func (d *Dir) giveToOwner(name string) error {
	info, err := d.root.Stat(".")
	if err != nil || ownerOf(info) == os.Geteuid() {
		return err
	}
	return d.root.Lchown(name, ownerOf(info), -1)
}

func (d *Dir) rename(from, to string) error { return d.root.Rename(from, to) }

// SyncDir makes a directory's entries durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some file systems have no way to sync a directory, and no need.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// FreeBytes returns the room that is left for jobs.
func (r *Root) FreeBytes() (uint64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(r.Path, &stat)
	return stat.Bavail * uint64(stat.Bsize), err
}

func tryLock(file *os.File, exclusive bool) (bool, error) {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// unlock does not wait for the close, which a child between fork and exec delays.
func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }
