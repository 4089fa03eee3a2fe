// Package monitortest has local servers that stand in for GitHub, a model and a webhook.
package monitortest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"jobmon/controller/monitor/notify"
)

// A Request is one that a server received whole.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        string
}

// A Recorder is a server on loopback that remembers its requests.
type Recorder struct {
	URL string

	mu        sync.Mutex
	requests  []Request
	intercept func(http.ResponseWriter, *http.Request) bool
}

// NewRecorder serves until the test ends.
func NewRecorder(t testing.TB, handler http.HandlerFunc) *Recorder {
	r := &Recorder{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		r.mu.Lock()
		r.requests = append(r.requests, Request{request.Method, request.URL.String(), request.Header, string(body)})
		intercept := r.intercept
		r.mu.Unlock()
		if intercept == nil || !intercept(w, request) {
			handler(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Requests returns those so far.
func (r *Recorder) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Intercept lets a function see each request first, and say whether it has answered. Nil ends that.
func (r *Recorder) Intercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// Refuse answers every request with an error in GitHub's form, and headers given as name, value.
func (r *Recorder) Refuse(status int, message string, headers ...string) {
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		reply(w, status, map[string]string{"message": message})
		return true
	})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have been killed
}

// A Webhook takes what a Slack-style receiver takes: JSON with a text.
type Webhook struct {
	*Recorder
	accepted []notify.Message
}

// NewWebhook serves until the test ends.
func NewWebhook(t testing.TB) *Webhook {
	hook := &Webhook{}
	hook.Recorder = NewRecorder(t, func(w http.ResponseWriter, request *http.Request) {
		var message notify.Message
		if json.NewDecoder(request.Body).Decode(&message) != nil || message.Text == "" || request.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "invalid_payload", http.StatusBadRequest)
			return
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.accepted = append(hook.accepted, message)
	})
	return hook
}

// Messages returns the accepted messages, repeats included.
func (h *Webhook) Messages() []notify.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.accepted)
}

// Events returns the event of each accepted message of a monitor.
func (h *Webhook) Events(monitor string) (events []string) {
	for _, message := range h.Messages() {
		if message.Monitor == monitor {
			events = append(events, message.Event)
		}
	}
	return events
}

// NewModel answers each chat completion at /v1 with the same content.
func NewModel(t testing.TB, content string) *Recorder {
	return NewRecorder(t, func(w http.ResponseWriter, request *http.Request) {
		var asked struct {
			Model    string
			Messages []struct{ Role, Content string }
		}
		if request.URL.Path != "/v1/chat/completions" || json.NewDecoder(request.Body).Decode(&asked) != nil || asked.Model == "" || len(asked.Messages) == 0 {
			reply(w, http.StatusBadRequest, map[string]any{"error": map[string]string{"type": "invalid_request_error"}})
			return
		}
		reply(w, http.StatusOK, map[string]any{"object": "chat.completion", "model": asked.Model, "choices": []any{map[string]any{
			"index": 0, "finish_reason": "stop", "message": map[string]any{"role": "assistant", "content": content, "refusal": nil},
		}}})
	})
}
