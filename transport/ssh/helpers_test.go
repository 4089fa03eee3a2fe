package ssh

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tempFile(t testing.TB, content string) string {
	return write(t, filepath.Join(t.TempDir(), "file"), content)
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// utf16 is the text as Windows PowerShell's ">" saves it.
func utf16(text string) string {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

func keygen(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command("ssh-keygen", append([]string{"-q"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen %v: %v\n%s", args, err, out)
	}
}

// newKey returns the path of a new private key, by default ed25519 with no passphrase.
func newKey(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	keygen(t, append([]string{"-f", path, "-t", "ed25519", "-N", "", "-C", "", "-a", "1"}, args...)...)
	return path
}

func public(key string) string { return strings.TrimSpace(read(key + ".pub")) }

// config writes a client config whose lines win over the lab's own.
func config(t testing.TB, access lab.Access, lines ...string) string {
	return tempFile(t, strings.Join(lines, "\n")+"\n"+access.Stanza("lab"))
}

// keyless is the access without the key that the server accepts.
func keyless(access lab.Access) lab.Access {
	access.KeyFile = "none"
	return access
}

func open(options Options) *endpoint {
	return must(New("lab", options)).(*renewing).current.Load()
}

func openWith(t testing.TB, access lab.Access, lines ...string) *endpoint {
	return open(Options{ConfigFile: config(t, access, lines...)})
}

// impatient makes an endpoint give a silent link up after 3 s.
func impatient(e *endpoint) *endpoint {
	e.timing.tick = 250 * time.Millisecond
	return e
}

func connect(t testing.TB, e transport.Endpoint) transport.Conn {
	t.Helper()
	conn, err := e.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func expectOutput(t testing.TB, conn transport.Conn, command, want string) {
	t.Helper()
	if got, exit, err := transport.Run(t.Context(), conn, command, nil); got != want || exit.Code != 0 || err != nil {
		t.Errorf("%s gave %q, %+v, %v; want %q", command, got, exit, err, want)
	}
}

func expectLogin(t testing.TB, e transport.Endpoint) {
	t.Helper()
	conn := connect(t, e)
	defer conn.Close()
	expectOutput(t, conn, "echo in", "in\n")
}

// expectFailure expects a login to fail, with the texts in its error or advice.
func expectFailure(t *testing.T, e transport.Endpoint, kind transport.Kind, texts ...string) transport.Error {
	t.Helper()
	conn, err := e.Connect(t.Context())
	if err == nil {
		conn.Close()
	}
	failed, ok := errors.AsType[*transport.Error](err)
	if !ok || failed.Kind != kind {
		t.Fatalf("got %v (%#v), want an error of kind %s", err, err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(failed.Error()+"\n"+failed.Advice, text) {
			t.Errorf("%q with advice %q lacks %q", failed, failed.Advice, text)
		}
	}
	return *failed
}

// A script is a user who gives its answers in turn.
type script struct {
	delay time.Duration

	mu        sync.Mutex
	answers   []string
	questions []string
}

func answering(answers ...string) *script { return &script{answers: answers} }

func (s *script) Ask(question string, _ bool) (string, error) {
	time.Sleep(s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.questions = append(s.questions, question); len(s.questions) > len(s.answers) {
		return "", errors.New("no more answers")
	}
	return s.answers[len(s.questions)-1], nil
}

func (s *script) expectAllAsked(t *testing.T) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.questions) != len(s.answers) {
		t.Errorf("asked %q, want %d questions", s.questions, len(s.answers))
	}
}

func password(text string) func() (string, error) {
	return func() (string, error) { return text, nil }
}

func openSSH(t testing.TB, lines ...string) *lab.SSHServer {
	return lab.OpenSSH(t, lab.SSHOptions{Config: lines})
}

// daemon runs a program until the test ends, and waits for its socket.
func daemon(t *testing.T, command func(socket string) *exec.Cmd) string {
	t.Helper()
	dir := must(os.MkdirTemp("", "ssh")) // t.TempDir is too long for a socket
	socket := filepath.Join(dir, "socket")
	cmd := command(socket)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		os.RemoveAll(dir)
	})
	lab.Eventually(t, "the socket of "+cmd.Path, func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return socket
}
