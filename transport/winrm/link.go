package winrm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"jobmon/internal/pause"
	"jobmon/transport"
)

const (
	soapContentType = "application/soap+xml;charset=UTF-8"

	// replyLimit is far above the envelope size that requests ask for.
	replyLimit = 4 << 20

	// idleLimit retires a connection well before Windows closes it, at 120 s. A
	// request that crossed that close could not be told from one that was lost.
	idleLimit = 50 * time.Second
)

var errLost = errors.New("the connection was lost")

// A link is one TCP connection. NTLM and Kerberos authenticate the connection,
// so it is never replaced or a request repeated behind the caller's back.
type link struct {
	host   *endpoint
	client *http.ClientConn
	heard  stamp
	// binding is nil over HTTP.
	binding []byte
	// sealer is nil over HTTPS.
	sealer sealer
	// basicPassword goes with every request, if set.
	basicPassword string
}

// A response is an HTTP response, read to its end.
type response struct {
	status int
	header http.Header
	body   []byte
}

func (e *endpoint) dialLink(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errSilent)
	defer cancel()
	raw, err := e.Dial(ctx, e.address())
	if err != nil {
		failure := &transport.Error{Kind: transport.Unreachable, Err: err}
		if errors.Is(err, transport.ErrRefused) {
			failure.Advice = "if WinRM is off, run Enable-PSRemoting on the host; winrms:// also needs an HTTPS listener"
		}
		return nil, failure
	}
	l := &link{host: e}
	l.heard.touch()
	var socket net.Conn = watchedSocket{raw, l}
	if e.https {
		secured, err := e.secure(ctx, socket)
		if err != nil {
			_ = raw.Close()
			return nil, err
		}
		socket, l.binding = secured, channelBinding(secured.ConnectionState().PeerCertificates[0])
	}
	direct := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: 256 << 10,
	}
	if l.client, err = direct.NewClientConn(ctx, "http", e.address()); err != nil {
		_ = raw.Close()
		return nil, unreachable("connect to %s: %w", e.address(), err)
	}
	return l, nil
}

// usable is false once the host has closed the connection, or soon may.
func (l *link) usable() bool { return l.client.Available() > 0 && l.heard.age() < idleLimit }

func (l *link) close() { _ = l.client.Close() }

// post makes one HTTP exchange. It fails when this connection has been silent
// for the given time, or the whole host for silenceLimit. A reply that keeps
// arriving, however slowly, is not silence.
func (l *link) post(ctx context.Context, header http.Header, body []byte, patience time.Duration) (*response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	l.heard.touch() // time spent idle is not silence
	go l.cancelWhenSilent(ctx, cancel, patience)

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.host.url(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("User-Agent", "jobmon")
	if l.basicPassword != "" {
		request.SetBasicAuth(l.host.user, l.basicPassword)
	}
	answer, err := l.client.RoundTrip(request)
	if err != nil {
		return nil, orCanceled(ctx, fmt.Errorf("%w: %s", errLost, transport.OneLine(err.Error())))
	}
	defer answer.Body.Close()
	body, err = io.ReadAll(io.LimitReader(answer.Body, replyLimit+1))
	if err != nil {
		return nil, orCanceled(ctx, fmt.Errorf("%w inside a reply: %w", errLost, err))
	}
	if len(body) > replyLimit {
		return nil, fmt.Errorf("the reply is larger than %d MiB", replyLimit>>20)
	}
	return &response{answer.StatusCode, answer.Header, body}, nil
}

func (l *link) cancelWhenSilent(ctx context.Context, cancel context.CancelCauseFunc, patience time.Duration) {
	for left := silenceLimit; left > 0; left = min(patience-l.heard.age(), silenceLimit-l.host.heard.age()) {
		if !pause.For(ctx, left) {
			return
		}
	}
	cancel(errSilent)
}

// watchedSocket records when bytes arrive. It sits below TLS, which yields
// only whole records.
type watchedSocket struct {
	net.Conn
	link *link
}

func (s watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.link.heard.touch()
		s.link.host.heard.touch()
	}
	return n, err
}

// A stamp is a moment on the monotonic clock. It is safe for concurrent use.
type stamp struct{ sinceOrigin atomic.Int64 }

var origin = time.Now()

func (s *stamp) touch()             { s.sinceOrigin.Store(int64(time.Since(origin))) }
func (s *stamp) age() time.Duration { return time.Since(origin) - time.Duration(s.sinceOrigin.Load()) }
