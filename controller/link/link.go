// Package link keeps a line open to the agent on one host: it logs in, puts
// the agent there if need be, and carries requests over one channel.
package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"jobmon/marker"
	"jobmon/transport"
)

// A shell starts and installs the agent through one family of login shells.
type shell interface {
	// serveCommand runs this version's agent, or fails if it is not installed.
	serveCommand() string
	// install puts the agent in place. Its error matches errOtherShell if the
	// host does not speak this shell.
	install(ctx context.Context, conn transport.Conn, notify func(string)) error
}

// maxRenewals bounds the logins that one launch makes for a host whose settings keep changing.
const maxRenewals = 5

var errOtherShell = errors.New("the host's shell ran neither sh nor PowerShell")

// An Answer is the agent's reply, with its greeting.
type Answer struct {
	marker.Reply
	Body  []byte
	Hello *marker.Hello
	// Transit is the time from the reply's first byte to its last.
	Transit time.Duration
}

// A Link is safe for concurrent use. It connects on first need, and again
// after a failure. Only for a borrowed line does it repeat a request that an
// agent may have seen.
type Link struct {
	endpoint transport.Endpoint
	notify   func(string)
	sharing  Sharing
	loan     loan

	// turn is held while the line is opened or mended.
	turn chan struct{}
	mu   sync.Mutex
	line *line
	// windows is true once the host has proved to run Windows without saying so.
	windows bool
}

// A line is a login with an agent on it.
type line struct {
	conn transport.Conn
	*session
	// installed is true if the agent was put in place for this very line.
	installed bool
	lending   sync.WaitGroup
}

// New returns a link that tells the user of slow first steps through notify.
func New(endpoint transport.Endpoint, notify func(string), sharing Sharing) *Link {
	return &Link{endpoint: endpoint, notify: notify, sharing: sharing, turn: make(chan struct{}, 1)}
}

// A Call is a request and its terms.
type Call struct {
	Request marker.Request
	Body    []byte
	// Patience is how long the reply may take, once the agent is started. When
	// it has passed the line is given up.
	Patience time.Duration
	// Unanswered is set once an agent may have seen the request and its reply
	// did not come.
	Unanswered bool
}

// Do makes a call. An error is a *transport.Error if the host could not be
// read, and a *marker.Error, which may come with an answer, if the agent refused.
func (l *Link) Do(ctx context.Context, call *Call) (*Answer, error) {
	if answer, err := l.doBorrowed(ctx, call); !errors.Is(err, errNoLoan) {
		return answer, err
	}
	for renewals := 0; ; {
		line, err := l.open(ctx)
		if err != nil {
			return nil, err
		}
		late := &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: fmt.Errorf("the agent gave no answer in %v", call.Patience)}
		patient, stop := context.WithTimeoutCause(ctx, call.Patience, late)
		answer, err := line.call(patient, &call.Request, call.Body)
		stop()
		_, absent := errors.AsType[*notRunningError](err)
		switch {
		case absent && line.installed:
			l.drop(line)
			return nil, unreachable(err)
		case absent:
			continue
		case marker.HasCode(err, marker.CodeOldLogin) && renewals < maxRenewals:
			l.drop(line)
			renewals++
			continue
		case errors.Is(err, late):
			l.drop(line)
		case ctx.Err() != nil && errors.As(err, new(*transport.Error)):
			// The caller's time ran out, though the login had worked.
			err = &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: err}
		}
		// An agent that cannot work says so in its greeting, and reads nothing.
		if answer == nil && !errors.As(err, new(*marker.Error)) {
			call.Unanswered = true
		}
		return answer, err
	}
}

// open returns a line that is not known to be dead. If the last one found no
// agent, it installs one.
func (l *Link) open(ctx context.Context) (*line, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	l.mu.Lock()
	current := l.line
	l.mu.Unlock()
	if current != nil && !isClosed(current.ended) {
		return current, nil
	}
	fresh := &line{}
	var err error
	if current != nil && !current.installed && errors.As(current.err, new(*notRunningError)) {
		fresh.conn, fresh.installed = current.conn, true
		err = l.install(ctx, fresh.conn)
	} else {
		l.drop(current)
		if fresh.conn, err = l.endpoint.Connect(ctx); err != nil {
			return nil, err
		}
	}
	if err == nil {
		fresh.session, err = startSession(ctx, fresh.conn, l.shell(fresh.conn).serveCommand())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.line = fresh; err != nil {
		fresh.conn.Close()
		l.line = nil
	} else if l.sharing.Role == Lend {
		fresh.lending.Go(func() { l.sharing.lend(fresh) })
	}
	return l.line, err
}

func (l *Link) shell(conn transport.Conn) shell {
	if l.windows || conn.Windows() {
		return windowsShell{}
	}
	return posixShell{}
}

func (l *Link) install(ctx context.Context, conn transport.Conn) error {
	err := l.shell(conn).install(ctx, conn, l.notify)
	if errors.Is(err, errOtherShell) && !l.windows && !conn.Windows() {
		if windowsErr := (windowsShell{}).install(ctx, conn, l.notify); !errors.Is(windowsErr, errOtherShell) {
			l.windows, err = true, windowsErr
		}
	}
	if errors.Is(err, errOtherShell) {
		// A host that is going down, or not yet up, lets a login in and runs nothing.
		return unreachable(err)
	}
	return err
}

// Connected reports whether an agent is known to be on the line.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.line != nil && l.line.alive() || l.loan.alive()
}

func (l *Link) drop(line *line) {
	l.mu.Lock()
	isCurrent := line != nil && l.line == line
	if isCurrent {
		l.line = nil
	}
	l.mu.Unlock()
	if isCurrent {
		line.process.Close()
		line.conn.Close()
		line.lending.Wait()
	}
}

// Close ends the login. A later call makes a new one.
func (l *Link) Close() {
	l.loan.end()
	l.mu.Lock()
	current := l.line
	l.mu.Unlock()
	l.drop(current)
}
