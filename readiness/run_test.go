package readiness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"jobmon/transport"
	"jobmon/transport/local"
)

func expect(t *testing.T, target Target, text string, outcome Outcome, token string) Result {
	t.Helper()
	got := mustParse(t, text)[0].Run(t.Context(), target)
	if got.Outcome != outcome || got.Token != token || (got.Liveness == nil) != (outcome == Unreadable) {
		t.Errorf("%s: got %+v, want %s with token %q", text, got, outcome, token)
	}
	return got
}

func tlsServer(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	var strayed, dropped atomic.Bool
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	defer server.Close()
	routes.HandleFunc("/json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "\uFEFF", `{"job": {"done": 17, "steps": ["a", "b"], "a.b": false, "none": null}}`)
	})
	routes.HandleFunc("/text", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `<p>{"a": 1}`) })
	routes.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	routes.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})
	routes.HandleFunc("/flaky", func(http.ResponseWriter, *http.Request) {
		if !dropped.Swap(true) {
			panic(http.ErrAbortHandler)
		}
	})
	routes.HandleFunc("/broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	routes.HandleFunc("/stray", func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	routes.Handle("/near", http.RedirectHandler("/json", http.StatusFound))
	routes.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	routes.Handle("/far", http.RedirectHandler(strings.Replace(server.URL, "127.0.0.1", "localhost", 1)+"/stray", http.StatusFound))

	target := Target{Endpoint: local.New(), LoginName: LocalLogin}
	for _, c := range []struct {
		path    string
		outcome Outcome
		token   string
	}{
		{"/json", Pass, "200"}, {"/json#job.done", Pass, "17"}, {"/json#job.steps.1", Pass, "b"},
		{"/json#job.steps.#", Pass, "2"}, {`/json#job.a\.b`, Pass, "false"},
		{"/json#job.none", No, ""}, {"/json#absent", No, ""}, {"/text#a", No, ""},
		{"/busy", No, "503"}, {"/busy#a", No, ""}, {"/broken", No, ""}, {"/flaky", Pass, "200"},
		{"/endless", Pass, "200"}, {"/endless#a", Unreadable, ""},
		{"/near#job.done", Pass, "17"}, {"/loop", No, "302"}, {"/far", No, "302"},
	} {
		expect(t, target, server.URL+c.path, c.outcome, c.token)
	}
	if strayed.Load() {
		t.Error("a redirect to another name was followed")
	}
	if got := expect(t, target, tlsServer(t, routes).URL+"/json", No, ""); !strings.Contains(got.Summary, "certificate") {
		t.Errorf("an untrusted certificate: got %q", got.Summary)
	}
}

// A fakeEndpoint is port 22 of a host named web.
type fakeEndpoint struct {
	transport.Endpoint
	dial func(context.Context) (net.Conn, error)
}

func (fakeEndpoint) Address(context.Context) (string, int, error) { return "web", 22, nil }

func (f fakeEndpoint) Dial(ctx context.Context, _ string) (net.Conn, error) { return f.dial(ctx) }

func TestOnlyARejectionSaysNo(t *testing.T) {
	for err, want := range map[error]Outcome{
		fmt.Errorf("connect: %w", transport.ErrRefused):               No,
		errors.New("connect to web:80: No route to host"):             No,
		errors.New("jump host gate: connect: no route to host"):       Unreadable,
		errors.New("connect: network is unreachable"):                 Unreadable,
		&net.DNSError{Err: "no such host", IsNotFound: true}:          Unreadable,
		&transport.Error{Kind: transport.Auth, Err: io.ErrNoProgress}: Unreadable,
	} {
		target := Target{Endpoint: fakeEndpoint{dial: func(context.Context) (net.Conn, error) { return nil, err }}}
		expect(t, target, "tcp:80", want, "")
		expect(t, target, "http://web/", want, "")
	}
}

func TestAHungProbeIsUnreadableAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		target := Target{
			Endpoint: fakeEndpoint{dial: func(ctx context.Context) (net.Conn, error) { return nil, hang(ctx) }},
			Login:    hang, LoginName: KindSSH, Machine: fakeMachine{delay: time.Hour},
			Command: func(ctx context.Context, _ Probe) Result { return saidNo(hang(ctx).Error()) },
		}
		check := func(text string, limit time.Duration) {
			began := time.Now()
			if expect(t, target, text, Unreadable, ""); time.Since(began) != limit {
				t.Errorf("%s took %v", text, time.Since(began))
			}
		}
		for _, text := range []string{"tcp:80", "http://web/", "ssh", "vm", "guest-agent"} {
			check(text, probeTimeout)
		}
		check("cmd:x", commandTimeout)
		check("wsman", 0)
		target.Endpoint = fakeEndpoint{dial: func(context.Context) (net.Conn, error) {
			mute, _ := net.Pipe()
			return mute, nil
		}}
		check("http://web/", probeTimeout)
	})
}
