package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"jobmon/transport"
	"jobmon/transport/child"
)

const (
	// sshFailed is the exit code of the ssh program for its own errors.
	sshFailed = 255
	// noOp means the same in every shell, cmd.exe and PowerShell included.
	noOp = "exit 0"
	// bulkPiece is a write large enough that a link must move to keep taking it.
	bulkPiece = 32 << 10
)

// A delegate is a login that only OpenSSH itself can make, such as through a
// ControlMaster or with Kerberos. Each command runs the ssh program, which asks
// nothing and checks the host key itself.
type delegate struct {
	endpoint *endpoint
	open     context.Context
	end      context.CancelCauseFunc
	active   atomic.Bool
}

func (e *endpoint) hasLiveMaster() bool {
	path := e.settings.get("controlpath")
	if path == "" {
		return false
	}
	socket, err := net.DialTimeout("unix", e.settings.path(path), time.Second)
	return err == nil && socket.Close() == nil
}

// onlyOpenSSH names a way in that ssh has and this package lacks, given the
// methods that the host allows, or returns "".
func (e *endpoint) onlyOpenSSH(allowed []string) string {
	switch s := e.settings; {
	case e.hasLiveMaster():
		return "the ControlMaster"
	case s.isOn("gssapiauthentication") && slices.Contains(allowed, "gssapi-with-mic"):
		return "GSSAPI"
	case s.isOn("hostbasedauthentication") && slices.Contains(allowed, "hostbased"):
		return "HostbasedAuthentication"
	case s.get("pkcs11provider") != "":
		return "the PKCS11Provider"
	}
	return ""
}

// delegate proves that the ssh program can log in.
func (e *endpoint) delegate(ctx context.Context) (*delegate, error) {
	d := &delegate{endpoint: e}
	d.open, d.end = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithTimeoutCause(ctx, e.replyTimeout(), noAnswer(e.replyTimeout()))
	defer cancel()
	if _, _, err := transport.Run(ctx, d, noOp, nil); err != nil {
		_ = d.Close()
		return nil, err
	}
	if e.hasLiveMaster() {
		// A master keeps to its own ServerAliveInterval, which is off by default.
		go func() {
			d.end(watch(d.open, e.timing.tick, &d.active, func() {
				if _, _, err := transport.Run(d.open, d, noOp, nil); err == nil {
					d.active.Store(true)
				}
			}))
		}()
	}
	return d, nil
}

func (d *delegate) Start(ctx context.Context, command string) (transport.Process, error) {
	const step = "start ssh"
	if ctx.Err() != nil {
		return nil, interrupted(ctx, step)
	}
	if d.open.Err() != nil {
		return nil, lost(step, context.Cause(d.open))
	}
	flags := []string{"-a", "-x"}
	if d.endpoint.settings.get("stdinnull") != "" { // OpenSSH before 8.7 refuses these
		flags = append(flags, "-o", "StdinNull=no", "-o", "ForkAfterAuthentication=no", "-o", "SessionType=default")
	}
	for _, option := range []string{
		"BatchMode=yes", "ControlMaster=no", "ClearAllForwardings=yes", "PermitLocalCommand=no", "RemoteCommand=none",
		"LogLevel=ERROR", "ServerAliveInterval=3", "ServerAliveCountMax=3",
		"ConnectTimeout=" + strconv.Itoa(max(1, int(d.endpoint.connectTimeout().Seconds()))),
	} {
		flags = append(flags, "-o", option)
	}
	cmd := d.endpoint.sshCommand(context.Background(), flags...)
	cmd.Args = append(cmd.Args, command)
	started, err := child.Start(cmd, child.AtClose)
	if err != nil {
		return nil, lost(step, err)
	}
	p := &delegated{program: started, active: &d.active}
	p.open, p.abandon = context.WithCancelCause(d.open)
	context.AfterFunc(p.open, func() { stop(started) })
	return p, nil
}

func (*delegate) Windows() bool { return false }

func (d *delegate) Close() error {
	d.end(net.ErrClosed)
	return nil
}

// delegated is a command that the ssh program runs.
type delegated struct {
	program *child.Process
	active  *atomic.Bool
	open    context.Context
	abandon context.CancelCauseFunc
}

func (p *delegated) Read(b []byte) (int, error) {
	n, err := p.program.Read(b)
	if n > 0 {
		p.active.Store(true)
	}
	return n, err
}

func (p *delegated) Write(b []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(b, bulkPiece) {
		n, err := p.program.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		if n == bulkPiece {
			p.active.Store(true)
		}
	}
	return written, nil
}

func (p *delegated) CloseWrite() error { return p.program.CloseWrite() }

// Wait takes a command's own exit code 255 for a lost link: ssh gives no way to
// tell them apart, and the other mistake would be a wrong verdict.
func (p *delegated) Wait() (transport.Exit, error) {
	select {
	case <-p.program.Exited:
	case <-p.open.Done():
	}
	if p.open.Err() != nil {
		return transport.Exit{}, lost("lost the connection", context.Cause(p.open))
	}
	code, stderr := p.program.State().ExitCode(), p.program.Stderr()
	if code == sshFailed || code == -1 {
		return transport.Exit{}, lost("ssh failed", errors.New(transport.OneLine(fmt.Sprint(p.program.State(), " ", stderr))))
	}
	return transport.Exit{Code: uint32(code), Stderr: stderr}, nil
}

func (p *delegated) Close() error {
	p.abandon(net.ErrClosed)
	return nil
}

// A handover ends a login because the ssh program has got in.
type handover struct{ delegate *delegate }

func (handover) Error() string { return "the ssh program has logged in" }

// tryOpenSSH lets ssh try what this package cannot, once, before any password
// is sent or asked for. It returns a handover, or nil.
func (a *authenticator) tryOpenSSH() error {
	if a.askedOpenSSH {
		return nil
	}
	a.askedOpenSSH = true
	way := a.onlyOpenSSH(a.allowed)
	if way == "" {
		return nil
	}
	if a.depth > 0 {
		a.problems = append(a.problems, way+` works for a jump host only through "ProxyCommand ssh -W %h:%p NAME"`)
		return nil
	}
	a.deadline.Stop() // the attempt has a deadline of its own
	defer a.deadline.Reset(a.replyTimeout())
	d, err := a.delegate(a.ctx)
	if err != nil {
		a.problems = append(a.problems, fmt.Sprintf("with %s, %v", way, err))
		return nil
	}
	return handover{d}
}
