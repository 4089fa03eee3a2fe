package readiness

import (
	"context"
	"time"
)

// A pending is a call that runs in the background. Its value and error may be
// read once done is closed.
type pending[T any] struct {
	started time.Time
	done    chan struct{}
	value   T
	err     error
}

func start[T any](call func() (T, error)) *pending[T] {
	p := &pending[T]{started: time.Now(), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call()
	}()
	return p
}

func (p *pending[T]) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait reports whether the call has ended by the given time after its start.
func (p *pending[T]) wait(ctx context.Context, limit time.Duration) bool {
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(time.Until(p.started.Add(limit))):
	}
	return p.finished()
}
