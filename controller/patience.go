package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	"jobmon/transport"
)

// A promptClock is a Prompter that knows how long the user has been asked.
type promptClock struct {
	transport.Prompter

	mu    sync.Mutex
	open  int
	since time.Time
	total time.Duration
}

func (p *promptClock) Ask(question string, echo bool) (string, error) {
	p.account(1)
	defer p.account(-1)
	return p.Prompter.Ask(question, echo)
}

// account changes the number of open prompts, and returns the time so far in
// which any was open.
func (p *promptClock) account(change int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.open > 0 {
		p.total += now.Sub(p.since)
	}
	p.open, p.since = p.open+change, now
	return p.total
}

// within returns a context that ends after a time, not counting that which the
// user spends on prompts. Its cause then says that the host is unreachable.
func (c *Controller) within(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	began, askedBefore := time.Now(), c.prompts.account(0)
	go func() {
		for left := limit; left > 0; left = limit - time.Since(began) + c.prompts.account(0) - askedBefore {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(left, 10*time.Millisecond)):
			}
		}
		cancel(&transport.Error{Kind: transport.Unreachable, Err: fmt.Errorf("no answer in %v", limit)})
	}()
	return ctx, func() { cancel(nil) }
}
