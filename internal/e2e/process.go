package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/controller"
)

// A Process is a jobmon in the background.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	began          time.Time
	// took is set when done is closed.
	took time.Duration
	done chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// StartCommand is Start for a prepared Command. It collects the output streams that are not set.
func (u *User) StartCommand(cmd *exec.Cmd) *Process {
	u.t.Helper()
	p := &Process{t: u.t, cmd: cmd, began: time.Now(), done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	check(u.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the exit code is in ProcessState
		p.took = time.Since(p.began)
		close(p.done)
	}()
	u.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

// Stdout is the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Ended reports whether jobmon has exited, and nothing holds its output open.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to jobmon alone.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.soFar().Fatalf("send %v: %v", signal, err)
	}
}

// Await waits for a condition, and fails if jobmon ends without it.
func (p *Process) Await(what string, ok func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if ended := p.Ended(); ok() {
			return
		} else if ended || time.Now().After(deadline) {
			p.soFar().Fatalf("waited in vain for %s", what)
		}
	}
}

// AwaitOutput waits for text on either stream.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("%q", text), func() bool { return strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text) })
}

// Wait waits for jobmon's end. A crash fails the test.
func (p *Process) Wait() *Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.soFar().Fatalf("no end after %v", patience)
	}
	result := p.soFar()
	if crash.MatchString(result.Stderr) {
		result.Fatalf("jobmon crashed")
	}
	return result
}

var crash = regexp.MustCompile(`(?m)^goroutine \d+ .*\[.*\]:$`)

func (p *Process) soFar() *Result {
	r := &Result{t: p.t, args: p.cmd.Args[1:], Code: -1, Took: time.Since(p.began)}
	if p.Ended() {
		r.State, r.Code, r.Took = p.cmd.ProcessState, p.cmd.ProcessState.ExitCode(), p.took
	}
	r.Stdout, r.Stderr = p.Stdout(), p.Stderr()
	return r
}

// A Result is how jobmon ended. Its checks stop the test, show all that jobmon said, and can be chained.
type Result struct {
	Code           int // -1 if a signal ended it
	Stdout, Stderr string
	Took           time.Duration
	State          *os.ProcessState

	t    testing.TB
	args []string
}

// Fatalf stops the test, and shows the command and its output.
func (r *Result) Fatalf(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\njobmon %s\nexit %d after %v\nstdout:\n%s\nstderr:\n%s", fmt.Sprintf(format, args...),
		shorten(fmt.Sprintf("%q", r.args)), r.Code, r.Took.Round(time.Millisecond), shorten(r.Stdout), shorten(r.Stderr))
}

func shorten(text string) string {
	if half := 2000; len(text) > 2*half {
		text = fmt.Sprintf("%s\n[%d bytes]\n%s", text[:half], len(text)-2*half, text[len(text)-half:])
	}
	return strings.ToValidUTF8(strings.TrimSuffix(text, "\n"), "?")
}

// Exit checks the exit code.
func (r *Result) Exit(code int) *Result {
	r.t.Helper()
	if r.Code != code {
		r.Fatalf("want exit %d", code)
	}
	return r
}

// OK is Exit(0).
func (r *Result) OK() *Result {
	r.t.Helper()
	return r.Exit(0)
}

// Says checks that each pattern matches one of the two streams. In a pattern, ^ and $ match at each line.
func (r *Result) Says(patterns ...string) *Result {
	r.t.Helper()
	for _, pattern := range patterns {
		if re := regexp.MustCompile("(?m)" + pattern); !re.MatchString(r.Stdout) && !re.MatchString(r.Stderr) {
			r.Fatalf("want output that matches %q", pattern)
		}
	}
	return r
}

// Omits checks that neither stream holds any of the texts.
func (r *Result) Omits(texts ...string) *Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text) {
			r.Fatalf("want no %q in the output", text)
		}
	}
	return r
}

// Refused checks for exit 2, nothing on stdout, and an error that matches the patterns.
func (r *Result) Refused(patterns ...string) *Result {
	r.t.Helper()
	if r.Exit(2); r.Stdout != "" {
		r.Fatalf("want nothing on stdout")
	}
	return r.Says("^jobmon: ").Says(patterns...)
}

// ID is the first line of standard output, which must be one word.
func (r *Result) ID() string {
	r.t.Helper()
	id, _, _ := strings.Cut(r.Stdout, "\n")
	if !oneWord.MatchString(id) {
		r.Fatalf("want an id alone on the first line")
	}
	return id
}

var oneWord = regexp.MustCompile(`^[\w.-]+$`)

// JSON decodes standard output, which must be one value and nothing else.
func (r *Result) JSON(value any) *Result {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), value); err != nil {
		r.Fatalf("want JSON: %v", err)
	}
	return r
}

// Status decodes the status that --json printed, or reads the verdict and reason of a plain report.
func (r *Result) Status() (status controller.Status) {
	r.t.Helper()
	if strings.HasPrefix(r.Stdout, "{") {
		r.JSON(&status)
	} else if match := plainReport.FindStringSubmatch(r.Stdout); match != nil {
		status.Status, status.Reason = controller.Verdict(match[1]), controller.Text(match[2])
	}
	if status.Status == "" {
		r.Fatalf("want a status")
	}
	return status
}

var plainReport = regexp.MustCompile(`(?m)^\[.*\| status=(\w+) \|.*\n(?:reason: ([\w-]+))?`)

var verdictCodes = map[controller.Verdict]int{"DONE": 0, "FAILED": 1, "WORKING": 3, "STALLED": 4, "UNKNOWN": 5}

// Want checks a report's verdict with its reason, as in "DONE" or "FAILED lost", and the exit code that goes with it.
func (r *Result) Want(verdict string) *Result {
	r.t.Helper()
	status := r.Status()
	if !isVerdict(status, verdict) {
		r.Fatalf("want %s", verdict)
	}
	return r.Exit(verdictCodes[status.Status])
}
