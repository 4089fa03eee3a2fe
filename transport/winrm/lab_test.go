package winrm

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/wsman"
	"jobmon/transport"
	"jobmon/transport/transporttest"
)

const (
	puppet = `C:\puppet.exe`
	cat    = puppet + " echo 0"
	// bulk lets a Send grow to a full envelope, and fills two in each direction.
	// More only costs time: the lab seals slowly.
	bulk = 5*firstSend + 2*maxSend
)

// One host serves all tests. Those that read its counters or change its
// settings do not call t.Parallel.
var (
	sharedHost    = windows.Shared()
	installPuppet sync.Once
)

type labHost struct {
	*windows.Host
	before wsman.Stats
}

func newLabHost(t testing.TB) labHost {
	t.Helper()
	h := sharedHost(t)
	installPuppet.Do(func() {
		program, err := os.ReadFile(transporttest.BuildPuppet(t, "windows"))
		if err := cmp.Or(err, os.WriteFile(h.Path(puppet), program, 0o700)); err != nil {
			t.Fatal(err)
		}
	})
	return labHost{h, h.Stats()}
}

// strictLabHost changes WinRM's settings for one test, and checks afterwards
// that no shell is left and nothing came in clear text.
func strictLabHost(t *testing.T, changes ...func(*wsman.Settings)) labHost {
	t.Helper()
	h := newLabHost(t)
	if h.before.OpenShells > 0 {
		// Tests that break links leave shells to expire.
		if err := h.RestartWinRM(); err != nil {
			t.Fatal(err)
		}
	}
	for _, change := range changes {
		h.Configure(func(s *windows.Settings) { change(&s.WinRM) })
	}
	t.Cleanup(func() {
		h.Configure(func(s *windows.Settings) { s.WinRM = wsman.Defaults() })
		eventually(t, "every shell is deleted", func() bool { return h.Stats().OpenShells == 0 })
		if stats := h.Stats(); stats.ClearText != 0 {
			t.Errorf("the host saw clear text: %+v", stats)
		}
	})
	return h
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func (h labHost) options() Options { return Options{Password: fixed(h.Password)} }

func (h labHost) at(port int) string { return fmt.Sprintf("winrm://%s@127.0.0.1:%d", h.User, port) }

func (h labHost) http() string { return h.at(h.HTTPPort) }

func (h labHost) https() string { return fmt.Sprintf("winrms://%s@127.0.0.1:%d", h.User, h.HTTPSPort) }

func (h labHost) endpoint(t testing.TB) transport.Endpoint { return mustNew(t, h.http(), h.options()) }

func (h labHost) proxied(t *testing.T) (transport.Endpoint, *lab.Proxy) {
	proxy := lab.NewProxy(t, fmt.Sprintf("127.0.0.1:%d", h.HTTPPort))
	return mustNew(t, h.at(proxy.Port), h.options()), proxy
}

func (h labHost) failedLogins() int { return h.Stats().FailedLogins - h.before.FailedLogins }

// copyThrough sends random bytes through cat, and wants them back.
func copyThrough(t *testing.T, c transport.Conn, size int) {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.Read(data)
	stdout, exit, err := transport.Run(t.Context(), c, cat, data)
	if err != nil || exit.Code != 0 || stdout != string(data) {
		t.Fatalf("got %d of %d bytes, %+v, %v", len(stdout), size, exit, err)
	}
}

// ping makes one round trip through a running cat.
func ping(t testing.TB, p transport.Process, text string) {
	t.Helper()
	if _, err := io.WriteString(p, text); err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if _, err := io.CopyN(&got, p, int64(len(text))); err != nil || got.String() != text {
		t.Fatalf("got %q, %v; want %q", got.String(), err, text)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	host, proxy := newLabHost(t).proxied(t)
	transporttest.Run(t, transporttest.Subject{
		Endpoint: host, Puppet: puppet, Windows: true, Bulk: bulk,
		// A cut alone is survived if no request was in flight.
		Cut:     func() func() { proxy.Refuse(); proxy.Cut(); return proxy.Recover },
		Silence: func() func() { proxy.Silence(); return proxy.Recover },
	})
}

func TestConformanceOverHTTPS(t *testing.T) {
	h := strictLabHost(t)
	host := mustNew(t, h.https()+"?ca="+h.CAFile, h.options())
	transporttest.Run(t, transporttest.Subject{Endpoint: host, Puppet: puppet, Windows: true, Bulk: bulk})
}

// BenchmarkOneRequest is what a status call costs in this package.
func BenchmarkOneRequest(b *testing.B) {
	h := newLabHost(b)
	for b.Loop() {
		c := mustConnect(b, h.endpoint(b))
		ping(b, mustStart(b, c, cat), "status")
		_ = c.Close()
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	p := mustStart(b, mustConnect(b, newLabHost(b).endpoint(b)), cat)
	for b.Loop() {
		ping(b, p, "status")
	}
}

func BenchmarkUpload(b *testing.B) {
	c, data := mustConnect(b, newLabHost(b).endpoint(b)), make([]byte, 3<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, exit, err := transport.Run(b.Context(), c, cat+" >nul", data); err != nil || exit.Code != 0 {
			b.Fatal(exit, err)
		}
	}
}
