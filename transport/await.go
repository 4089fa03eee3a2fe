package transport

import "context"

// Await makes a call that takes no context end with one. The call itself runs
// on until whatever blocks it is closed.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var (
		value, zero T
		err         error
	)
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}
