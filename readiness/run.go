package readiness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"jobmon/transport"
)

const (
	probeTimeout = 10 * time.Second
	// A command is ended after 30 s by whatever runs it. The rest is for word of
	// that to arrive.
	commandTimeout = 32 * time.Second
)

// LocalLogin is the LoginName of the controller's own machine.
const LocalLogin = "local"

// A Target is a host as probes see it. Its functions must return when their
// context ends.
type Target struct {
	Endpoint transport.Endpoint
	// Login makes an authenticated round trip. It fails with a *transport.Error.
	Login func(context.Context) error
	// LoginName is "ssh", "wsman" or "local".
	LoginName string
	// Command runs cmd, local-cmd, file and dir probes.
	Command func(context.Context, Probe) Result
	// Machine is nil if the host is bound to no VM.
	Machine Machine
	// Boot returns the host's boot id. It may be nil.
	Boot func(context.Context) (string, error)
}

// Check reports a probe that can never pass on a host with this login, and with
// or without a VM.
func (p Probe) Check(loginName string, hasVM bool) error {
	switch {
	case (p.Kind == KindSSH || p.Kind == KindWSMan) && p.Kind != loginName:
		return fmt.Errorf("%s probe: this host's login is %s", p.Kind, loginName)
	case (p.Kind == KindVM || p.Kind == KindGuestAgent) && !hasVM:
		return fmt.Errorf("%s probe: this host has no vm in config.yaml", p.Kind)
	}
	return nil
}

// Run runs the probe once. It takes at most 10 s, or 30 s for what the
// target's Command runs.
func (p Probe) Run(ctx context.Context, target Target) Result {
	if err := p.Check(target.LoginName, target.Machine != nil); err != nil {
		return unreadable(err)
	}
	timeout := probeTimeout
	if p.OnHost() || p.Kind == KindLocalCmd {
		timeout = commandTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := p.run(ctx, target)
	if result.Outcome == No && ctx.Err() != nil {
		// Being cut off can look like a closed connection or a failed command.
		return unreadable(fmt.Errorf("%s probe: %w", p.Kind, context.Cause(ctx)))
	}
	return result
}

func (p Probe) run(ctx context.Context, target Target) Result {
	switch p.Kind {
	case KindCmd, KindLocalCmd, KindFile, KindDir:
		return target.Command(ctx, p)
	case KindTCP:
		return probeTCP(ctx, target.Endpoint, p.Arg)
	case KindHTTP:
		return probeHTTP(ctx, target.Endpoint, p.Arg)
	case KindSSH, KindWSMan:
		return loginResult(p.Kind, target.Login(ctx))
	case KindVM:
		return machineResult(target.Machine.State(ctx))
	case KindGuestAgent:
		return agentResult(target.Machine.PingAgent(ctx))
	}
	return unreadable(errors.New("the probe was not made by Parse"))
}

func probeTCP(ctx context.Context, endpoint transport.Endpoint, address string) Result {
	name, port, err := net.SplitHostPort(address)
	if err == nil && name == "" {
		name, _, err = endpoint.Address(ctx)
	}
	if err != nil {
		return unreadable(err)
	}
	conn, err := endpoint.Dial(ctx, net.JoinHostPort(name, port))
	if err != nil {
		return dialFailure(err)
	}
	_ = conn.Close()
	return portOpen(port)
}

func portOpen(port string) Result {
	return passed("port "+port+" is open", "tcp-"+port+"-open")
}
