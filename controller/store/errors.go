package store

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// An UnusableError is about a database that this program must leave alone.
type UnusableError struct {
	Path string
	// Newer is true if a later version wrote it. Otherwise it is damaged, or another program's.
	Newer bool
	Cause string
}

func (e *UnusableError) Error() string {
	if e.Newer {
		return fmt.Sprintf("the database %s is from a newer version of jobmon (%s)", e.Path, e.Cause)
	}
	return fmt.Sprintf("the database %s is damaged: %s", e.Path, e.Cause)
}

// Hint returns the next step for the user.
func (e *UnusableError) Hint() string {
	if e.Newer {
		return "upgrade jobmon; launch and status work without the database"
	}
	return "restore it, or move it and its -wal and -shm files aside to begin anew; no job is affected"
}

// A BusyError means that another process did not give up the write lock.
type BusyError struct {
	Path string
	// PID is that process, or 0 if the system does not say.
	PID int
}

func (e *BusyError) Error() string {
	if e.PID == 0 {
		return fmt.Sprintf("another process keeps the database %s locked", e.Path)
	}
	return fmt.Sprintf("process %d keeps the database %s locked", e.PID, e.Path)
}

// Hint returns the next step for the user.
func (*BusyError) Hint() string { return "resume or end that process; ending it loses nothing" }

// A NotFoundError means that an id names nothing.
type NotFoundError struct{ Kind, ID string }

func (e *NotFoundError) Error() string { return fmt.Sprintf("there is no %s %q", e.Kind, e.ID) }

// code is SQLite's primary result code, or 0 for another error.
func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func isBusy(err error) bool {
	return code(err) == sqlite3.SQLITE_BUSY || code(err) == sqlite3.SQLITE_PROTOCOL
}

// explain names the file in SQLite's errors, and passes others on as they are.
func (s *Store) explain(err error) error {
	switch code(err) {
	case 0:
		return err
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return &UnusableError{Path: s.path, Cause: err.Error()}
	}
	return fmt.Errorf("use the database %s: %w", s.path, err)
}
