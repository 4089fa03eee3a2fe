package ssh

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func TestEveryJumpHostIsResolvedAndChecked(t *testing.T) {
	t.Parallel()
	first, second, target := openSSH(t), lab.Dropbear(t), openSSH(t)
	file := config(t, target.Access, first.Stanza("first"), second.Stanza("second"), "Host lab", "ProxyJump first,second")
	expectLogin(t, open(Options{ConfigFile: file}))
	for name, hop := range map[string]*lab.SSHServer{"first": first, "second": second} {
		trusted := read(hop.KnownHosts)
		write(t, hop.KnownHosts, "* "+target.HostKey)
		if expectFailure(t, open(Options{ConfigFile: file}), transport.HostKey, "jump host "+name, hop.KnownHosts+":1").PortOpen {
			t.Error("a jump host's port counts as the destination's")
		}
		write(t, hop.KnownHosts, trusted)
	}
}

func TestJumpHost(t *testing.T) {
	t.Parallel()
	hop, target := openSSH(t, "PasswordAuthentication yes"), openSSH(t)
	proxy := lab.NewProxy(t, hop.Addr())
	through := func(hop lab.Access) string {
		return config(t, target.Access, hop.Stanza("hop"), "Host lab", "ProxyJump hop")
	}
	e := open(Options{ConfigFile: through(keyless(hop.Access)), Password: password(lab.Password)})
	expectFailure(t, e, transport.Auth, "jump host hop", "no key or password")
	expectFailure(t, open(Options{ConfigFile: through(openSSH(t, "AllowTcpForwarding no").Access)}), transport.Config, "AllowTcpForwarding")

	options := Options{ConfigFile: through(hop.Via(t, proxy.Port))}
	one, other := connect(t, open(options)), connect(t, open(options))
	one.Close()
	expectOutput(t, other, "echo shared", "shared\n")
	socket := must(open(options).Dial(t.Context(), target.Addr()))
	if greeting := must(io.ReadAll(io.LimitReader(socket, 4))); string(greeting) != "SSH-" {
		t.Errorf("Dial read %q", greeting)
	}
	closed := fmt.Sprintf("127.0.0.1:%d", lab.ReservePort(t))
	if _, err := open(options).Dial(t.Context(), closed); !errors.Is(err, transport.ErrRefused) {
		t.Errorf("Dial to a closed port gave %v", err)
	}
	if n := proxy.Stats().Connections; n != 1 {
		t.Errorf("%d logins to the jump host, want 1", n)
	}
	socket.Close()
	other.Close()
	lab.Eventually(t, "the jump host's login to end", func() bool { return proxy.Stats().Open == 0 })

	proxy.Refuse()
	if _, err := open(options).Dial(t.Context(), target.Addr()); err == nil || errors.Is(err, transport.ErrRefused) {
		t.Errorf("with the jump host down, Dial gave %v", err)
	}
}

func TestJumpLoopIsRefused(t *testing.T) {
	lab.Need(t, "ssh")
	file := tempFile(t, "Host *\nHostName 127.0.0.1\nHost lab\nPort 1\nProxyJump other\nHost other\nPort 2\nProxyJump lab\n")
	expectFailure(t, open(Options{ConfigFile: file}), transport.Config, "ProxyJump leads through")
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	expectLogin(t, openWith(t, server.Access, "ProxyCommand ssh -F "+server.Config+" -W %h:%p lab"))
	failed := expectFailure(t, openWith(t, server.Access, `ProxyCommand sh -c 'printf "no route\033[2J to %n" >&2'`),
		transport.Unreachable, "no route", "to lab")
	if failed.PortOpen || strings.Contains(failed.Error(), "\033") {
		t.Errorf("got %q, PortOpen %v", failed.Err, failed.PortOpen)
	}
	expectFailure(t, openWith(t, server.Access, "ProxyCommand /no/such/proxy"), transport.Config, "/no/such/proxy")
}

func TestControlMasterServesWhereKeysDoNot(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "PasswordAuthentication yes")
	proxy := lab.NewProxy(t, server.Addr())
	access := server.Via(t, proxy.Port)
	socket := daemon(t, func(socket string) *exec.Cmd {
		return exec.Command("ssh", "-F", access.Config, "-M", "-N", "-S", socket, "lab")
	})
	user := answering()
	// The alias is one that was written for a tunnel.
	file := config(t, keyless(access), "ControlPath "+socket, "SessionType none", "ForkAfterAuthentication yes", "StdinNull yes")
	conn := connect(t, impatient(open(Options{ConfigFile: file, Prompter: user})))
	user.expectAllAsked(t)
	stdout, exit, err := transport.Run(t.Context(), conn, "cat; echo oops >&2; exit 3", []byte("\n~.\x00"))
	if stdout != "\n~.\x00" || exit != (transport.Exit{Code: 3, Stderr: "oops\n"}) || err != nil {
		t.Errorf("got %q, %+v, %v", stdout, exit, err)
	}
	expectOutput(t, conn, "sleep 4; echo idle", "idle\n")
	proxy.Silence()
	if _, exit, err := transport.Run(t.Context(), conn, "true", nil); err == nil {
		t.Errorf("a silent link gave %+v", exit)
	}
}

func TestAlgorithms(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "Ciphers aes256-ctr,aes128-gcm@openssh.com", "LogLevel DEBUG1")
	expectLogin(t, openWith(t, server.Access, "Ciphers aes256-ctr", "KexAlgorithms ecdh-sha2-nistp384", "MACs hmac-sha2-512"))
	for _, want := range []string{"algorithm: ecdh-sha2-nistp384", "cipher: aes256-ctr MAC: hmac-sha2-512 "} {
		lab.Eventually(t, "sshd to log "+want, func() bool { return strings.Contains(server.Log(), want) })
	}
	expectFailure(t, openWith(t, server.Access, "Ciphers aes192-ctr"), transport.Config, "cipher", "aes256-ctr")

	// x/crypto lacks these, and must not use others in their place.
	for _, lines := range []string{"KexAlgorithms sntrup761x25519-sha512@openssh.com", "Ciphers aes256-ctr\nMACs umac-128@openssh.com"} {
		conn := connect(t, openWith(t, server.Access, lines))
		if _, ok := conn.(*delegate); !ok {
			t.Errorf("%q was not left to ssh", lines)
		}
		expectOutput(t, conn, "echo in", "in\n")
	}
}
