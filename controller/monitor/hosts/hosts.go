// Package hosts lets many monitors share a host: one connection while it
// answers, and one try at a time, ever more seldom, while it does not.
package hosts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"os"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/internal/secret"
	"jobmon/readiness"
	"jobmon/transport"
)

const (
	// freshFor is how long an answer vouches for the connection.
	freshFor = 500 * time.Millisecond
	// The longest pauses after a host could not be reached, and after it refused the login.
	maxPause        = 20 * time.Second
	maxRefusedPause = 10 * time.Minute
	// width is how many calls a host gets at once.
	width = 16
)

// Access is all that another process needs to reach a host. It holds no secret.
type Access struct {
	Host config.Host `json:"host"`
	// AgentSocket is used for as long as it exists, and then the daemon's own.
	AgentSocket string `json:"agent_socket,omitempty"`
}

// AccessTo returns the way in which this process reaches a host.
func AccessTo(host *controller.Host) *Access {
	return &Access{Host: host.Settings(), AgentSocket: secret.AbsolutePath(".", os.Getenv("SSH_AUTH_SOCK"))}
}

// Password is where the login password comes from, if there is one.
func (a *Access) Password() secret.Ref {
	return cmp.Or(a.Host.PasswordRef, "env:"+controller.PasswordVariable)
}

// A Pool is safe for concurrent use.
type Pool struct {
	options controller.Options

	mu sync.Mutex
	// controllers has one for each agent socket.
	controllers map[string]*controller.Controller
	lines       map[*controller.Host]*Line
}

// NewPool returns a pool whose controllers have these options, but for what each Access says.
func NewPool(options controller.Options) *Pool {
	options.SSHConfig = ""
	return &Pool{options: options, controllers: map[string]*controller.Controller{}, lines: map[*controller.Host]*Line{}}
}

// A Line is a host, and what is known of the way to it.
type Line struct {
	*controller.Host
	password secret.Ref
	slots    chan struct{}
	// users and used are guarded by the pool's mutex.
	users int
	used  time.Time

	// mu is held through a try, so that the others share its outcome.
	mu      sync.Mutex
	tried   time.Time
	pause   time.Duration
	failure error
	// ladder explains the failure, and triedPassword is a digest of the password that it came with.
	ladder        *readiness.Ladder
	triedPassword [sha256.Size]byte
}

// Hold calls do with the host's line, which is not closed as idle meanwhile.
func (p *Pool) Hold(access *Access, do func(*Line) error) error {
	line, err := p.take(access)
	if err != nil {
		return err
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		line.users, line.used = line.users-1, time.Now()
	}()
	return do(line)
}

// Use is Hold for short work, which waits for its turn at the host.
func (p *Pool) Use(ctx context.Context, access *Access, do func(*Line) error) error {
	return p.Hold(access, func(line *Line) error {
		select {
		case line.slots <- struct{}{}:
			defer func() { <-line.slots }()
			return do(line)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func (p *Pool) take(access *Access) (*Line, error) {
	options := p.options
	if _, err := os.Stat(access.AgentSocket); err == nil && access.AgentSocket != os.Getenv("SSH_AUTH_SOCK") {
		options.AgentSocket = access.AgentSocket
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.controllers[options.AgentSocket] == nil {
		api, err := controller.New(options)
		if err != nil {
			return nil, err
		}
		p.controllers[options.AgentSocket] = api
	}
	host, err := p.controllers[options.AgentSocket].Open(access.Host)
	if err != nil {
		return nil, err
	}
	if p.lines[host] == nil {
		p.lines[host] = &Line{Host: host, password: access.Password(), slots: make(chan struct{}, width)}
	}
	p.lines[host].users++
	return p.lines[host], nil
}

// CloseIdle ends the connections that nobody has used for that long.
func (p *Pool) CloseIdle(idle time.Duration) {
	var closing sync.WaitGroup
	defer closing.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.lines {
		if line.users == 0 && !line.used.IsZero() && time.Since(line.used) >= idle {
			line.used = time.Time{}
			closing.Go(line.Close)
		}
	}
}

// Reach returns nil if the host answers, and else the latest try's error. A
// password that was rejected is sent again only once it has changed, or if a
// person has insisted since.
func (l *Line) Reach(ctx context.Context, insisted time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dueForTry(insisted) {
		return l.failure
	}
	// Read first: a password that is mended during the try has not been tried.
	password := l.passwordDigest()
	// Any request proves the line, and this one costs the least.
	_, err := l.Process(ctx, 1)
	failure, _ := errors.AsType[*transport.Error](err)
	if l.failure == nil && failure != nil && failure.Kind == transport.Unreachable && failure.PortOpen {
		_, err = l.Process(ctx, 1) // the connection may have died while it lay idle
		failure, _ = errors.AsType[*transport.Error](err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l.tried, l.ladder = time.Now(), nil
	if failure == nil {
		l.failure, l.pause = nil, freshFor
		return nil
	}
	limit := maxPause
	if failure.Kind == transport.Auth {
		limit, l.triedPassword = maxRefusedPause, password
	}
	l.failure, l.pause = err, min(max(2*l.pause, time.Second), limit)
	return err
}

func (l *Line) dueForTry(insisted time.Time) bool {
	failure, _ := errors.AsType[*transport.Error](l.failure)
	if failure != nil && (insisted.After(l.tried) || failure.Kind == transport.Auth && l.passwordDigest() != l.triedPassword) {
		return true
	}
	return time.Since(l.tried) >= l.pause && (failure == nil || !failure.PasswordRejected)
}

func (l *Line) passwordDigest() [sha256.Size]byte {
	password, _ := l.password.Resolve() // none is a value too
	return sha256.Sum256([]byte(password))
}

// Look is Host.Evidence behind Reach.
func (l *Line) Look(ctx context.Context, job string, insisted time.Time) (controller.Evidence, error) {
	cause := l.Reach(ctx, insisted)
	if cause == nil {
		return l.Evidence(ctx, job)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	evidence, err := l.Unread(ctx, job, cause, l.ladder)
	if err == nil {
		l.ladder = &evidence.Ladder
	}
	return evidence, err
}
