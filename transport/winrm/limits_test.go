package winrm

import (
	"io"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/wsman"
	"jobmon/transport"
)

func TestOneRequestWastesNothing(t *testing.T) {
	h := strictLabHost(t)
	host, proxy := h.proxied(t)
	c := mustConnect(t, host)
	ping(t, mustStart(t, c, cat), "status")
	_ = c.Close()
	// Create, Command, Send, Receive and Delete; perhaps the next Receive too.
	stats := h.Stats()
	if requests, shells := stats.Requests-h.before.Requests, stats.Shells-h.before.Shells; requests > 6 || shells != 1 {
		t.Errorf("%d requests and %d shells", requests, shells)
	}
	if n := proxy.Stats().Connections; n != 2 {
		t.Errorf("%d connections", n)
	}
}

func TestSendsFitTheEnvelope(t *testing.T) {
	h := strictLabHost(t, func(s *wsman.Settings) { s.MaxEnvelopeSizeKB = 150 })
	host, proxy := h.proxied(t)
	copyThrough(t, mustConnect(t, host), bulk)
	// A refused request costs its connection.
	if n := proxy.Stats().Connections; n != 2 {
		t.Errorf("%d connections; the last refusal was %s", n, h.Stats().LastRejection)
	}
}

func TestSendsShrinkToALoweredEnvelope(t *testing.T) {
	h := strictLabHost(t, func(s *wsman.Settings) { s.MaxEnvelopeSizeKB = 32 })
	copyThrough(t, mustConnect(t, h.endpoint(t)), 100_000)
	if got := h.Stats().LastRejection; !strings.HasPrefix(got, "413") {
		t.Errorf("the last refusal was %q", got)
	}
}

func TestCommandsOutnumberTheQuotas(t *testing.T) {
	h := strictLabHost(t, func(s *wsman.Settings) { s.MaxShellsPerUser, s.MaxConcurrentOperationsPerUser = 1, 2 })
	c := mustConnect(t, h.endpoint(t))
	for range 5 {
		copyThrough(t, c, 10)
	}
}

func TestFullQuotasAreReported(t *testing.T) {
	h := strictLabHost(t, func(s *wsman.Settings) { s.MaxShellsPerUser, s.MaxConcurrentOperationsPerUser = 2, 1 })
	running := mustStart(t, mustConnect(t, h.endpoint(t)), cat)
	second := mustConnect(t, h.endpoint(t))
	_, err := h.endpoint(t).Connect(t.Context())
	wantError(t, err, transport.Unreachable, "MaxShellsPerUser")
	_, err = second.Start(t.Context(), cat)
	wantError(t, err, transport.Unreachable, "MaxConcurrentOperationsPerUser")
	ping(t, running, "undisturbed")
}

func TestPollsOutlastTheOperationTimeout(t *testing.T) {
	h := strictLabHost(t)
	p := mustStart(t, mustConnect(t, h.endpoint(t)), cat)
	h.Configure(func(s *windows.Settings) { s.WinRM.MaxTimeout = 20 * time.Millisecond })
	eventually(t, "several polls have timed out", func() bool { return h.Stats().Requests > h.before.Requests+6 })
	h.Configure(func(s *windows.Settings) { s.WinRM = wsman.Defaults() })
	ping(t, p, "still there")
}

func TestVanishedShell(t *testing.T) {
	h := strictLabHost(t)
	running, waiting := mustStart(t, mustConnect(t, h.endpoint(t)), cat), mustConnect(t, h.endpoint(t))
	// Output that nobody reads holds the poll back, so the restart cuts no request.
	if _, err := io.WriteString(running, "ab"); err != nil {
		t.Fatal(err)
	}
	if _, err := running.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if err := h.RestartWinRM(); err != nil {
		t.Fatal(err)
	}
	// A whole login later, the client has seen its old connections close.
	mustConnect(t, h.endpoint(t))

	rest, err := io.ReadAll(running)
	if wantError(t, err, transport.Unreachable, "the shell is gone"); string(rest) != "b" {
		t.Errorf("the output ended with %q", rest)
	}
	_, err = running.Wait()
	wantError(t, err, transport.Unreachable, "the shell is gone")
	// A shell that had run nothing is replaced.
	copyThrough(t, waiting, 10)
}
