package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// A login is one attempt to log in to one host.
type login struct {
	*endpoint
	ctx      context.Context // ends with the caller's context, or at a deadline
	link     *link
	prompter transport.Prompter // nil if nobody may be asked
	hostKey  ssh.PublicKey      // as it was offered, once it is trusted

	mu       sync.Mutex
	step     string
	limit    time.Duration
	deadline *time.Timer
}

// prompting lets one question at a time reach the user.
var prompting = newLock()

func noAnswer(limit time.Duration) error { return fmt.Errorf("no answer within %v", limit) }

func (e *endpoint) login(ctx context.Context) (*conn, error) {
	queue := e.gate()
	if err := queue.enter(ctx, 2*e.replyTimeout()); err != nil {
		return nil, err
	}
	defer queue.leave()
	stream, err := e.openRoute(ctx)
	if err != nil {
		return nil, err
	}

	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	l := &login{endpoint: e, ctx: attempt, link: newLink(stream)}
	if !e.settings.isOn("batchmode") {
		l.prompter = e.options.Prompter
	}
	l.deadline = time.AfterFunc(e.connectTimeout(), cancel)
	defer l.deadline.Stop()
	l.begin("SSH handshake", e.connectTimeout())
	keep := context.AfterFunc(attempt, func() { _ = l.link.Close() })

	auth := newAuthenticator(l)
	client, err := l.handshake(auth)
	if keep() && err == nil {
		auth.accepted()
		queue.logins.Add(1)
		c := newConn(e, l.link, client)
		c.hostKey = l.hostKey
		return c, nil
	}

	_ = l.link.Close()
	if done, ok := errors.AsType[handover](err); ok {
		queue.logins.Add(1)
		return nil, done
	}
	failed := auth.explain(l.classify(ctx, err))
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Cause(ctx)
	}
	failed.PortOpen = true
	if command, ok := stream.(*proxy); ok && !l.link.answered.Load() {
		failed.PortOpen = false
		command.explain(failed)
	}
	return nil, failed
}

func (l *login) handshake(auth *authenticator) (*ssh.Client, error) {
	hostKeys := &hostKeyCheck{login: l}
	known, err := hostKeys.load("ORDER", nil)
	if err != nil {
		return nil, err
	}
	s, supported := l.settings, ssh.SupportedAlgorithms()
	config := &ssh.ClientConfig{
		// Of those that the config allows, the ones that cost least come first.
		KeyExchanges: prefer(s.list("kexalgorithms", supported.KeyExchanges...),
			ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, ssh.KeyExchangeECDHP256),
		Ciphers:           prefer(s.list("ciphers", supported.Ciphers...), ssh.CipherAES128GCM, ssh.CipherAES256GCM),
		MACs:              s.list("macs", supported.MACs...),
		User:              s.get("user"),
		HostKeyAlgorithms: known.order(s.list("hostkeyalgorithms", prefer(supported.HostKeys, ssh.CertAlgoED25519v01, ssh.KeyAlgoED25519)...)),
		HostKeyCallback:   hostKeys.verify,
		AuthCallback: func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			auth.changedHostKey = hostKeys.changed
			return auth.next(state)
		},
	}
	session, channels, requests, err := ssh.NewClientConn(l.link, s.address(), config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(session, channels, requests), nil
}

// prefer moves the favourites among the algorithms to the front.
func prefer(algorithms []string, favourites ...string) []string {
	var first []string
	for _, name := range favourites {
		if i := slices.Index(algorithms, name); i >= 0 {
			first, algorithms = append(first, name), slices.Delete(algorithms, i, i+1)
		}
	}
	return append(first, algorithms...)
}

// begin starts a step with a deadline of its own.
func (l *login) begin(step string, limit time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.step, l.limit = step, limit
	l.deadline.Reset(limit)
}

// untimed makes a call that may wait for the user, with the deadline stopped.
func untimed[T any](l *login, call func() (T, error)) (T, error) {
	l.deadline.Stop()
	defer l.deadline.Reset(l.replyTimeout())
	return transport.Await(l.ctx, call)
}

// converse makes a call that has the user's attention to itself.
func converse[T any](l *login, call func() (T, error)) (T, error) {
	return untimed(l, func() (T, error) {
		if err := prompting.acquire(l.ctx); err != nil {
			var zero T
			return zero, err
		}
		defer prompting.release()
		return call()
	})
}

// classify says why the handshake failed. The caller's context tells its own
// deadline from the step's.
func (l *login) classify(caller context.Context, err error) *transport.Error {
	l.mu.Lock()
	step, limit := l.step, l.limit
	l.mu.Unlock()
	switch {
	case caller.Err() != nil:
		return failure(transport.Unreachable, "", "%s: %w", step, context.Cause(caller))
	case l.ctx.Err() != nil:
		return failure(transport.Unreachable, "if the host is only slow, raise ConnectTimeout in the SSH config",
			"%s: %w", step, noAnswer(limit))
	}
	if failed, ok := errors.AsType[*transport.Error](err); ok {
		return failed
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return failure(transport.Config, "allow one of them in the SSH config",
			"%s: %w: no %s algorithm in common; the host offers %s",
			step, errors.ErrUnsupported, mismatch.What, transport.OneLine(strings.Join(mismatch.RequestedAlgorithms, ", ")))
	}

	// x/crypto has no type for a server's disconnect message.
	said := transport.OneLine(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "ssh: handshake failed: "), "ssh: "))
	disconnected := strings.HasPrefix(said, "disconnect, reason ")
	switch {
	case disconnected && (strings.Contains(strings.ToLower(said), "too many authentication failures") ||
		strings.HasPrefix(said, "disconnect, reason 14:")): // no more methods available
		return failure(transport.Auth, `name the right key with IdentityFile and "IdentitiesOnly yes" in the SSH config`,
			"%s: the host allows no more tries: %s", step, said)
	case said == "no supported host key algorithms":
		return failure(transport.Config, "", "%s: %w: none of the HostKeyAlgorithms", step, errors.ErrUnsupported)
	case !disconnected && !errors.Is(l.link.err(), net.ErrClosed):
		return failure(transport.Unreachable, "the server may be starting, or at its MaxStartups limit; try again",
			"%s: %w", step, l.link.err())
	}
	return failure(transport.Unreachable, "", "%s: %s", step, said)
}
