package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/pause"
	"jobmon/internal/yamlfile"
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

// takeIn moves the spool's tickets into the database. Doing so twice changes nothing.
func (s *Service) takeIn(ctx context.Context) error {
	dir := spoolDir(s.store.Dir())
	entries, _ := os.ReadDir(dir) // there is none before the first launch
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		if fate := filepath.Ext(entry.Name()); fate != ticketLaunching {
			return !slices.Contains([]string{ticketStarted, ticketRepeated, ticketUncertain, ticketRemoved}, fate)
		}
		info, err := entry.Info()
		return err != nil || time.Since(info.ModTime()).Abs() < abandonedAfter
	})
	for batch := range slices.Chunk(entries, maxBatch) {
		var taken []string
		if err := s.store.Write(ctx, func(tx *store.Tx) error {
			for _, entry := range batch {
				path := filepath.Join(dir, entry.Name())
				if t := s.readTicket(path); t != nil {
					if err := t.admit(tx, filepath.Ext(path)); err != nil {
						return err
					}
					taken = append(taken, path)
				}
			}
			return nil
		}); err != nil {
			return err
		}
		for _, path := range taken {
			os.Remove(path)
		}
	}
	return nil
}

// readTicket returns nil for one that another process took, and sets aside one that makes no sense.
func (s *Service) readTicket(path string) *ticket {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	t := &ticket{}
	if err != nil || json.Unmarshal(content, t) != nil || t.Version != ticketVersion || t.Access == nil {
		s.log.Error("a registration cannot be read, and is set aside", "file", path+ticketDamaged, "error", errors.Join(err, os.Rename(path, path+ticketDamaged)))
		return nil
	}
	return t
}

func (t *ticket) admit(tx *store.Tx, fate string) error {
	key := strings.Join([]string{TypeJob, t.Access.Host.Address, t.Access.Host.SSHConfig, t.Job}, "\n")
	known, err := loadBy(tx, "key", key)
	switch {
	case err != nil:
		return err
	case known != nil && (known.id == t.Monitor || known.created.After(t.At)):
		return nil
	case fate == ticketRemoved:
		return forgetJob(tx, known)
	case known != nil && known.Launched && (fate != ticketStarted || known.Doubtful || !known.Reading.Status.Settled()):
		return nil // the launch was repeated
	}
	if twin, err := loadBy(tx, "id", t.Monitor); twin != nil || err != nil {
		return err
	}
	// The id is in use again, for a new job.
	if err := forgetJob(tx, known); err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE monitors SET key = NULL WHERE key = ?`, key); err != nil {
		return err
	}
	return t.record(fate).insert(tx, key)
}

func (t *ticket) record(fate string) *record {
	// A job with a time limit of its own is watched to that limit.
	deadlines := Deadlines{Stalled: defaultStalled, Soft: defaultSoft, Hard: max(defaultHard, yamlfile.Duration(t.Timeout+time.Hour))}
	r := newRecord(Spec{Source: SourceSpec{Type: TypeJob, Reference: t.Job, Host: t.Access.Host.Name, Access: t.Access}, Deadlines: deadlines})
	r.id, r.created, r.Pin, r.Launched, r.Name = t.Monitor, t.At, t.Job, true, t.Name
	r.Quiet, r.Dismissed = t.quiet, t.quiet
	r.Doubtful = fate == ticketUncertain || fate == ticketLaunching
	return r
}

// forgetJob takes a removed job off the list, and ends its monitor, which may be nil, without a word.
func forgetJob(tx *store.Tx, r *record) error {
	if r == nil {
		return nil
	}
	t := &turn{record: r, tx: tx}
	ended := cmp.Or(t.EndedAt, tx.Now)
	t.stop(JobRemoved)
	t.Launched, t.Dismissed, t.EndedAt = false, true, ended
	if !t.Reading.Status.Settled() {
		t.Reading = Reading{Status: controller.Unknown, Reason: reasonRemoved, Detail: "the job was removed before its verdict was seen"}
	}
	return t.save(time.Time{})
}
