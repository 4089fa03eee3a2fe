package readiness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/transport"
	"jobmon/transport/ssh"
)

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// realTarget logs in with the given access, and lines for the SSH config first.
func realTarget(t testing.TB, access lab.Access, lines string) Target {
	t.Helper()
	config := writeFile(t, filepath.Join(t.TempDir(), "config"), lines+"\n"+access.Stanza("target"))
	endpoint, err := ssh.New("target", ssh.Options{ConfigFile: config})
	if err != nil {
		t.Fatal(err)
	}
	return Target{Endpoint: endpoint, LoginName: KindSSH, Login: func(ctx context.Context) error {
		conn, err := endpoint.Connect(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, _, err = transport.Run(ctx, conn, "true", nil)
		return err
	}}
}

func TestAwaitClimbsAsARealHostComesUp(t *testing.T) {
	t.Parallel()
	server := lab.OpenSSH(t, lab.SSHOptions{})
	keys, err := os.ReadFile(server.AuthorizedKeys)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, server.AuthorizedKeys, "")
	proxy := lab.NewProxy(t, server.Addr())
	proxy.Refuse()
	web := lab.NewProxy(t, server.Addr())
	web.Refuse()
	port, service := fmt.Sprintf("tcp-%d-open", proxy.Port), fmt.Sprintf("tcp:%d", web.Port)
	stages := []struct {
		want string
		next func()
	}{
		{port + "=no", proxy.Recover},
		{port + "=pass ssh-ready=no", func() { writeFile(t, server.AuthorizedKeys, string(keys)) }},
		{port + "=pass ssh-ready=pass " + service + "=no", web.Recover},
		{port + "=pass ssh-ready=pass " + service + "=pass READY", func() {}},
	}
	if _, err := Await(t.Context(), realTarget(t, server.Via(t, proxy.Port), ""), mustParse(t, service), func(ladder Ladder) {
		if outline(ladder) != stages[0].want {
			t.Fatalf("got %+v, want %q", ladder, stages[0].want)
		}
		stages[0].next()
		stages = stages[1:]
	}); err != nil {
		t.Error(err)
	}
}

func TestABootingSystemsRefusalCountsAsAFailedAuthentication(t *testing.T) {
	t.Parallel()
	host := lab.Systemd(t, lab.SystemdOptions{})
	host.Run(t, "echo System is booting up. > /run/nologin")
	ladder := Climb(t.Context(), realTarget(t, host.As(t, lab.PlainUser), ""), nil)
	var pace pacer
	now := time.Now()
	pace.after(ladder, now)
	if hopeless(ladder.Err) || !pace.booting || pace.penaltyEnds.Sub(now) != authFailPenalty {
		t.Errorf("got %+v, paced as %+v", ladder, pace)
	}
}

func TestAClimbIsOneConnection(t *testing.T) {
	t.Parallel()
	server := lab.OpenSSH(t, lab.SSHOptions{})
	proxy := lab.NewProxy(t, server.Addr())
	access := server.Via(t, proxy.Port)
	if ladder := Climb(t.Context(), realTarget(t, access, ""), nil); !ladder.Ready || proxy.Stats().Connections != 1 {
		t.Errorf("got %+v over %d connections", ladder, proxy.Stats().Connections)
	}
	proxy.Mute()
	if got := outline(Climb(t.Context(), realTarget(t, access, "ConnectTimeout 1"), nil)); !strings.HasSuffix(got, "-open=pass ssh-ready=unreadable") {
		t.Errorf("a port that never speaks: got %q", got)
	}
}

func TestAwaitReplacesALoginThatWillNeverBeAnswered(t *testing.T) {
	t.Parallel()
	server := lab.OpenSSH(t, lab.SSHOptions{})
	proxy := lab.NewProxy(t, server.Addr())
	proxy.Mute()
	target := realTarget(t, server.Via(t, proxy.Port), "ConnectTimeout 600")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	waiting := start(func() (Ladder, error) { return Await(ctx, target, nil, nil) })
	lab.Eventually(t, "a login and a scout", func() bool { return proxy.Stats().Connections >= 2 })
	proxy.Recover()
	if <-waiting.done; waiting.err != nil {
		t.Errorf("got %+v, %v", waiting.value, waiting.err)
	}
}

func TestProbesFollowTheJumpHost(t *testing.T) {
	t.Parallel()
	server := lab.OpenSSH(t, lab.SSHOptions{})
	gate := lab.NewProxy(t, server.Addr())
	target := realTarget(t, server.Access, server.Via(t, gate.Port).Stanza("gate")+"\nHost target\nProxyJump gate")
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"done": 3}`) }))
	defer web.Close()
	_, port, _ := net.SplitHostPort(web.Listener.Addr().String())

	expect(t, target, "ssh", Pass, "ssh-ready")
	expect(t, target, "tcp:"+port, Pass, "tcp-"+port+"-open")
	expect(t, target, web.URL+"#done", Pass, "3")
	expect(t, target, fmt.Sprintf("tcp://127.0.0.1:%d", lab.ReservePort(t)), No, "")

	gate.Refuse()
	gate.Cut()
	for _, text := range []string{"ssh", "tcp:" + port, web.URL} {
		expect(t, target, text, Unreadable, "")
	}
	if ladder := Climb(t.Context(), target, nil); outline(ladder) != fmt.Sprintf("tcp-%d-open=unreadable", server.Port) {
		t.Errorf("with the jump host down: got %+v", ladder)
	}
}

func TestLibvirt(t *testing.T) {
	t.Parallel()
	lab.Need(t, "virsh")
	// The numbers are libvirt's virDomainState.
	states := []string{1: "running", 2: "idle", 3: "paused", 4: "in shutdown", 5: "shut off", 6: "crashed", 7: "pmsuspended"}
	var domains strings.Builder
	for state := 1; state < len(states); state++ {
		fmt.Fprintf(&domains, `<domain type="test" xmlns:test="http://libvirt.org/schemas/domain/test/1.0"><name>-vm %d;</name>
			<memory>8192</memory><os><type>hvm</type></os><test:runstate>%[1]d</test:runstate></domain>`, state)
	}
	uri := "test://" + writeFile(t, filepath.Join(t.TempDir(), "node.xml"), "<node>"+domains.String()+"</node>")
	for state := 1; state < len(states); state++ {
		name := fmt.Sprintf("-vm %d;", state)
		want := MachineState{Running: state <= 2, Summary: "VM " + name + " " + states[state]}
		if got, err := (Libvirt{uri, name}).State(t.Context()); err != nil || got != want {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
	expect(t, Target{Machine: Libvirt{"test:///default", "test"}}, "vm", Pass, "vm-running")
	expect(t, Target{Machine: Libvirt{"test:///default", "absent"}}, "vm", Unreadable, "")
	// The test driver has no agent support, which says nothing of the guest.
	expect(t, Target{Machine: Libvirt{"test:///default", "test"}}, "guest-agent", Unreadable, "")
}

func TestCommandMachine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	machine := func(script string) CommandMachine {
		argv := []string{"sh", "-c", script}
		return CommandMachine{Name: "a $b", Dir: dir, Running: argv, Agent: argv}
	}
	for script, want := range map[string]MachineState{
		"true":                         {Running: true, Summary: "VM a $b running"},
		`echo "$JOBMON_VM off"; false`: {Summary: "a $b off"},
		`echo '{"summary": "up", "uptime_s": 5, "restarting": true}'`:    {true, "up", 5 * time.Second, true},
		`printf '\357\273\277{"summary": "up", "restarting": true}\r\n'`: {true, "up", 0, true},
	} {
		if got, err := machine(script).State(t.Context()); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", script, got, err)
		}
	}
	expect(t, Target{Machine: machine("true")}, "guest-agent", Pass, "guest-agent-ready")
	expect(t, Target{Machine: machine("false")}, "guest-agent", No, "")
	for _, broken := range []CommandMachine{machine("./absent"), machine("kill -9 $$"), {Running: []string{filepath.Join(dir, "absent")}}} {
		expect(t, Target{Machine: broken}, "vm", Unreadable, "")
		expect(t, Target{Machine: broken}, "guest-agent", Unreadable, "")
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hung := start(func() (MachineState, error) { return machine("sleep 600 & echo $! > pid; wait").State(ctx) })
	var pid []byte
	lab.Eventually(t, "the child starts", func() bool {
		pid, _ = os.ReadFile(filepath.Join(dir, "pid"))
		return len(pid) > 0
	})
	cancel()
	if <-hung.done; !errors.Is(hung.err, context.Canceled) {
		t.Errorf("a hung command: got %v", hung.err)
	}
	lab.Eventually(t, "the child ends", func() bool {
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		return len(command) == 0
	})
}
