package ssh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

var (
	errRequestRefused = errors.New("the host refused the request")
	errClosedEarly    = errors.New("the host closed the session")
)

type conn struct {
	endpoint *endpoint
	link     *link
	client   *ssh.Client
	hostKey  ssh.PublicKey // as it was offered
	busy     atomic.Bool   // a session is open; kept for Dropbear only
}

func newConn(e *endpoint, l *link, client *ssh.Client) *conn {
	go func() {
		l.fail(watch(l.open, e.timing.tick, &l.active, func() {
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
		}))
	}()
	return &conn{endpoint: e, link: l, client: client}
}

func (c *conn) serverIs(name string) bool {
	return bytes.Contains(c.client.ServerVersion(), []byte(name))
}

func (c *conn) Windows() bool { return c.serverIs("OpenSSH_for_Windows") }

// Close waits for nothing from the host.
func (c *conn) Close() error { return c.link.Close() }

func (c *conn) Start(ctx context.Context, command string) (transport.Process, error) {
	p, err := c.startSession(ctx, "exec", command)
	if err != nil {
		return nil, c.explain(ctx, "start a command", err)
	}
	return p, nil
}

// startSession opens a session and asks it to run a command or a subsystem.
func (c *conn) startSession(ctx context.Context, request, argument string) (*process, error) {
	if c.serverIs("dropbear") && c.link.err() == nil && c.busy.Swap(true) {
		return c.startOnNewLogin(ctx, request, argument)
	}
	limit := c.endpoint.replyTimeout()
	ctx, cancel := context.WithTimeoutCause(ctx, limit, noAnswer(limit))
	defer cancel()
	session, err := c.openChannel(ctx, "session", nil)
	// sshd counts a session against MaxSessions for a moment after it has closed.
	for try := 1; try <= 6 && errors.As(err, new(*ssh.OpenChannelError)); try++ {
		time.Sleep(time.Duration(try) * 10 * time.Millisecond)
		session, err = c.openChannel(ctx, "session", nil)
	}
	if err != nil {
		c.busy.Store(false)
		return nil, err
	}
	p := newProcess(c, session)
	accepted, err := transport.Await(ctx, func() (bool, error) {
		for _, pair := range c.endpoint.settings.environment() {
			name, value, _ := strings.Cut(pair, "=")
			// A lost link shows in the request below.
			_, _ = session.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{name, value}))
		}
		return session.SendRequest(request, true, ssh.Marshal(struct{ Argument string }{argument}))
	})
	if errors.Is(err, io.EOF) {
		err = errClosedEarly
	} else if err == nil && !accepted {
		err = errRequestRefused
	}
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

// startOnNewLogin gives a session a login of its own. When a command exits,
// Dropbear closes the sessions beside it that have none yet, and may still run
// their commands, so they can be neither used nor tried again.
func (c *conn) startOnNewLogin(ctx context.Context, request, argument string) (*process, error) {
	login, err := c.endpoint.Connect(ctx)
	if err != nil {
		return nil, err
	}
	var p *process
	if own, ok := login.(*conn); ok {
		p, err = own.startSession(ctx, request, argument)
	} else {
		err = errors.New("the host no longer accepts the login")
	}
	if err != nil {
		_ = login.Close()
		return nil, err
	}
	go func() {
		defer login.Close()
		select {
		case <-p.ended:
		case <-p.open.Done():
		case <-c.link.open.Done():
		}
	}()
	return p, nil
}

type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
}

// openChannel closes a channel that opens only after ctx has ended.
func (c *conn) openChannel(ctx context.Context, kind string, payload []byte) (channel, error) {
	if ctx.Err() != nil {
		return channel{}, context.Cause(ctx)
	}
	var (
		opened channel
		err    error
	)
	handed := make(chan struct{})
	go func() {
		opened.Channel, opened.requests, err = c.client.OpenChannel(kind, payload)
		select {
		case handed <- struct{}{}:
		case <-ctx.Done():
			if err == nil {
				_ = opened.Close()
				ssh.DiscardRequests(opened.requests)
			}
		}
	}()
	select {
	case <-handed:
		return opened, err
	case <-ctx.Done():
		return channel{}, context.Cause(ctx)
	}
}

// explain turns the failure of a step on this login into a transport error.
func (c *conn) explain(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return interrupted(ctx, step)
	}
	if failed, ok := errors.AsType[*transport.Error](err); ok {
		return failed
	}
	if _, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		failed := lost(step, errors.New("the host allows no more sessions on this connection"))
		failed.Advice = "see MaxSessions in the host's sshd_config"
		return failed
	}
	if cause := c.link.err(); cause != nil {
		err = cause
	}
	return lost(step, err)
}

// lost is the error for a step that failed on a host which was logged in to.
func lost(step string, cause error) *transport.Error {
	failed := failure(transport.Unreachable, "", "%s: %w", step, cause)
	failed.PortOpen = true
	return failed
}
