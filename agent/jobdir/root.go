// Package jobdir keeps jobs on a host's disk, and reads the facts about them.
package jobdir

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"jobmon/marker"
)

// lockPatience outlasts the slowest launch that could be holding a lock.
const lockPatience = 60 * time.Second

// A Root holds all of one user's jobs on this host.
type Root struct {
	Path string
}

// OpenRoot returns this user's root, which it makes if need be. It refuses one
// that someone else owns or can write.
func OpenRoot() (*Root, error) {
	path, err := rootPath()
	if err != nil {
		return nil, err
	}
	return OpenRootAt(path)
}

// OpenRootAt is OpenRoot for a given directory.
func OpenRootAt(path string) (*Root, error) {
	for _, dir := range []string{path, filepath.Join(path, "jobs"), filepath.Join(path, "locks")} {
		if err := ensurePrivate(dir); err != nil {
			return nil, err
		}
	}
	// Whoever can write there could replace the agent.
	if err := checkPrivate(filepath.Join(path, "bin")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &Root{Path: path}, nil
}

func ensurePrivate(dir string) error {
	err := makePrivateDir(dir)
	if err == nil {
		err = SyncDir(filepath.Dir(dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot make jobmon's directory: %w", err)
	}
	return checkPrivate(dir)
}

func (r *Root) jobPath(id string) string { return filepath.Join(r.Path, "jobs", id) }

// LockID keeps others from launching or removing a job with this id.
func (r *Root) LockID(id string) (*Lock, error) { return r.lock("id", id) }

// LockName keeps others from launching a job with this name. Take it after LockID.
func (r *Root) LockName(name string) (*Lock, error) { return r.lock("name", name) }

// lock spreads keys over a fixed set of files, so that none needs deleting.
func (r *Root) lock(kind, key string) (*Lock, error) {
	name := fmt.Sprintf("%s-%02x", kind, crc32.ChecksumIEEE([]byte(key))%64)
	file, err := os.OpenFile(filepath.Join(r.Path, "locks", name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	lock, err := acquire(file, lockPatience)
	if errors.Is(err, ErrLocked) {
		return nil, marker.Refusef("another launch of %s %s is still under way", kind, key).WithCode(marker.CodeAgain)
	}
	return lock, err
}
