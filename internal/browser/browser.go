// Package browser drives headless Chromium for tests and benchmarks, by the
// DevTools protocol over a pipe. Chromium ends when the pipe closes.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"jobmon/internal/lab"
)

// patience is long because only a failing test spends it.
const patience = 60 * time.Second

// A Browser is a Chromium with a new profile. It is safe for concurrent use.
type Browser struct {
	commands *os.File

	mu      sync.Mutex
	lastID  int
	replies map[int]chan message
	// faults holds, by session, each uncaught exception and breach of a security policy.
	faults map[string][]string
}

type message struct {
	ID      int             `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

type args = map[string]any

// Start starts a browser that lasts until the test ends. It resolves no name
// but loopback's.
func Start(t testing.TB) *Browser {
	t.Helper()
	program := lab.Program(t, "chromium")
	profile, err := os.MkdirTemp("", "chromium")
	check(t, err)
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu", "--disable-quic",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
		"--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	input, commands, err := os.Pipe()
	check(t, err)
	replies, output, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles = []*os.File{input, output}
	check(t, cmd.Start())
	input.Close()
	output.Close()
	b := &Browser{commands: commands, replies: map[int]chan message{}, faults: map[string][]string{}}
	go b.read(replies)
	t.Cleanup(func() {
		commands.Close()
		stuck := time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		stuck.Stop()
		os.RemoveAll(profile)
	})
	return b
}

func (b *Browser) read(pipe *os.File) {
	defer pipe.Close()
	for reader := bufio.NewReader(pipe); ; {
		text, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(text[:len(text)-1], &m) != nil {
			return
		}
		var logged struct {
			Entry struct{ Source, Level string }
		}
		if m.Method == "Log.entryAdded" {
			_ = json.Unmarshal(m.Params, &logged) // an entry of another form is no fault
		}
		b.mu.Lock()
		if reply := b.replies[m.ID]; reply != nil {
			delete(b.replies, m.ID)
			reply <- m
		} else if m.Method == "Runtime.exceptionThrown" || logged.Entry.Level == "error" && logged.Entry.Source != "network" {
			b.faults[m.Session] = append(b.faults[m.Session], string(m.Params))
		}
		b.mu.Unlock()
	}
}

// call sends a command, and decodes its result unless that is nil.
func (b *Browser) call(session, method string, params args, result any) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	reply := make(chan message, 1)
	b.mu.Lock()
	b.lastID++
	b.replies[b.lastID] = reply
	text, err := json.Marshal(message{ID: b.lastID, Session: session, Method: method, Params: encoded})
	b.mu.Unlock()
	if err == nil {
		_, err = b.commands.Write(append(text, 0))
	}
	if err != nil {
		return err
	}
	select {
	case m := <-reply:
		if m.Error != nil {
			return fmt.Errorf("%s: %s", method, m.Error)
		} else if result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	case <-time.After(patience):
		return fmt.Errorf("%s: the browser did not answer", method)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
