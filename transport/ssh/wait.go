package ssh

import (
	"context"
	"errors"

	"jobmon/transport"
)

// A lock is a mutex whose wait ends with a context.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return interrupted(ctx, "wait for another login")
	}
}

func (l lock) release() { <-l }

// interrupted is the error for a step that ctx ended. A host that used up the
// caller's deadline is unreachable; a cancellation says nothing of the host.
func interrupted(ctx context.Context, step string) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure(transport.Unreachable, "", "%s: %w", step, context.Cause(ctx))
	}
	return context.Cause(ctx)
}
