package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
	"jobmon/internal/yamlfile"
)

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

// key is that of the monitor which lists the ticket's job.
func (t *ticket) key() string {
	return strings.Join([]string{TypeJob, t.Access.Host.Address, t.Access.Host.SSHConfig, t.Job}, "\n")
}

// admit does to the monitors what the fate of the ticket's job asks for.
func (t *ticket) admit(tx *store.Tx, fate string) error {
	key := t.key()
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
