package jobdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/marker"
)

// The files of a job directory.
const (
	jobFile    = "job"
	logFile    = "log"
	stateFile  = "state"
	pulseFile  = "pulse"
	resultFile = "result"
	writerFile = "writer.lock"
	aliveFile  = "alive.lock"
	// carriedFile holds what the next boot needs. Only its writer can read it.
	carriedFile = "carried"

	stagedSuffix = ".new"
	socketSuffix = ".sock"
)

// reserved is the room set aside at launch for the pulse and for the result,
// so that both can be written when the disk is full.
const reserved = 16 << 10

// A Dir is one job's directory. Its methods cannot be led outside it by a link.
type Dir struct {
	Path string
	root *os.Root
}

// Open opens a job's directory by its path. A privileged supervisor may open
// that of the user who launched it.
func Open(path string) (*Dir, error) {
	root, err := openRoot(path)
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path, root: root}, nil
}

// Open opens the directory of a job that has started. Otherwise the error
// matches fs.ErrNotExist.
func (r *Root) Open(id string) (*Dir, error) {
	if marker.ValidateID(id) != nil {
		return nil, fs.ErrNotExist
	}
	if err := checkPrivate(r.jobPath(id)); err != nil {
		return nil, err
	}
	dir, err := Open(r.jobPath(id))
	if err != nil {
		return nil, err
	}
	if _, err := dir.root.Stat(stateFile); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// Create makes the directory for a job, or reuses what an unfinished launch left.
func (r *Root) Create(id string) (*Dir, error) {
	if err := makePrivateDir(r.jobPath(id)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := checkPrivate(r.jobPath(id)); err != nil {
		return nil, err
	}
	return Open(r.jobPath(id))
}

// Close releases the handle, not the job.
func (d *Dir) Close() { d.root.Close() }

// ID returns the job's id.
func (d *Dir) ID() string { return filepath.Base(d.Path) }

// Started reports whether the command has been, or is about to be, started.
func (d *Dir) Started() bool {
	_, err := d.root.Stat(stateFile)
	return !errors.Is(err, fs.ErrNotExist)
}

// Furnish makes the lock files, which Attend and Supervise need.
func (d *Dir) Furnish() error {
	for _, name := range []string{writerFile, aliveFile} {
		if err := d.overwrite(name, nil, false); err != nil {
			return err
		}
	}
	return nil
}

// Prepare writes all that must be on disk before a job starts. The caller
// attends, and the job has not started.
func (d *Dir) Prepare(job *marker.Job) error {
	sealed, err := marker.Seal(job)
	if err != nil {
		return err
	}
	for _, name := range []string{resultFile, carriedFile} {
		if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	room := bytes.Repeat([]byte("\n"), reserved)
	return Together(
		func() error { return d.overwrite(jobFile, sealed, true) },
		func() error { return SyncDir(filepath.Dir(d.Path)) },
		func() error { return d.overwrite(logFile, nil, false) },
		func() error { return d.overwrite(pulseFile, room, false) },
		func() error { return d.overwrite(resultFile+stagedSuffix, room, false) },
	)
}

// overwrite gives a file new content in the blocks that it already has. The
// file belongs to the directory's owner.
func (d *Dir) overwrite(name string, content []byte, sync bool) error {
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if name != carriedFile+stagedSuffix {
		if err := d.giveToOwner(name); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(content))); err != nil || !sync {
		return err
	}
	return file.Sync()
}

// stage writes a file's next content beside it, and commit puts that in place.
func (d *Dir) stage(name string, value any) error {
	sealed, err := marker.Seal(value)
	if err != nil {
		return err
	}
	return d.overwrite(name+stagedSuffix, sealed, true)
}

func (d *Dir) commit(name string) error {
	if err := d.rename(name+stagedSuffix, name); err != nil {
		return err
	}
	return SyncDir(d.Path)
}

func (d *Dir) replace(name string, value any) error {
	if err := d.stage(name, value); err != nil {
		return err
	}
	return d.commit(name)
}

func (d *Dir) read(name string, value any) error {
	stored, err := d.root.ReadFile(name)
	if err == nil {
		err = marker.Unseal(stored, value)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", filepath.Join(d.Path, name), err)
	}
	return nil
}

// Job reads the part of the job that never changes.
func (d *Dir) Job() (job marker.Job, err error) {
	err = d.read(jobFile, &job)
	return job, err
}

// Carry keeps a value for the next boot.
func (d *Dir) Carry(value any) error { return d.replace(carriedFile, value) }

// Carried reads what Carry kept.
func (d *Dir) Carried(value any) error { return d.read(carriedFile, value) }

// DropCarried deletes what Carry kept.
func (d *Dir) DropCarried() {
	if d.root.Remove(carriedFile) == nil {
		_ = SyncDir(d.Path)
	}
}

// Delete removes jobmon's own files, and the directory if they were all that
// it held. The caller attends, and hands over that lock.
func (d *Dir) Delete(writer *Lock) (kept []string, err error) {
	defer writer.Release()
	// The state goes first: without it the rest is no job, and never a lost one.
	if err := d.root.Remove(stateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	writer.Release()
	own := []string{jobFile, logFile, stateFile, pulseFile, resultFile, writerFile, aliveFile, carriedFile}
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		name := entry.Name()
		if !slices.Contains(own, strings.TrimSuffix(name, stagedSuffix)) && !strings.HasSuffix(name, socketSuffix) {
			kept = append(kept, filepath.Join(d.Path, name))
		} else if removeErr := d.root.Remove(name); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	d.Close()
	if err == nil && kept == nil {
		err = removeDir(d.Path)
	}
	return kept, errors.Join(err, SyncDir(filepath.Dir(d.Path)))
}
