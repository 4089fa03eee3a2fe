package monitor

import (
	"context"
	"slices"
	"time"

	"jobmon/controller/store"
	"jobmon/internal/pause"
)

// Retention is how long a monitor and its history outlast its end.
const Retention = 30 * 24 * time.Hour

const (
	spoolPoll  = 250 * time.Millisecond
	pruneEvery = time.Hour
	// idleAfter is how long a connection that nobody uses is kept.
	idleAfter = 2 * time.Minute
)

// keepHouse takes in the spool, closes idle connections and deletes old monitors.
func (s *Service) keepHouse(ctx context.Context) error {
	for pruned := (time.Time{}); ctx.Err() == nil; pause.For(ctx, spoolPoll) {
		if err := s.takeIn(ctx); err != nil {
			return err
		}
		s.pool.CloseIdle(idleAfter)
		if time.Since(pruned) > pruneEvery {
			pruned = time.Now()
			if err := s.prune(ctx, pruned.Add(-Retention)); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// prune deletes the monitors that ended before a time. SQLite uses their pages again.
func (s *Service) prune(ctx context.Context, before time.Time) error {
	var ids []string
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		ids, err = store.Select(tx, store.Itself[string], `SELECT id FROM monitors WHERE ended_at < ?`, store.Time(&before))
		return err
	})
	for batch := range slices.Chunk(ids, maxBatch) {
		if err != nil {
			break
		}
		err = s.store.Write(ctx, func(tx *store.Tx) error {
			// One may have been revived meanwhile.
			deleted, err := store.Select(tx, store.Itself[string], `DELETE FROM monitors WHERE id IN (SELECT value FROM json_each(?)) AND ended_at < ? RETURNING id`,
				store.JSON(batch), store.Time(&before))
			for _, id := range deleted {
				if err == nil {
					err = tx.Forget(subjectOf(id))
				}
			}
			return err
		})
	}
	return err
}
