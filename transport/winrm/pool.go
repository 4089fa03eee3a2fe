package winrm

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"jobmon/internal/pause"
)

// overloadPatience is how long a request is offered again to a busy host.
const overloadPatience = 2 * time.Second

// A pool gives each request in flight a connection of its own, so that input
// never waits behind a poll for output.
type pool struct {
	host *endpoint

	mu     sync.Mutex
	idle   []*link
	closed bool
	// warming gives the result of a login begun ahead of need.
	warming chan error
}

// call performs a request, and fails with a *transport.Error. It repeats the
// request only if that is harmless, or a fault says that the host did not act.
func (p *pool) call(ctx context.Context, r request) (*reply, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 50 * time.Millisecond
	giveUp, loggedInAgain := time.Now().Add(overloadPatience), false
	for {
		answer, err := p.attempt(ctx, r)
		switch {
		case loginForgotten(err) && !r.repeatable:
			// No seal vouches for this answer, so the request may have got through.
			return nil, unreachable("%s: the host has forgotten the login of this connection", r.purpose)
		case loginForgotten(err) && !loggedInAgain:
			loggedInAgain = true
		case isOverload(err) && time.Now().Before(giveUp) && pause.For(ctx, pauses.NextBackOff()):
		default:
			return answer, err
		}
	}
}

// loginForgotten reports whether the host no longer has the keys of a
// connection. That says nothing about the password.
func loginForgotten(err error) bool {
	return errors.Is(err, httpStatus(http.StatusUnauthorized)) || errors.Is(err, httpStatus(http.StatusBadRequest))
}

func (p *pool) attempt(ctx context.Context, r request) (*reply, error) {
	l, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := l.call(ctx, r)
	if err == nil || isFault(err) {
		p.put(l)
		return answer, err
	}
	l.close()
	if ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		// What broke this connection has probably broken the others.
		p.dropIdle()
	}
	return nil, err
}

// warm logs in a further connection in the background.
func (p *pool) warm(ctx context.Context) {
	result := make(chan error, 1)
	p.warming = result
	go func() {
		l, err := p.host.login(ctx)
		if err == nil {
			p.put(l)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.warming = nil
		if ctx.Err() == nil {
			result <- err
		}
		close(result)
	}()
}

func (p *pool) take(ctx context.Context) (*link, error) {
	for ctx.Err() == nil {
		l, warming := p.takeIdle()
		if l != nil {
			return l, nil
		}
		if warming == nil {
			return p.host.login(ctx)
		}
		select {
		case err := <-warming:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
		}
	}
	return nil, unreachable("log in: %w", context.Cause(ctx))
}

// takeIdle returns a connection or, to one caller, the login under way.
func (p *pool) takeIdle() (l *link, warming chan error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		l, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
		if l.usable() {
			return l, nil
		}
		l.close()
	}
	warming, p.warming = p.warming, nil
	return nil, warming
}

func (p *pool) put(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		l.close()
		return
	}
	p.idle = append(p.idle, l)
}

func (p *pool) dropIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, l := range idle {
		l.close()
	}
}

// close keeps no connection from now on. A late request still gets one.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dropIdle()
}
