package jobdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// rootPath is in the part of the profile that does not roam: hosts must not
// judge each other's jobs.
func rootPath() (string, error) {
	local := os.Getenv("LOCALAPPDATA")
	if !filepath.IsAbs(local) {
		return "", marker.Refusef("the login has no profile: LOCALAPPDATA is %q", local)
	}
	return filepath.Join(local, "jobmon"), nil
}

// openRoot goes through the parent, because only then does the handle allow
// others to delete the directory.
func openRoot(path string) (*os.Root, error) {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return parent.OpenRoot(filepath.Base(path))
}

// giveToOwner has nothing to do: each file inherits the directory's ACL.
func (d *Dir) giveToOwner(string) error { return nil }

func (d *Dir) rename(from, to string) error {
	return host.Insist(func() error { return d.root.Rename(from, to) })
}

// removeDir waits for the files that a reader still had open to go.
func removeDir(path string) error { return host.Insist(func() error { return os.Remove(path) }) }

// SyncDir makes a directory's entries durable.
func SyncDir(path string) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	dir, err := windows.CreateFile(name, windows.GENERIC_WRITE, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err == nil {
		err = cmp.Or(windows.FlushFileBuffers(dir), windows.CloseHandle(dir))
	}
	// Not every file system can do it.
	unable := []error{windows.ERROR_ACCESS_DENIED, windows.ERROR_INVALID_FUNCTION, windows.ERROR_INVALID_PARAMETER, windows.ERROR_NOT_SUPPORTED}
	if err == nil || slices.Contains(unable, err) {
		return nil
	}
	return &fs.PathError{Op: "sync", Path: path, Err: err}
}

func syncTree(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() {
			return SyncDir(path)
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		// Only a handle that can write can flush.
		if info.Mode().Perm()&0o200 == 0 && os.Chmod(path, 0o600) == nil {
			defer func() { _ = os.Chmod(path, info.Mode()) }()
		}
		return host.Insist(func() error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return cmp.Or(file.Sync(), file.Close())
		})
	})
}

// FreeBytes returns the room that is left for jobs.
func (r *Root) FreeBytes() (free uint64, err error) {
	path, err := windows.UTF16PtrFromString(r.Path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	}
	return free, err
}

// lockedByte lies past any content, because a lock also bars reads and writes.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{Offset: 1 << 30} }

func tryLock(file *os.File, exclusive bool) (bool, error) {
	how := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if exclusive {
		how |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(file.Fd()), how, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// unlock does not leave it to the close, after which Windows may take its time.
func unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}
