// Package pause sleeps in a way that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For reports whether the time passed before the context ended.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
