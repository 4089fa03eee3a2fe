package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/pause"
	"jobmon/marker"
)

// The spool is the outbox of commands that must not need the database. Each
// file is a ticket, and its extension says what became of the job.
const (
	ticketLaunching = ".launching"
	ticketStarted   = ".started"
	ticketRepeated  = ".repeated"
	ticketUncertain = ".uncertain"
	ticketRemoved   = ".removed"
	ticketDamaged   = ".damaged"
)

// abandonedAfter is how long a ticket that is launching may lie untouched
// before its launch counts as killed.
const abandonedAfter = 20 * time.Second

const ticketVersion = 1

type ticket struct {
	Version int           `json:"version"`
	Monitor string        `json:"monitor"`
	At      time.Time     `json:"at"`
	Access  *hosts.Access `json:"access"`
	Job     string        `json:"job"`
	Name    string        `json:"name,omitempty"`
	Timeout time.Duration `json:"timeout_ns,omitempty"`

	quiet bool
}

func newTicket(access *hosts.Access, job controller.Job) *ticket {
	return &ticket{Version: ticketVersion, Monitor: store.NewID("m"), At: time.Now(), Access: access, Job: job.ID, Name: job.Name, Timeout: job.Timeout}
}

func spoolDir(stateDir string) string { return filepath.Join(stateDir, "spool") }

// path sorts in the order of time.
func (t *ticket) path(stateDir, fate string) string {
	return filepath.Join(spoolDir(stateDir), fmt.Sprintf("%020d-%s%s", t.At.UnixNano(), t.Monitor, fate))
}

// write makes the ticket last through a power cut.
func (t *ticket) write(stateDir string) error {
	content, err := json.Marshal(t)
	if err = cmp.Or(err, os.MkdirAll(spoolDir(stateDir), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(t.path(stateDir, ticketLaunching), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
		return err
	}
	if dir, err := os.Open(spoolDir(stateDir)); err == nil {
		_ = dir.Sync() // Windows has no such thing
		dir.Close()
	}
	return nil
}

// hand gives the ticket over, and writes it anew if it is not there.
func (t *ticket) hand(stateDir, fate string) error {
	rename := func() error { return os.Rename(t.path(stateDir, ticketLaunching), t.path(stateDir, fate)) }
	if rename() == nil {
		return nil
	}
	if err := t.write(stateDir); err != nil {
		return err
	}
	return rename()
}

// Launch is Host.Launch that also has the job monitored, even if it ends in
// doubt. It needs no database, and writes its ticket while the host is being
// reached. A failure of that is returned apart, and stops nothing.
func Launch(ctx context.Context, stateDir string, host *controller.Host, job controller.Job) (launched controller.Launched, unmonitored, err error) {
	job.ID = cmp.Or(job.ID, marker.NewID())
	t := newTicket(hosts.AccessTo(host), job)
	launching, stop := context.WithCancel(context.Background())
	written := make(chan struct{})
	go func() {
		defer close(written)
		for ok := t.write(stateDir) == nil; ok && pause.For(launching, abandonedAfter/4); {
			ok = os.Chtimes(t.path(stateDir, ticketLaunching), time.Time{}, time.Now()) == nil
		}
	}()
	launched, err = host.Launch(ctx, job)
	stop()
	<-written
	switch {
	case errors.As(err, new(*controller.UncertainError)):
		unmonitored = t.hand(stateDir, ticketUncertain)
	case err != nil:
		os.Remove(t.path(stateDir, ticketLaunching))
	case launched.Repeated:
		unmonitored = t.hand(stateDir, ticketRepeated)
	default:
		unmonitored = t.hand(stateDir, ticketStarted)
	}
	return launched, unmonitored, err
}

// Removed tells the monitor of a launched job that the job has been removed.
func Removed(stateDir string, host *controller.Host, job string) error {
	return newTicket(hosts.AccessTo(host), controller.Job{ID: job}).hand(stateDir, ticketRemoved)
}
