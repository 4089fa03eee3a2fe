package store

import (
	"context"
	"encoding/json"
	"time"
)

// eventPage is how many events one query returns at most.
const eventPage = 1000

// An Event is one entry in the log. Seq rises in the order of commits, over all
// subjects, and is never used again.
type Event struct {
	Seq int64     `json:"seq"`
	At  time.Time `json:"at"`
	Subject
	Type    string          `json:"event"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Append adds an event and returns its Seq. The data, which may be nil, is kept as JSON.
func (tx *Tx) Append(subject Subject, eventType, message string, data any) (seq int64, err error) {
	err = tx.QueryRow(`INSERT INTO events (at, kind, subject, type, message, data) VALUES (?, ?, ?, ?, ?, ?) RETURNING seq`,
		Time(&tx.Now), subject.Kind, subject.ID, eventType, message, JSON(data)).Scan(&seq)
	return seq, err
}

// Events returns a subject's events after a Seq, oldest first; with a limit
// above zero, at most that many. An empty ID or Kind matches all.
func (tx *Tx) Events(subject Subject, after int64, limit int) ([]Event, error) {
	where, args := subject.where()
	if subject.ID == "" {
		where = "+" + where // walk the sequence, and do not sort a whole kind
	}
	if limit <= 0 {
		limit = -1
	}
	return Select(tx, func(e *Event) []any {
		return []any{&e.Seq, Time(&e.At), &e.Kind, &e.ID, &e.Type, &e.Message, JSON(&e.Data)}
	}, `SELECT seq, at, kind, subject, type, message, data FROM events WHERE `+where+` AND seq > ? ORDER BY seq LIMIT ?`, append(args, after, limit)...)
}

func (s Subject) where() (string, []any) {
	switch {
	case s.Kind == "":
		return `1`, nil
	case s.ID == "":
		return `kind = ?`, []any{s.Kind}
	}
	return `kind = ? AND subject = ?`, []any{s.Kind, s.ID}
}

// LastSeq returns the Seq from which to follow, for one who has read the state in this transaction.
func (tx *Tx) LastSeq() (seq int64, err error) {
	err = tx.QueryRow(`SELECT coalesce(max(seq), 0) FROM events`).Scan(&seq)
	return seq, err
}

// Follow passes each event that Events would return to emit, once and in order,
// and waits for more. It returns emit's first error, or the context's cause. A
// slow emit holds up nobody.
func (s *Store) Follow(ctx context.Context, subject Subject, after int64, emit func(Event) error) error {
	for {
		changed := s.Changed()
		var page []Event
		var last int64
		err := s.Read(ctx, func(tx *Tx) (err error) {
			if last, err = tx.LastSeq(); err == nil {
				page, err = tx.Events(subject, after, eventPage)
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, event := range page {
			if err := emit(event); err != nil {
				return err
			}
			after = event.Seq
		}
		if len(page) == eventPage {
			continue
		}
		after = max(after, last)
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Forget deletes a subject's events, requests and lease, when the subject itself is deleted.
func (tx *Tx) Forget(subject Subject) error {
	for _, table := range []string{"events", "requests", "leases"} {
		if _, err := tx.Exec(`DELETE FROM `+table+` WHERE kind = ? AND subject = ?`, subject.Kind, subject.ID); err != nil {
			return err
		}
	}
	return nil
}
