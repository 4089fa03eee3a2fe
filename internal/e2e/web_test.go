package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"jobmon/internal/lab"
)

// A webServer is a user's "jobmon ui".
type webServer struct {
	t       *testing.T
	user    *User
	args    []string
	process *Process
	client  *http.Client
	// url is what it printed; origin and token are parts of that.
	url, origin, token string
}

func startUI(t *testing.T, user *User, flags ...string) *webServer {
	t.Helper()
	address := fmt.Sprint("127.0.0.1:", lab.ReservePort(t))
	s := &webServer{t: t, user: user, args: append([]string{"ui", "--no-open", "--listen", address}, flags...), client: &http.Client{Transport: &http.Transport{}}}
	s.start()
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

func (s *webServer) start(flags ...string) {
	s.t.Helper()
	s.process = s.user.Start(append(s.args, flags...)...)
	s.process.Await("the address", func() bool { return strings.Contains(s.process.Stdout(), "\n") })
	s.url, _, _ = strings.Cut(s.process.Stdout(), "\n")
	address, err := url.Parse(s.url)
	check(s.t, err)
	s.origin, s.token = address.Scheme+"://"+address.Host, address.Query().Get("token")
}

func (s *webServer) stop(signal os.Signal) *Result {
	s.process.Signal(signal)
	s.client.CloseIdleConnections()
	return s.process.Wait()
}

// open sends a request with the token, and with pairs of a header's name and value, which come first.
func (s *webServer) open(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.origin+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := s.client.Do(request)
	check(s.t, err)
	return response
}

// want is open for a whole reply that must have a status.
func (s *webServer) want(status int, method, path, body string, headers ...string) (http.Header, string) {
	s.t.Helper()
	response := s.open(method, path, body, headers...)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if check(s.t, err); response.StatusCode != status {
		s.t.Fatalf("%s %s %v: want status %d, got %s: %.500s", method, path, headers, status, response.Status, reply)
	}
	return response.Header, string(reply)
}

type sentEvent struct {
	id, name string
	data     json.RawMessage
}

// events yields a stream's events. Leaving the loop cuts the connection.
func (s *webServer) events(path, lastID string) iter.Seq[sentEvent] {
	return func(yield func(sentEvent) bool) {
		response := s.open(http.MethodGet, path, "", "Last-Event-ID", lastID)
		defer response.Body.Close()
		if kind := response.Header.Get("Content-Type"); kind != "text/event-stream" {
			s.t.Fatalf("%s: got %s, %s", path, response.Status, kind)
		}
		var event sentEvent
		for reader := bufio.NewReader(response.Body); ; {
			line, err := reader.ReadBytes('\n')
			if err != nil {
				return
			}
			switch name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(name) {
			case "id":
				event.id = string(value)
			case "event":
				event.name = string(value)
			case "data":
				event.data = value
			case "":
				if event.name != "" && !yield(event) {
					return
				}
				event = sentEvent{}
			}
		}
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // tests give only what encodes
	return string(text)
}

// writeWebPlan writes a plan that builds, asks for a colour, waits for an
// approval, and then holds a job until a file exists.
func writeWebPlan(user *User, target *Target, hold string) {
	user.WriteFile("lab.yaml", fmt.Sprintf(`name: web-lab
inputs:
  hosts: {type: hosts, required: true}
  workers: {type: number, default: 4}
  channel: {type: enum, options: [stable, beta], default: stable}
  verbose: {type: boolean}
  token: {type: secret}
limits: {budgets: {tokens: 100}}
steps:
  - id: build
    each: ${{ inputs.hosts }}
    host: ${{ item }}
    command: %s
  - id: colour
    needs: [build]
    ask: {question: "How many <b>colours</b>?", type: number}
  - id: sign-off
    needs: [colour]
    approve: Ship ${{ steps.colour.answer }} colours?
  - id: hold
    needs: [sign-off]
    host: local
    command: %s
`, asJSON(target.Job("print", "::jobmon output build=${{ inputs.channel }}-${{ inputs.workers }}", "print", "::jobmon count tokens 30")),
		asJSON(target.Job("print", "::jobmon phase holding", "await", hold))))
}
