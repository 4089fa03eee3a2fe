package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func TestRefusedMuteAndRestartedServers(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	e := openWith(t, server.Access)
	server.Stop()
	if failed := expectFailure(t, e, transport.Unreachable); failed.PortOpen || !errors.Is(failed.Err, transport.ErrRefused) {
		t.Errorf("a closed port gave %+v", failed)
	}
	server.Start()
	expectLogin(t, e)

	proxy := lab.NewProxy(t, server.Addr())
	proxy.Mute()
	mute := server.Via(t, proxy.Port)
	if !expectFailure(t, openWith(t, mute, "ConnectTimeout 1"), transport.Unreachable, "no answer within 1s").PortOpen {
		t.Error("PortOpen is false for a port that accepts")
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(200*time.Millisecond, cancel)
	if _, err := openWith(t, mute, "ConnectTimeout 600").Connect(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled login gave %v", err)
	}
}

func TestCutDuringLoginIsNeverARejection(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "PasswordAuthentication yes", "AuthenticationMethods publickey,password", "MaxStartups 100")
	proxy := lab.NewProxy(t, server.Addr())
	e := open(Options{ConfigFile: server.Via(t, proxy.Port).Config, Password: password(lab.Password)})
	connect(t, e).Close()
	// The packets of authentication come last, and none is under 36 bytes.
	sent := proxy.Stats().ToServer
	cuts := []int64{0, 10, sent / 3}
	for back := int64(1); back < 640; back += 35 {
		cuts = append(cuts, sent-back)
	}
	for _, at := range cuts {
		proxy.CutNextAfter(at, lab.ToServer)
		if failed := expectFailure(t, e, transport.Unreachable); failed.PasswordRejected || !failed.PortOpen {
			t.Errorf("a cut at byte %d of %d gave %+v", at, sent, failed)
		}
	}
}

func TestServerLimits(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "MaxSessions 1")
	var logins sync.WaitGroup
	for range 25 {
		logins.Go(func() { expectLogin(t, open(Options{ConfigFile: server.Config})) })
	}
	logins.Wait()

	conn := connect(t, openWith(t, server.Access))
	must(conn.Start(t.Context(), "cat"))
	_, err := conn.Start(t.Context(), "true")
	if failed, ok := errors.AsType[*transport.Error](err); !ok || failed.Kind != transport.Unreachable {
		t.Errorf("a session too many gave %v", err)
	}

	busy := openSSH(t, "MaxStartups 1")
	full := openWith(t, busy.Access)
	lab.Eventually(t, "a connection to hold the only slot", func() bool {
		socket := must(full.Dial(t.Context(), busy.Addr()))
		t.Cleanup(func() { socket.Close() })
		greeting := make([]byte, 4)
		_, _ = socket.Read(greeting)
		return string(greeting) == "SSH-"
	})
	expectFailure(t, full, transport.Unreachable, "MaxStartups")
}

func TestIdleAndSlowLinksStayUp(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	// Each transfer takes twice as long as a link may be silent.
	const size, bandwidth = 900_000, 150_000
	for name, c := range map[string]struct {
		command string
		in, out int
	}{
		"idle":     {command: "sleep 6"},
		"download": {command: fmt.Sprintf("head -c %d /dev/zero", size), out: size},
		"upload":   {command: "cat >/dev/null", in: size},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := lab.NewProxy(t, server.Addr())
			conn := connect(t, impatient(openWith(t, server.Via(t, proxy.Port))))
			proxy.SetBandwidth(bandwidth)
			stdout, exit, err := transport.Run(t.Context(), conn, c.command, bytes.Repeat([]byte{1}, c.in))
			if len(stdout) != c.out || exit.Code != 0 || err != nil {
				t.Errorf("got %d bytes, %+v, %v", len(stdout), exit, err)
			}
		})
	}
}

func TestSignalsAndEnvironment(t *testing.T) {
	server := openSSH(t, "AcceptEnv LAB_*")
	t.Setenv("LAB_SENT", "one")
	t.Setenv("LAB_KEPT", "secret")
	conn := connect(t, openWith(t, server.Access, "SendEnv LAB_S*", `SetEnv LAB_SET="two words"`, "BindAddress 127.0.0.2"))
	expectOutput(t, conn, `echo "$LAB_SENT,$LAB_KEPT,$LAB_SET,${SSH_CLIENT%% *}"`, "one,,two words,127.0.0.2\n")
	if _, exit, err := transport.Run(t.Context(), conn, "kill -KILL $$", nil); exit.Code != 128+9 || err != nil {
		t.Errorf("got %+v, %v", exit, err)
	}
	expectFailure(t, openWith(t, server.Access, "AddressFamily inet6"), transport.Unreachable)
}

func TestAHostsQuestionIsMadePrintable(t *testing.T) {
	got := printable("(me@web) ", "\nHello\x1b[2J\r\n\u202eCode: ")
	if want := "(me@web) Hello [2J\n(me@web)  Code: "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandsThatStartAsOthersExitRunOnceOnDropbear(t *testing.T) {
	t.Parallel()
	server := lab.Dropbear(t)
	conn := connect(t, openWith(t, server.Access))
	const workers, runs = 4, 15
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for range runs {
				expectOutput(t, conn, "printf x >>runs", "")
			}
		})
	}
	running.Wait()
	if got := len(read(server.Home + "/runs")); got != workers*runs {
		t.Errorf("%d commands ran, want %d", got, workers*runs)
	}
}
