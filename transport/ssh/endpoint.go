// Package ssh logs in to hosts as the user's own ssh would: with the settings
// that "ssh -G" resolves, the same keys and the same trust in host keys.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"jobmon/transport"
)

// Options are what a login needs beside the SSH config.
type Options struct {
	// ConfigFile is as for "ssh -F". Empty means the usual files.
	ConfigFile string
	// Prompter asks about host keys, passphrases and passwords. It may be nil.
	Prompter transport.Prompter
	// Password, if not nil, is called when the destination asks for a password.
	// A jump host never gets it.
	Password func() (string, error)
	// AgentSocket takes the place of SSH_AUTH_SOCK.
	AgentSocket string
	// CacheDir, if set, keeps what "ssh -G" says while the config is unchanged.
	CacheDir string
}

// timing holds the deadlines, so that tests can shorten them.
type timing struct {
	// phase bounds each step of a login, and the start of a command.
	phase time.Duration
	// tick is the unit in which a link's silence is counted.
	tick time.Duration
}

// maxJumps ends a config in which jump hosts lead to each other.
const maxJumps = 8

type endpoint struct {
	destination destination
	options     Options
	timing      timing
	// via is the chain of jump hosts before this one in a ProxyJump list.
	via string
	// depth is how many hops lie between this host and the destination.
	depth  int
	memory *memory
	made   time.Time

	resolving lock
	settings  *settings // set once, by resolve
	jump      *jumpHost // set with settings; nil without ProxyJump
}

// memory is what earlier logins learned, so that a reconnect asks nothing.
type memory struct {
	hostKeys sync.Map // the keys that the user accepted, in wire format

	mu       sync.Mutex
	password *string // typed, and not rejected since
	key      string  // the last key that the host accepted, in wire format
}

// New returns the endpoint for "[user@]name[:port]", an IPv6 literal, an alias
// from the SSH config or an ssh:// URL. It does no I/O.
func New(destination string, options Options) (transport.Endpoint, error) {
	parsed, err := parseDestination(destination)
	if err != nil {
		return nil, err
	}
	renewed := &renewing{}
	renewed.current.Store(newEndpoint(parsed, options, &memory{}))
	return renewed, nil
}

func newEndpoint(destination destination, options Options, memory *memory) *endpoint {
	return &endpoint{
		destination: destination,
		options:     options,
		timing:      timing{phase: 10 * time.Second, tick: time.Second},
		memory:      memory,
		made:        time.Now(),
		resolving:   newLock(),
	}
}

// resolve reads the settings of this host and its jump hosts. A failure is not
// kept, so that a repaired config is picked up.
func (e *endpoint) resolve(ctx context.Context) error {
	if err := e.resolving.acquire(ctx); err != nil {
		return err
	}
	defer e.resolving.release()
	if e.settings != nil {
		return nil
	}
	resolved, err := e.readSettings(ctx)
	if err != nil {
		return err
	}
	if chain := resolved.get("proxyjump"); chain != "" {
		if e.depth == maxJumps {
			return failure(transport.Config, `exempt the jump host with "ProxyJump none"`,
				"ProxyJump leads through more than %d hosts", maxJumps)
		}
		if e.jump, err = e.newJumpHost(ctx, resolved.expand(chain)); err != nil {
			return err
		}
	}
	e.settings = resolved
	return nil
}

func (e *endpoint) Connect(ctx context.Context) (transport.Conn, error) {
	if err := e.resolve(ctx); err != nil {
		return nil, err
	}
	c, err := e.login(ctx)
	if err == nil {
		return c, nil
	}
	if done, ok := errors.AsType[handover](err); ok {
		return done.delegate, nil
	}
	if failed, ok := errors.AsType[*transport.Error](err); ok && errors.Is(err, errors.ErrUnsupported) {
		d, sshErr := e.delegate(ctx)
		if sshErr == nil {
			return d, nil
		}
		if ctx.Err() != nil {
			return nil, interrupted(ctx, "run ssh")
		}
		failed.Err = fmt.Errorf("%w; %w", failed.Err, sshErr)
	}
	return nil, err
}

func (e *endpoint) Address(ctx context.Context) (string, int, error) {
	if err := e.resolve(ctx); err != nil {
		return "", 0, err
	}
	return e.settings.get("hostname"), e.settings.number("port"), nil
}

func (e *endpoint) Dial(ctx context.Context, address string) (net.Conn, error) {
	if err := e.resolve(ctx); err != nil {
		return nil, err
	}
	return e.dial(ctx, address)
}

// connectTimeout bounds the TCP connection and the key exchange.
func (e *endpoint) connectTimeout() time.Duration {
	if seconds := e.settings.number("connecttimeout"); seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return e.timing.phase
}

// replyTimeout bounds each later step. ConnectTimeout can only lengthen it.
func (e *endpoint) replyTimeout() time.Duration { return max(e.connectTimeout(), e.timing.phase) }

func failure(kind transport.Kind, advice, format string, args ...any) *transport.Error {
	return &transport.Error{Kind: kind, Advice: advice, Err: fmt.Errorf(format, args...)}
}
