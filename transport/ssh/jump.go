package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// A jumpHost is the last hop before an endpoint.
type jumpHost struct {
	endpoint *endpoint
	shared   *sharedLogin
}

// A sharedLogin carries the tunnels of every endpoint in the process that has
// the same jump host with the same settings. It ends with its last tunnel.
type sharedLogin struct {
	memory     memory
	connecting lock

	mu      sync.Mutex
	conn    *conn
	tunnels int
	failure error // of the last login
	logins  int   // how many have been tried
}

var sharedLogins sync.Map // by route

// newJumpHost resolves a ProxyJump list. As in OpenSSH, the last host is
// reached through those before it, and the first by its own settings.
func (e *endpoint) newJumpHost(ctx context.Context, chain string) (*jumpHost, error) {
	comma := strings.LastIndex(chain, ",")
	last, err := parseDestination(chain[comma+1:])
	if err != nil {
		return nil, fromJumpHost(chain[comma+1:], err)
	}
	hop := &endpoint{
		destination: last, options: e.options, timing: e.timing,
		via: chain[:max(comma, 0)], depth: e.depth + 1, resolving: newLock(),
	}
	hop.options.Password = nil
	if err := hop.resolve(ctx); err != nil {
		return nil, fromJumpHost(last.host, err)
	}
	route := hop.options.AgentSocket
	for at := hop; ; at = at.jump.endpoint {
		if route += "\n" + at.settings.text; at.jump == nil {
			break
		}
	}
	entry, _ := sharedLogins.LoadOrStore(route, &sharedLogin{connecting: newLock()})
	shared, _ := entry.(*sharedLogin)
	hop.memory = &shared.memory
	return &jumpHost{endpoint: hop, shared: shared}, nil
}

// fromJumpHost names the hop that failed. Its port, open or refusing, says
// nothing of the destination's, so neither PortOpen nor the cause is kept.
func fromJumpHost(name string, err error) error {
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	named := failure(failed.Kind, failed.Advice, "jump host %s: %s", name, failed.Error())
	named.PasswordRejected = failed.PasswordRejected
	return named
}

// acquire returns the shared login. The caller must release it, even after an error.
func (j *jumpHost) acquire(ctx context.Context) (*conn, error) {
	s := j.shared
	s.mu.Lock()
	s.tunnels++
	before := s.logins
	s.mu.Unlock()
	if err := s.connecting.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.connecting.release()

	s.mu.Lock()
	current, err, tried := s.conn, s.failure, s.logins != before
	s.mu.Unlock()
	if current != nil && current.link.err() == nil {
		return current, nil
	}
	if tried && err != nil {
		// Those who queued behind a failed login do not each repeat it.
		return nil, err
	}
	current, err = j.endpoint.login(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.failure = current, err
	if s.logins++; ctx.Err() != nil {
		s.failure = nil
	}
	return current, err
}

func (j *jumpHost) release() {
	s := j.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tunnels--; s.tunnels == 0 && s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

func (j *jumpHost) dial(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, failure(transport.Config, "", "connect to %q: not a name and port", address)
	}
	name := j.endpoint.destination.host
	login, err := j.acquire(ctx)
	if err != nil {
		j.release()
		return nil, fromJumpHost(name, err)
	}

	step := fmt.Sprintf("connect to %s from jump host %s", address, name)
	limited, cancel := context.WithTimeoutCause(ctx, timeout, noAnswer(timeout))
	defer cancel()
	tunnel, err := login.openChannel(limited, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}{host, uint32(port), "127.0.0.1", 65535}))
	if err != nil {
		j.release()
		return nil, tunnelError(ctx, step, err)
	}
	go ssh.DiscardRequests(tunnel.requests)
	return bridge(tunnel, func() {
		go tunnel.Close() // a silent link would block it
		j.release()
	}), nil
}

func tunnelError(ctx context.Context, step string, err error) error {
	rejected, ok := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx, step)
	case !ok:
		return failure(transport.Unreachable, "", "%s: %w", step, err)
	case rejected.Reason == ssh.Prohibited:
		return failure(transport.Config, "the jump host needs AllowTcpForwarding, and a PermitOpen that allows the address",
			"%s: forwarding is prohibited", step)
	case strings.Contains(strings.ToLower(rejected.Message), "refused"):
		return refused(step)
	}
	return failure(transport.Unreachable, "", "%s: %s: %s", step, rejected.Reason, transport.OneLine(rejected.Message))
}
