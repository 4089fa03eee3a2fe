package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/pause"
)

type worker struct {
	*Service
	pool *hosts.Pool
}

// Worker returns the daemon's part: it drives every run that has work and no
// driver, over the pool's connections.
func (v *Service) Worker(pool *hosts.Pool) store.Worker { return worker{v, pool} }

func (w worker) Work(ctx context.Context, holder *store.Holder) error {
	var drivers sync.WaitGroup
	ctx, stop := context.WithCancelCause(ctx)
	defer drivers.Wait()
	defer stop(nil)
	for {
		changed := w.store.Changed()
		var ids []string
		err := w.store.Read(ctx, func(tx *store.Tx) (err error) {
			ids, err = store.Select(tx, store.Itself[string], `SELECT id FROM runs WHERE busy AND id NOT IN (SELECT subject FROM leases WHERE kind = ?)`, Kind)
			return err
		})
		if err != nil {
			return err
		}
		for _, id := range ids {
			lease, err := holder.Acquire(ctx, subject(id))
			if errors.Is(err, store.ErrHeld) {
				continue
			} else if err != nil {
				return err
			}
			drivers.Go(func() {
				if err := w.serve(ctx, lease); err != nil {
					stop(err)
				}
			})
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// serve drives one run for the daemon. A run that cannot be driven says so in
// its events, and holds up no other.
func (w worker) serve(ctx context.Context, lease *store.Lease) error {
	err := w.drive(ctx, lease, w.pool, func(s *state) bool { return s.Busy })
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLeaseLost) {
		_ = lease.Write(ctx, func(tx *store.Tx) error { // the database may be what failed
			_, err := tx.Append(lease.Subject, "driver-failed", oneLine("the daemon will try again: %v", err), nil)
			return err
		})
		pause.For(ctx, 30*time.Second)
	}
	return lease.Release(ctx)
}
