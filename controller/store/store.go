// Package store is the controller's database, and what monitors and runs share
// in it: fenced leases, requests to a person, and the event log.
//
// To add tables, add the next numbered file under migrations. A process that
// drives work calls Join, or has Serve host it as a Worker; it takes a Lease on
// each subject and writes through Lease.Write. Record the intent to act outside
// before acting: a commit is on disk when Write returns.
//
// Keep transactions short, and wait for nothing inside one. SQLite has one
// write lock, and a process that is suspended inside a write keeps it. So on
// Unix a writer that has waited half a second sends the lock's owner SIGCONT.
// Where that cannot wake it (a debugger, a frozen cgroup, Windows), reads go
// on, and writes fail with a *BusyError until the owner wakes or ends.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite" // the driver

	"jobmon/internal/pause"
)

// FileName is the name of the database in the state directory.
const FileName = "jobmon.db"

const (
	// busyPatience is how long a write waits for another process's.
	busyPatience = 15 * time.Second
	// wakeAfter is how long it waits before it suspects that process of sleeping.
	wakeAfter = 500 * time.Millisecond
	// readers bounds the memory in page caches.
	readers = 4
)

// A Subject is what a lease, a request or an event is about.
type Subject struct {
	// Kind is "monitor", "run" or the like.
	Kind string `json:"kind"`
	ID   string `json:"subject"`
}

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	dir, path string
	// writer has one connection, which queues this process's writes.
	writer, reader *sql.DB
	changes        changes
}

// creating keeps one goroutine from closing the new file after another has
// locked it, which would drop the lock.
var creating sync.Mutex

// Open opens the database in a state directory, creating and migrating it as
// needed. One that is damaged or too new gives an *UnusableError, and is left as it is.
func Open(ctx context.Context, stateDir string) (*Store, error) {
	dir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, path: filepath.Join(dir, FileName)}
	if err := s.create(); err != nil {
		return nil, fmt.Errorf("create the database: %w", err)
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")}
	common := fmt.Sprintf("%s?_pragma=busy_timeout(%d)", &address, wakeAfter.Milliseconds())
	if s.writer, err = sql.Open("sqlite", common+"&_txlock=immediate&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)"+
		"&_pragma=fullfsync(1)&_pragma=journal_size_limit(16777216)"); err != nil {
		return nil, err
	}
	if s.reader, err = sql.Open("sqlite", common+"&_pragma=query_only(1)"); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	s.writer.SetMaxOpenConns(1)
	s.reader.SetMaxOpenConns(readers + 1) // one more watches for changes
	s.reader.SetMaxIdleConns(readers + 1)
	if err := s.migrate(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// create makes the file private before SQLite sees it; its journals take its mode.
func (s *Store) create() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// Dir is the state directory.
func (s *Store) Dir() string { return s.dir }

// Close ends the use of the database.
func (s *Store) Close() {
	s.changes.close()
	s.reader.Close()
	s.writer.Close()
}

// Read calls read with one consistent view. It waits for no writer. Read may
// call it again, if SQLite was busy.
func (s *Store) Read(ctx context.Context, read func(*Tx) error) error {
	return s.patiently(ctx, func() error { return transact(ctx, s.reader, read) })
}

// Write calls write once, and commits all that it did or, if it fails, nothing.
// It must not call Write itself.
func (s *Store) Write(ctx context.Context, write func(*Tx) error) error {
	err := s.patiently(ctx, func() error { return transact(ctx, s.writer, write) })
	if err == nil {
		s.changes.announce()
	}
	return err
}

func transact(ctx context.Context, db *sql.DB, do func(*Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Once begun, a transaction runs to its end, so that its outcome is known.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if err := do(&Tx{Tx: tx, Now: time.Now().UTC().Truncate(time.Millisecond), statements: map[string]*sql.Stmt{}}); err != nil {
		return err
	}
	return tx.Commit()
}

// patiently repeats try while another process has the lock that it needs.
func (s *Store) patiently(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		began := time.Now()
		err := try()
		if !isBusy(err) {
			return s.explain(err)
		}
		owner := wakeLockOwner(s.path)
		if tries >= int(busyPatience/wakeAfter) {
			return &BusyError{Path: s.path, PID: owner}
		}
		// SQLite refuses at once where waiting could deadlock.
		if time.Since(began) < wakeAfter/2 && !pause.For(ctx, time.Duration(tries)*10*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
