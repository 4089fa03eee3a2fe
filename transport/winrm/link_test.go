package winrm

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"jobmon/internal/lab"
	"jobmon/internal/pause"
	"jobmon/transport"
)

func TestCutLinkFailsTheProcessAndDeletesItsShell(t *testing.T) {
	h := strictLabHost(t)
	host, proxy := h.proxied(t)
	p := mustStart(t, mustConnect(t, host), cat)
	ping(t, p, "before")
	eventually(t, "the next poll is under way", func() bool { return h.Stats().Requests >= h.before.Requests+5 })
	proxy.Cut()
	_, err := p.Wait()
	wantError(t, err, transport.Unreachable, "the connection was lost")
	eventually(t, "the shell is deleted", func() bool { return h.Stats().OpenShells == 0 })
}

func TestNextConnectDeletesAnAbandonedShell(t *testing.T) {
	h := strictLabHost(t)
	host, proxy := h.proxied(t)
	c := mustConnect(t, host)
	ping(t, mustStart(t, c, cat), "before")
	proxy.Refuse()
	proxy.Cut()
	_ = c.Close()
	_, err := host.Connect(t.Context())
	if wantError(t, err, transport.Unreachable, "Enable-PSRemoting").PortOpen || !errors.Is(err, transport.ErrRefused) {
		t.Errorf("got %#v", err)
	}
	if n := h.Stats().OpenShells; n != 1 {
		t.Fatalf("%d shells are open, so none was abandoned", n)
	}
	proxy.Recover()
	_ = mustConnect(t, host).Close()
	eventually(t, "both shells are deleted", func() bool { return h.Stats().OpenShells == 0 })
}

func TestIdleConnectionsMayBeClosed(t *testing.T) {
	h := strictLabHost(t)
	host, proxy := h.proxied(t)
	c := mustConnect(t, host)
	links := c.(*conn).pool
	idle := func() (usable int) {
		links.mu.Lock()
		defer links.mu.Unlock()
		for _, l := range links.idle {
			if l.usable() {
				usable++
			}
		}
		return usable
	}
	eventually(t, "both connections are idle", func() bool { return idle() == 2 })
	proxy.Cut()
	eventually(t, "the closes have arrived", func() bool { return idle() == 0 })
	copyThrough(t, c, 10)
	if stats := h.Stats(); stats.Commands != h.before.Commands+1 || stats.Shells != h.before.Shells+1 {
		t.Errorf("from %+v to %+v", h.before, stats)
	}
}

func TestCutAnywhereNeverLosesOrRepeats(t *testing.T) {
	h := newLabHost(t)
	data := strings.Repeat("0123456789", 100)
	for _, direction := range []lab.Direction{lab.ToServer, lab.ToClient} {
		for limit := int64(100); limit < 7000; limit += 700 {
			host, proxy := h.proxied(t)
			proxy.CutNextAfter(limit, direction)
			commands := h.Stats().Commands
			stdout := ""
			c, err := host.Connect(t.Context())
			if err == nil {
				stdout, _, err = transport.Run(t.Context(), c, cat, []byte(data))
				_ = c.Close()
			}
			if err != nil {
				wantError(t, err, transport.Unreachable, "")
			}
			if !strings.HasPrefix(data, stdout) || err == nil && stdout != data || h.Stats().Commands > commands+1 {
				t.Errorf("cut after %d bytes: %d of %d bytes, %d commands, %v", limit, len(stdout), len(data), h.Stats().Commands-commands, err)
			}
		}
	}
}

// These only wait, each for longer than silenceLimit, so all run at once
// whatever the number of cores.
func TestSilence(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"a silent link fails blocked calls": silentLinkFailsBlockedCalls,
		"a slow upload is not silence":      slowUpload,
		"a slow reply is not silence":       slowReply,
		"a slow reader is not silence":      slowReader,
	} {
		cases.Go(func() { t.Run(name, test) })
	}
	cases.Wait()
}

func silentLinkFailsBlockedCalls(t *testing.T) {
	host, proxy := newLabHost(t).proxied(t)
	c := mustConnect(t, host)
	p := mustStart(t, c, cat)
	ping(t, p, "before")
	proxy.Silence()

	failures := make([]error, 4)
	var calls sync.WaitGroup
	calls.Go(func() { _, failures[0] = p.Read(make([]byte, 1)) })
	calls.Go(func() { _, failures[1] = p.Write([]byte("lost")) })
	calls.Go(func() { _, failures[2] = c.Start(t.Context(), cat) })
	calls.Go(func() { _, failures[3] = host.Connect(t.Context()) })
	calls.Wait()
	proxy.Recover()
	for _, err := range failures {
		wantError(t, err, transport.Unreachable, "no answer for 12s")
	}
}

// Output that nobody reads holds the polls back, so they cannot vouch for the link.
func slowUpload(t *testing.T) {
	host, proxy := newLabHost(t).proxied(t)
	p := mustStart(t, mustConnect(t, host), "echo unread& "+cat+" >nul")
	proxy.SetBandwidth(8 << 10)
	if _, err := p.Write(make([]byte, 80_000)); err != nil {
		t.Fatal(err)
	}
	proxy.SetBandwidth(0)
}

func slowReply(t *testing.T) {
	trickle := func(w http.ResponseWriter, r *http.Request, request seen) {
		for range silenceLimit/time.Second + 1 {
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
			pause.For(r.Context(), time.Second)
		}
		exitWith("3")(w, r, request)
	}
	exit, err := newScriptedHost(t, map[string][]step{"Receive": {trickle}}).start(t).Wait()
	if exit.Code != 3 || err != nil {
		t.Errorf("got %+v, %v", exit, err)
	}
}

// A Send waits past silenceLimit while the polls are answered.
func slowReader(t *testing.T) {
	var polls []step
	for range 20 {
		polls = append(polls, delayed(time.Second, faultWith(faultTimedOut)))
	}
	p := newScriptedHost(t, map[string][]step{"Receive": polls, "Send": {delayed(silenceLimit+time.Second, succeed)}}).start(t)
	if _, err := p.Write([]byte("input")); err != nil {
		t.Error(err)
	}
}

// tap records both directions of the connections that pass through it.
func tap(t *testing.T, target string) (port int, recorded *transport.Tail) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	recorded = &transport.Tail{Limit: 1 << 20}
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, recorded))
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", target); err == nil {
				go forward(server, client)
				go forward(client, server)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, recorded
}

func TestNothingCrossesInClearText(t *testing.T) {
	h := strictLabHost(t)
	h.useKerberos(t)
	for _, auth := range []string{"ntlm", "kerberos"} {
		_, proxy := h.proxied(t)
		port, recorded := tap(t, proxy.Addr())
		c := mustConnect(t, mustNew(t, h.at(port)+"?auth="+auth, h.options()))
		ping(t, mustStart(t, c, cat), "private input")
		_ = c.Close()

		wire := []byte(recorded.String())
		if !bytes.Contains(wire, []byte(sealBoundary)) {
			t.Fatal("the tap saw no sealed message")
		}
		for _, secret := range []string{h.Password, cat, "private input", "Envelope"} {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(secret)
			for _, form := range []string{secret, wide, base64.StdEncoding.EncodeToString([]byte(secret))} {
				if bytes.Contains(wire, []byte(form)) {
					t.Errorf("%s: %q is on the wire", auth, form)
				}
			}
		}
	}
}
