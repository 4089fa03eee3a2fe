package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"jobmon/internal/pause"
)

// A Worker is a part of the daemon. Work takes leases from the holder and works
// until the context ends, and leaves nothing running. It is called again with a
// new holder after any worker has failed or the leases have lapsed.
type Worker interface {
	Work(ctx context.Context, holder *Holder) error
}

// Serve hosts the workers until the context ends, when it returns nil, or the
// database proves unusable. The role and term are as for Join.
func (s *Store) Serve(ctx context.Context, role string, term time.Duration, log *slog.Logger, workers ...Worker) error {
	for {
		err := s.serveOnce(ctx, role, term, workers)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.As(err, new(*UnusableError)):
			return err
		case errors.Is(err, ErrLeaseLost):
			log.Info("the leases lapsed while this process stood still; starting over")
		default:
			log.Error("starting over", "error", err)
			pause.For(ctx, time.Second)
		}
	}
}

func (s *Store) serveOnce(ctx context.Context, role string, term time.Duration, workers []Worker) error {
	holder, err := s.Join(ctx, role, term)
	if err != nil {
		return err
	}
	defer holder.Leave()
	group, working := errgroup.WithContext(holder.Context())
	for _, worker := range workers {
		group.Go(func() error { return worker.Work(working, holder) })
	}
	_ = group.Wait() // the first error is the context's cause, unless the holder's came sooner
	return context.Cause(working)
}
