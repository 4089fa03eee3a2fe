//go:build unix

package store

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// wear creates a file that is locked until it is closed or the process ends.
func wear(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// isWorn is false only if the wearer has provably gone.
func isWorn(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

// inspected holds SQLite's files open for good, since closing any descriptor of
// a file drops all of this process's record locks on it.
var inspected struct {
	sync.Mutex
	files []*os.File
}

// wakeLockOwner resumes a process that has an exclusive lock on the database,
// and returns its PID, or 0. One that is running takes no notice.
func wakeLockOwner(path string) int {
	inspected.Lock()
	defer inspected.Unlock()
	for _, name := range []string{path + "-shm", path} {
		lock := unix.Flock_t{Type: unix.F_RDLCK}
		if file := inspect(name); file != nil && unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK && lock.Pid > 0 {
			_ = unix.Kill(int(lock.Pid), unix.SIGCONT) // it may have ended
			return int(lock.Pid)
		}
	}
	return 0
}

func inspect(name string) *os.File {
	wanted, err := os.Stat(name)
	if err != nil {
		return nil
	}
	for _, file := range inspected.files {
		if info, err := file.Stat(); err == nil && os.SameFile(info, wanted) {
			return file
		}
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	inspected.files = append(inspected.files, file)
	return file
}
