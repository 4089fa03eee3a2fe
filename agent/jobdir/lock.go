package jobdir

import (
	"errors"
	"os"
	"time"
)

// ErrLocked means that another process held a lock for as long as we waited.
var ErrLocked = errors.New("another process holds the lock")

// A Lock is held until it is released or its process dies, so it cannot go stale.
type Lock struct{ file *os.File }

// acquire takes over the file. It waits, because each observer holds a lock
// for an instant in order to test it.
func acquire(file *os.File, patience time.Duration) (*Lock, error) {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		got, err := tryLock(file, true)
		if got {
			return &Lock{file}, nil
		}
		if err == nil && time.Now().After(deadline) {
			err = ErrLocked
		}
		if err != nil {
			file.Close()
			return nil, err
		}
		time.Sleep(pause)
	}
}

// Release may be called more than once.
func (l *Lock) Release() {
	unlock(l.file)
	l.file.Close()
}

func (d *Dir) lock(name string, patience time.Duration) (*Lock, error) {
	file, err := d.root.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return acquire(file, patience)
}

func (d *Dir) held(name string) (bool, error) {
	file, err := d.root.Open(name)
	if err != nil {
		return false, err
	}
	defer (&Lock{file}).Release()
	got, err := tryLock(file, false)
	return !got, err
}

// Attend makes this process the only one that writes the job's files.
func (d *Dir) Attend(patience time.Duration) (*Lock, error) { return d.lock(writerFile, patience) }

// Attended reports whether some process holds Attend's lock.
func (d *Dir) Attended() (bool, error) { return d.held(writerFile) }

// Supervise declares that this process runs the command and will record its
// end. It is the proof of life that observers look for.
func (d *Dir) Supervise() (*Lock, error) { return d.lock(aliveFile, lockPatience) }
