// Package local runs commands on this machine, as a login over SSH would: in
// the home directory, with no terminal.
package local

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"time"

	"jobmon/transport"
)

const dialTimeout = 10 * time.Second

// New returns the endpoint for this machine.
func New() transport.Endpoint { return endpoint{} }

type endpoint struct{}

func (endpoint) Connect(ctx context.Context) (transport.Conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	open, closeAll := context.WithCancel(context.Background())
	return &conn{open: open, closeAll: closeAll}, nil
}

func (endpoint) Address(context.Context) (string, int, error) { return "localhost", 0, nil }

func (endpoint) Dial(ctx context.Context, address string) (net.Conn, error) {
	return transport.Dial(ctx, net.Dialer{Timeout: dialTimeout}, "tcp", address)
}

type conn struct {
	open     context.Context
	closeAll context.CancelFunc
}

func (c *conn) Start(ctx context.Context, command string) (transport.Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.open.Err() != nil {
		return nil, closedError()
	}
	p, err := start(c.open, command)
	if err != nil {
		return nil, &transport.Error{Kind: transport.Unreachable, Err: fmt.Errorf("start a shell: %w", err)}
	}
	return p, nil
}

func (*conn) Windows() bool { return runtime.GOOS == "windows" }

func (c *conn) Close() error {
	c.closeAll()
	return nil
}

func closedError() error {
	return &transport.Error{Kind: transport.Unreachable, Err: net.ErrClosed}
}
