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

// Work implements store.Worker: it drives every run that has work and no driver.
func (v *Service) Work(ctx context.Context, holder *store.Holder) error {
	var drivers sync.WaitGroup
	ctx, stop := context.WithCancelCause(ctx)
	defer drivers.Wait()
	defer stop(nil)
	for {
		changed := v.store.Changed()
		var ids []string
		err := v.store.Read(ctx, func(tx *store.Tx) (err error) {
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
				if err := v.serve(ctx, lease); err != nil {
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
func (v *Service) serve(ctx context.Context, lease *store.Lease) error {
	pool := hosts.NewPool(v.api.Options())
	defer pool.CloseIdle(0)
	err := v.drive(ctx, lease, pool, func(s *state) bool { return s.Busy })
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLeaseLost) {
		_ = lease.Write(ctx, func(tx *store.Tx) error { // the database may be what failed
			_, err := tx.Append(lease.Subject, "driver-failed", oneLine("the daemon will try again: %v", err), nil)
			return err
		})
		pause.For(ctx, 30*time.Second)
	}
	return lease.Release(ctx)
}
