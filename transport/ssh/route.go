package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"jobmon/transport"
	"jobmon/transport/child"
)

// openRoute opens the byte stream that a login runs over.
func (e *endpoint) openRoute(ctx context.Context) (net.Conn, error) {
	if e.settings.get("proxycommand") != "" {
		return e.startProxy(ctx)
	}
	return e.dial(ctx, e.settings.address())
}

func (e *endpoint) dial(ctx context.Context, address string) (net.Conn, error) {
	if e.jump != nil {
		return e.jump.dial(ctx, address, e.connectTimeout())
	}
	dialer := net.Dialer{Timeout: e.connectTimeout()}
	network := "tcp"
	switch e.settings.get("addressfamily") {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	if bind := e.settings.get("bindaddress"); bind != "" {
		local, err := net.ResolveTCPAddr(network, net.JoinHostPort(bind, "0"))
		if err != nil {
			return nil, failure(transport.Config, "", "use BindAddress %s: %w", bind, err)
		}
		dialer.LocalAddr = local
	}

	socket, err := transport.Dial(ctx, dialer, network, address)
	if err == nil {
		return socket, nil
	}
	step, advice := "connect to "+address, "check that the host is up and that no firewall is in the way"
	if ctx.Err() != nil {
		return nil, interrupted(ctx, step)
	}
	if errors.Is(err, transport.ErrRefused) {
		return nil, refused(step)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		advice = "check the spelling of the host's name"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the address, which step has
	}
	return nil, failure(transport.Unreachable, advice, "%s: %w", step, err)
}

func refused(step string) error {
	return failure(transport.Unreachable, "check the port, and that the server is running",
		"%s: %w", step, transport.ErrRefused)
}

// bridge makes a net.Conn of a stream that has no deadlines and whose calls
// cannot be interrupted. It calls release once, when the net.Conn is closed or
// the stream ends.
func bridge(stream io.ReadWriter, release func()) net.Conn {
	near, far := net.Pipe()
	open, end := context.WithCancel(context.Background())
	context.AfterFunc(open, release)
	go func() {
		_, _ = io.Copy(stream, far)
		// What the peer sent before it stopped reading is still to be delivered.
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		defer end()
		_, _ = io.Copy(far, stream)
		_ = far.Close()
	}()
	return &bridged{Conn: near, end: end}
}

type bridged struct {
	net.Conn
	end context.CancelFunc
}

func (b *bridged) Close() error {
	b.end()
	return b.Conn.Close()
}

// A proxy is a running ProxyCommand.
type proxy struct {
	net.Conn
	program *child.Process
}

func (e *endpoint) startProxy(ctx context.Context) (net.Conn, error) {
	if e.settings.isOn("proxyusefdpass") {
		return nil, failure(transport.Config, "", "use ProxyUseFdpass: %w", errors.ErrUnsupported)
	}
	// The context bounds the login, and the proxy outlives that.
	cmd := e.shellCommand(context.WithoutCancel(ctx), e.settings.expand(e.settings.get("proxycommand")))
	started, err := child.Start(cmd, child.AtClose)
	if err != nil {
		return nil, failure(transport.Config, "", "start the ProxyCommand: %w", err)
	}
	return &proxy{Conn: bridge(started, func() { stop(started) }), program: started}, nil
}

// explain adds what the ProxyCommand printed to the error of a failed login.
func (p *proxy) explain(failed *transport.Error) {
	if said := transport.OneLine(p.program.Stderr()); said != "" {
		failed.Err = fmt.Errorf("%w; the ProxyCommand said: %s", failed.Err, said)
	}
	const cannotRun, notFound = 126, 127
	if code := p.program.State().ExitCode(); code == cannotRun || code == notFound {
		failed.Kind, failed.Advice = transport.Config, "check the ProxyCommand in the SSH config"
	}
}
