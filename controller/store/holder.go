package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jobmon/internal/pause"
)

// DefaultTerm is how long a silent holder keeps its leases. One whose process
// has ended loses them at once.
const DefaultTerm = 10 * time.Second

// DaemonRole is the role of "jobmon daemon".
const DaemonRole = "daemon"

// sweepEvery is how often a holder looks for others that have gone, at most.
const sweepEvery = 250 * time.Millisecond

// ErrLeaseLost means that the subject may be another's by now. Stop working on it.
var ErrLeaseLost = errors.New("the lease is no longer held")

// A Holder is a process's right to hold leases. One heartbeat renews them all,
// and once it has lapsed they are all lost for good.
type Holder struct {
	store *Store
	id    string
	term  time.Duration
	// badge is a file that stays locked while the process lives.
	badge *os.File
	ctx   context.Context
	end   context.CancelCauseFunc
	done  chan struct{}
}

func badgeDir(stateDir string) string { return filepath.Join(stateDir, "holders") }

// Present reports whether a process in that role exists. It needs no database.
func Present(stateDir, role string) bool {
	badges, _ := os.ReadDir(badgeDir(stateDir))
	for _, badge := range badges {
		if strings.HasPrefix(badge.Name(), role+"-") && isWorn(filepath.Join(badgeDir(stateDir), badge.Name())) {
			return true
		}
	}
	return false
}

// Join makes a holder, which keeps its leases alive until Leave. A term of zero is DefaultTerm.
func (s *Store) Join(ctx context.Context, role string, term time.Duration) (h *Holder, err error) {
	h = &Holder{store: s, id: NewID(role + "-"), term: cmp.Or(term, DefaultTerm), done: make(chan struct{})}
	if err := os.MkdirAll(badgeDir(s.dir), 0o700); err != nil {
		return nil, err
	}
	if h.badge, err = wear(filepath.Join(badgeDir(s.dir), h.id)); err != nil {
		return nil, err
	}
	if err := s.Write(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`INSERT INTO holders (id, expires_at) VALUES (?, ?)`, h.id, tx.Now.Add(h.term).UnixMilli())
		return errors.Join(err, s.sweep(tx))
	}); err != nil {
		h.dropBadge()
		return nil, err
	}
	h.ctx, h.end = context.WithCancelCause(ctx)
	go h.keep()
	return h, nil
}

// ID is the holder's name in the leases table.
func (h *Holder) ID() string { return h.id }

// Store is the database that the holder has joined.
func (h *Holder) Store() *Store { return h.store }

// Context ends with Join's, or with the cause ErrLeaseLost when the holder has lapsed.
func (h *Holder) Context() context.Context { return h.ctx }

// Leave gives up every lease.
func (h *Holder) Leave() {
	h.end(context.Canceled)
	<-h.done
	h.dropBadge()
	ctx, stop := context.WithTimeout(context.Background(), wakeAfter)
	defer stop()
	_ = h.store.Write(ctx, h.store.sweep) // any other holder would do the same
}

func (h *Holder) dropBadge() {
	h.badge.Close()
	os.Remove(h.badge.Name())
}

// keep renews the term, and frees the leases of holders that have gone.
func (h *Holder) keep() {
	defer close(h.done)
	for renewed := time.Now(); pause.For(h.ctx, min(sweepEvery, h.term/8)); {
		var gone []string
		err := h.store.Read(h.ctx, func(tx *Tx) (err error) {
			gone, err = h.store.gone(tx)
			return err
		})
		if err == nil && (len(gone) > 0 || time.Since(renewed) > h.term/4) {
			if err = h.store.Write(h.ctx, h.renew); err == nil {
				renewed = time.Now()
			}
		}
		if errors.Is(err, ErrLeaseLost) || errors.As(err, new(*UnusableError)) {
			h.end(err)
		}
	}
}

func (h *Holder) renew(tx *Tx) error {
	// A newer jobmon may have migrated the database meanwhile.
	if _, _, err := h.store.pendingMigrations(tx); err != nil {
		return err
	}
	if err := h.check(tx); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE holders SET expires_at = ? WHERE id = ?`, tx.Now.Add(h.term).UnixMilli(), h.id)
	return errors.Join(err, h.store.sweep(tx))
}

func (h *Holder) check(tx *Tx) error {
	return tx.require(`SELECT count(*) FROM holders WHERE id = ? AND expires_at > ?`, h.id, Time(&tx.Now))
}

// require gives ErrLeaseLost if the query counts nothing.
func (tx *Tx) require(query string, args ...any) error {
	var count int
	if err := tx.QueryRow(query, args...).Scan(&count); err != nil || count > 0 {
		return err
	}
	return ErrLeaseLost
}

// gone lists the holders that have lapsed or died. The clock decides only when
// leases pass on: what fences a holder is that its row is deleted.
func (s *Store) gone(tx *Tx) (ids []string, err error) {
	type holder struct {
		id      string
		expires time.Time
	}
	holders, err := Select(tx, func(h *holder) []any { return []any{&h.id, Time(&h.expires)} }, `SELECT id, expires_at FROM holders`)
	for _, h := range holders {
		if !h.expires.After(tx.Now) || !isWorn(filepath.Join(badgeDir(s.dir), h.id)) {
			ids = append(ids, h.id)
		}
	}
	return ids, err
}

func (s *Store) sweep(tx *Tx) error {
	gone, err := s.gone(tx)
	if err != nil {
		return err
	}
	for _, id := range gone {
		if _, err := tx.Exec(`DELETE FROM holders WHERE id = ?`, id); err != nil {
			return err
		}
		os.Remove(filepath.Join(badgeDir(s.dir), id))
	}
	return nil
}
