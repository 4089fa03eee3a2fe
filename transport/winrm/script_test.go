package winrm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/internal/pause"
	"jobmon/transport"
)

// A seen request is what a scripted host read.
type seen struct {
	Action  string `xml:"Header>Action"`
	Shell   string `xml:"Header>SelectorSet>Selector"`
	Command string `xml:"Body>CommandLine>Command"`
	Input   struct {
		CommandID string `xml:"CommandId,attr"`
		End       bool   `xml:"End,attr"`
		Data      string `xml:",chardata"`
	} `xml:"Body>Send>Stream"`
	Polled struct {
		CommandID string `xml:"CommandId,attr"`
	} `xml:"Body>Receive>DesiredStream"`
}

func (s seen) operation() string { return path.Base(s.Action) }

func (s seen) input() string {
	data, _ := base64.StdEncoding.DecodeString(s.Input.Data)
	return string(data)
}

// A step answers one request.
type step func(http.ResponseWriter, *http.Request, seen)

// A scriptedHost stages answers that the lab's service cannot be made to give.
// An operation with no step left succeeds, and a Receive then waits.
type scriptedHost struct {
	address string

	mu    sync.Mutex
	steps map[string][]step
	seen  map[string][]seen
}

func newScriptedHost(t *testing.T, steps map[string][]step) *scriptedHost {
	h := &scriptedHost{steps: steps, seen: map[string][]seen{}}
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	h.address = fmt.Sprintf("winrms://admin@%s?fingerprint=%x",
		server.Listener.Addr(), sha256.Sum256(server.Certificate().Raw))
	return h
}

func (h *scriptedHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 {
		acceptNTLM(w, r, strongFlags)
		return
	}
	var request seen
	if body, err := io.ReadAll(r.Body); err != nil || xml.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if request.Action == "" {
		request.Action = "Identify"
	}
	operation, next := request.operation(), step(succeed)
	h.mu.Lock()
	h.seen[operation] = append(h.seen[operation], request)
	if queue := h.steps[operation]; len(queue) > 0 {
		next, h.steps[operation] = queue[0], queue[1:]
	}
	h.mu.Unlock()
	next(w, r, request)
}

func (h *scriptedHost) requests(operation string) []seen {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.seen[operation]
}

func (h *scriptedHost) expect(t *testing.T, counts map[string]int) {
	t.Helper()
	for operation, want := range counts {
		if got := len(h.requests(operation)); got != want {
			t.Errorf("the host got %d %s requests, want %d", got, operation, want)
		}
	}
}

func succeed(w http.ResponseWriter, r *http.Request, request seen) {
	if request.operation() == "Receive" {
		<-r.Context().Done()
		return
	}
	succeedWith(map[string]string{
		"Create": `<ResourceCreated><ReferenceParameters><SelectorSet><Selector Name="ShellId">S-1</Selector>` +
			`</SelectorSet></ReferenceParameters></ResourceCreated>`,
		"Command": `<CommandResponse><CommandId>C-1</CommandId></CommandResponse>`,
	}[request.operation()])(w, r, request)
}

func envelope(action, body string) string {
	return "<Envelope><Header><Action>" + action + "</Action></Header><Body>" + body + "</Body></Envelope>"
}

func succeedWith(body string) step {
	return func(w http.ResponseWriter, r *http.Request, request seen) {
		answerWith(http.StatusOK, envelope(request.Action+"Response", body))(w, r, request)
	}
}

func answerWith(status int, body string) step {
	return func(w http.ResponseWriter, _ *http.Request, _ seen) {
		w.Header().Set("Content-Type", soapContentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func faultWith(code uint32) step {
	return answerWith(http.StatusInternalServerError, envelope("fault", fmt.Sprintf(
		`<Fault><Reason><Text>Échec&#10;&#155;2J</Text></Reason><Detail><WSManFault Code="%d"/></Detail></Fault>`, code)))
}

func exitWith(code string) step {
	return succeedWith(`<ReceiveResponse><CommandState State="x/CommandState/Done"><ExitCode>` + code +
		`</ExitCode></CommandState></ReceiveResponse>`)
}

func hangUp(http.ResponseWriter, *http.Request, seen) { panic(http.ErrAbortHandler) }

// after holds a step back until the gate opens.
func after(gate <-chan struct{}, next step) step {
	return func(w http.ResponseWriter, r *http.Request, request seen) {
		select {
		case <-gate:
			next(w, r, request)
		case <-r.Context().Done():
		}
	}
}

func delayed(delay time.Duration, next step) step {
	return func(w http.ResponseWriter, r *http.Request, request seen) {
		if pause.For(r.Context(), delay) {
			next(w, r, request)
		}
	}
}

// opening opens the gate as its request arrives.
func opening(gate chan<- struct{}, next step) step {
	return func(w http.ResponseWriter, r *http.Request, request seen) {
		close(gate)
		next(w, r, request)
	}
}

func fixed(password string) func() (string, error) {
	return func() (string, error) { return password, nil }
}

func mustNew(t testing.TB, address string, options Options) transport.Endpoint {
	t.Helper()
	host, err := New(address, options)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func mustConnect(t testing.TB, host transport.Endpoint) transport.Conn {
	t.Helper()
	c, err := host.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func mustStart(t testing.TB, c transport.Conn, command string) transport.Process {
	t.Helper()
	p, err := c.Start(t.Context(), command)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (h *scriptedHost) endpoint(t *testing.T) transport.Endpoint {
	return mustNew(t, h.address, Options{Password: fixed("secret")})
}

func (h *scriptedHost) start(t *testing.T) transport.Process {
	t.Helper()
	return mustStart(t, mustConnect(t, h.endpoint(t)), "run")
}

// wantError checks the kind, and that the message or its hint has the text.
func wantError(t *testing.T, err error, kind transport.Kind, text string) transport.Error {
	t.Helper()
	failure, ok := errors.AsType[*transport.Error](err)
	if !ok {
		t.Fatalf("got %v, want a transport error", err)
	}
	if failure.Kind != kind || !strings.Contains(failure.Error()+"\n"+failure.Hint(), text) {
		t.Fatalf("got %s error %q with hint %q, want %s with %q", failure.Kind, failure, failure.Hint(), kind, text)
	}
	return *failure
}
