// Package winrm reaches a Windows host through its remote shell service
// (MS-WSMV), with NTLM, Kerberos or Basic authentication.
//
// Every command gets a shell of its own, which is deleted when the command
// ends. Windows returns a command's share of the operation quota only then.
package winrm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"jobmon/transport"
)

// silenceLimit is how long a host may leave a request unanswered. It keeps a
// margin below the 15 seconds that package transport promises.
const silenceLimit = 12 * time.Second

var errSilent = fmt.Errorf("no answer for %v", silenceLimit)

// Options are the settings of one host. The destination's query parameters
// auth, ca and fingerprint override them.
type Options struct {
	// Auth is "ntlm" (the default), "kerberos" or "basic".
	Auth string
	// CAFile names the certificates to trust in place of the system's.
	CAFile string
	// Fingerprint is the SHA-256 of the one certificate to trust, in hex. It
	// takes the place of every other check.
	Fingerprint string
	// Password is nil if none is configured. It is called at each login.
	Password func() (string, error)
	// Prompter is nil if nobody can be asked.
	Prompter transport.Prompter
}

type endpoint struct {
	destination
	passwords *passwords
	tickets   tickets
	// heard is when any connection last brought bytes from the host.
	heard stamp
	// abandoned holds the ids of shells whose deletion is not yet confirmed.
	abandoned sync.Map
}

// New returns the host at winrm://user@name[:5985] or
// winrms://user@name[:5986]. It does no I/O.
func New(destination string, options Options) (transport.Endpoint, error) {
	parsed, err := parseDestination(destination, options)
	if err != nil {
		return nil, err
	}
	return &endpoint{destination: parsed, passwords: newPasswords(parsed, options)}, nil
}

// Connect logs in and creates a shell, which proves that the account may run
// commands.
func (e *endpoint) Connect(ctx context.Context) (transport.Conn, error) {
	first, err := e.login(ctx)
	if err != nil {
		return nil, loginFailure(ctx, err)
	}
	c := newConn(e, first)
	if c.spare, err = c.openShell(ctx); err != nil {
		_ = c.Close()
		return nil, loginFailure(ctx, err)
	}
	return c, nil
}

func (e *endpoint) Address(context.Context) (string, int, error) { return e.host, e.port, nil }

func (e *endpoint) Dial(ctx context.Context, address string) (net.Conn, error) {
	return transport.Dial(ctx, net.Dialer{Timeout: silenceLimit}, "tcp", address)
}

// loginFailure keeps the failure at a deadline, since it says how far the login got.
func loginFailure(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return err
	}
	return orCanceled(ctx, err)
}

// orCanceled puts the caller's own cancellation before the failure it caused.
func orCanceled(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// hostError is a failure of a host whose port has accepted a connection.
func hostError(kind transport.Kind, advice, format string, args ...any) *transport.Error {
	return &transport.Error{Kind: kind, PortOpen: true, Err: fmt.Errorf(format, args...), Advice: advice}
}

func unreachable(format string, args ...any) *transport.Error {
	return hostError(transport.Unreachable, "", format, args...)
}

func configError(advice, format string, args ...any) *transport.Error {
	return &transport.Error{Kind: transport.Config, Err: fmt.Errorf(format, args...), Advice: advice}
}
