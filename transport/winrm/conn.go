package winrm

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/transport"
)

// cleanupWait is how long a caller is kept waiting so that a shell is deleted.
// Past it, the attempt goes on in the background.
const cleanupWait = 3 * time.Second

type conn struct {
	host *endpoint
	pool *pool
	// open ends at Close, and with it every shell.
	open   context.Context
	cancel context.CancelCauseFunc
	// shells counts the shells that Close must wait for.
	shells sync.WaitGroup

	mu sync.Mutex
	// spare is the shell that Connect made, until a command takes it.
	spare *shell
}

func newConn(host *endpoint, first *link) *conn {
	c := &conn{host: host, pool: &pool{host: host, idle: []*link{first}}}
	c.open, c.cancel = context.WithCancelCause(context.Background())
	// A command needs two connections. The second logs in during Create, now
	// that the password is known to be right.
	c.pool.warm(c.open)
	return c
}

func (c *conn) Windows() bool { return true }

func (c *conn) Close() error {
	c.mu.Lock()
	c.cancel(net.ErrClosed)
	c.mu.Unlock()
	c.shells.Wait()
	c.pool.close()
	return nil
}

func (c *conn) Start(ctx context.Context, command string) (transport.Process, error) {
	if err := checkCommand(command); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c.mu.Lock()
	spare := c.spare
	c.spare = nil
	c.mu.Unlock()

	p, err := c.startIn(ctx, spare, command)
	if isFault(err, faultUnknownShell, faultRegistryKeyDeleted) {
		// The shell expired or broke while it waited, and ran nothing.
		p, err = c.startIn(ctx, nil, command)
	}
	if err != nil {
		return nil, orCanceled(ctx, err)
	}
	return p, nil
}

// startIn starts the command in the given shell, or in a new one.
func (c *conn) startIn(ctx context.Context, s *shell, command string) (_ *process, err error) {
	if s == nil {
		if s, err = c.openShell(ctx); err != nil {
			return nil, err
		}
	}
	defer context.AfterFunc(ctx, func() { s.cancel(context.Cause(ctx)) })()
	answer, err := c.pool.call(s.open, commandRequest(c.host.url(), s.id, command))
	if err != nil {
		s.cancel(err)
		return nil, err
	}
	id, err := answer.commandID()
	if err != nil {
		s.cancel(err)
		return nil, unreachable("start the command: %w", err)
	}
	return newProcess(s, id), nil
}

// A shell is a remote shell. It is deleted once its context ends.
type shell struct {
	conn   *conn
	id     string
	open   context.Context
	cancel context.CancelCauseFunc
	// released is closed when the shell is deleted, or not worth waiting for.
	released chan struct{}
	// finished is the id of the command, once all its output has come.
	finished atomic.Pointer[string]
}

func (s *shell) release() {
	c, ctx := s.conn, context.Background()
	c.host.abandoned.Store(s.id, nil)
	if commandID := s.finished.Load(); commandID != nil {
		// MS-WSMV 3.1.4.14 demands this Signal. Delete makes up for its failure.
		_, _ = c.pool.call(ctx, terminateRequest(c.host.url(), s.id, *commandID))
	}
	_ = c.deleteShell(ctx, s.id)
}

func (c *conn) openShell(ctx context.Context) (*shell, error) {
	s := &shell{conn: c, released: make(chan struct{})}
	c.mu.Lock()
	if c.open.Err() != nil {
		c.mu.Unlock()
		return nil, unreachable("create a shell: %w", net.ErrClosed)
	}
	s.open, s.cancel = context.WithCancelCause(c.open)
	c.shells.Add(1)
	c.mu.Unlock()

	// A canceled caller leaves at once, but Create runs on: only its reply
	// names the shell that is to be deleted.
	created, gone := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(gone)
		var err error
		s.id, err = c.createShell(s.open)
		created <- err
		if err == nil {
			<-s.open.Done()
			s.release()
		}
		s.cancel(err)
	}()
	context.AfterFunc(s.open, func() {
		select {
		case <-gone:
		case <-time.After(cleanupWait):
		}
		close(s.released)
		c.shells.Done()
	})

	select {
	case err := <-created:
		return s, err
	case <-ctx.Done():
		s.cancel(context.Cause(ctx))
	case <-c.open.Done():
		s.cancel(net.ErrClosed)
	}
	return nil, unreachable("create a shell: %w", context.Cause(s.open))
}

func (c *conn) createShell(ctx context.Context) (string, error) {
	// Shells that a lost link left behind count against the quota.
	var err error
	c.host.abandoned.Range(func(id, _ any) bool {
		err = c.deleteShell(ctx, id.(string))
		return err == nil
	})
	if err != nil {
		return "", err
	}
	answer, err := c.pool.call(context.WithoutCancel(ctx), createRequest(c.host.url()))
	if err != nil {
		return "", err
	}
	id, err := answer.shellID()
	if err != nil {
		return "", unreachable("create a shell: %w", err)
	}
	return id, nil
}

// deleteShell fails only if the host did not answer. Until the host has dealt
// with it, the shell stays listed for the endpoint's next Create to delete.
func (c *conn) deleteShell(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errSilent)
	defer cancel()
	_, err := c.pool.call(ctx, deleteRequest(c.host.url(), id))
	if errors.Is(err, errLost) {
		// Deleting twice does no harm, and this time the connection is new.
		_, err = c.pool.call(ctx, deleteRequest(c.host.url(), id))
	}
	if err != nil && !isFault(err) {
		return err
	}
	if !isOverload(err) {
		c.host.abandoned.Delete(id)
	}
	return nil
}
