package store

import (
	"context"
	"database/sql"
	"errors"
)

// ErrHeld means that the subject is leased already, perhaps to the same holder.
var ErrHeld = errors.New("another process is working on it")

// A Lease is the sole right to work on a subject. The leases table has a row
// (kind, subject) for each that is held, so a query can find subjects with none.
type Lease struct {
	Subject Subject
	holder  *Holder
	// fence is never given out again.
	fence int64
}

// Acquire leases a subject, or gives ErrHeld. Store.Changed tells when to try again.
func (h *Holder) Acquire(ctx context.Context, subject Subject) (lease *Lease, err error) {
	// Looking first keeps those who wait from waking each other with writes.
	err = h.store.Read(ctx, func(tx *Tx) error {
		held, err := tx.Leased(subject)
		if held {
			return ErrHeld
		}
		return err
	})
	if err == nil {
		err = h.store.Write(ctx, func(tx *Tx) (err error) {
			lease, err = tx.Acquire(h, subject)
			return err
		})
	}
	return lease, err
}

// Acquire is Holder.Acquire within a transaction.
func (tx *Tx) Acquire(h *Holder, subject Subject) (*Lease, error) {
	if err := h.check(tx); err != nil {
		return nil, err
	}
	lease := &Lease{Subject: subject, holder: h}
	err := tx.QueryRow(`INSERT INTO leases (kind, subject, holder) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING fence`,
		subject.Kind, subject.ID, h.id).Scan(&lease.fence)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, err
	}
	return lease, nil
}

// Leased reports whether a holder that has not lapsed has the subject.
func (tx *Tx) Leased(subject Subject) (held bool, err error) {
	err = tx.QueryRow(`SELECT count(*) FROM leases JOIN holders ON holders.id = holder WHERE kind = ? AND subject = ? AND expires_at > ?`,
		subject.Kind, subject.ID, Time(&tx.Now)).Scan(&held)
	return held, err
}

// Holds gives ErrLeaseLost unless the lease is held. In a write, it then is until the commit.
func (tx *Tx) Holds(lease *Lease) error {
	return tx.require(`SELECT count(*) FROM leases JOIN holders ON holders.id = holder WHERE fence = ? AND expires_at > ?`, lease.fence, Time(&tx.Now))
}

// Revoke ends a subject's lease, whoever holds it.
func (tx *Tx) Revoke(subject Subject) error {
	_, err := tx.Exec(`DELETE FROM leases WHERE kind = ? AND subject = ?`, subject.Kind, subject.ID)
	return err
}

// Write is Store.Write, but only while the lease is held. Otherwise it gives ErrLeaseLost.
func (l *Lease) Write(ctx context.Context, write func(*Tx) error) error {
	return l.holder.store.Write(ctx, func(tx *Tx) error {
		if err := tx.Holds(l); err != nil {
			return err
		}
		return write(tx)
	})
}

// Release gives the subject up, if it is still held.
func (l *Lease) Release(ctx context.Context) error {
	return l.holder.store.Write(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`DELETE FROM leases WHERE fence = ?`, l.fence)
		return err
	})
}
