package lab

import (
	"bufio"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// Password is the password of every lab account.
const Password = "lab-password-1"

// passwordHash is the output of "openssl passwd -6 -salt jobmonlab" for Password.
const passwordHash = "$6$jobmonlab$kDHTa/5bwqjfGHNORTchbZc6sldC13wZCeBUoqbcPcT79g2tDJ8kSJoB04k9OzZu8gNBdWS6yB0QJn/ZD2/cd1"

// Access is what a client needs to log in to a lab SSH server.
type Access struct {
	Alias      string // the name that Config gives the server
	User       string
	Port       int    // on 127.0.0.1
	Config     string // path of a client config, for ssh -F or JOBMON_SSH_CONFIG
	KeyFile    string // path of the client's private key; the public key is beside it, in .pub
	KnownHosts string // path of a known_hosts file that trusts HostKey on Port
	HostKey    string // the server's public key, as "ssh-ed25519 AAAA..."
}

// Addr is the server's host:port.
func (a Access) Addr() string { return loopback(a.Port) }

// Via returns the same login through another loopback port, such as a [Proxy]'s,
// with a Config and KnownHosts of its own.
func (a Access) Via(t testing.TB, port int) Access {
	t.Helper()
	a.Port = port
	check(t, a.writeClientFiles(t.TempDir()))
	return a
}

// As returns a login to the same server as another user, with a Config of its own.
func (a Access) As(t testing.TB, user string) Access {
	t.Helper()
	a.User = user
	return a.Via(t, a.Port)
}

// Stanza is the Host block of Config under any alias, for a config that names several servers.
func (a Access) Stanza(alias string) string {
	return fmt.Sprintf(`Host %s
	HostName 127.0.0.1
	Port %d
	User %s
	IdentityFile "%s"
	IdentitiesOnly yes
	IdentityAgent none
	UserKnownHostsFile "%s"
	GlobalKnownHostsFile /dev/null
`, alias, a.Port, a.User, a.KeyFile, a.KnownHosts)
}

// SSH prepares OpenSSH's client to run a command line on the server.
func (a Access) SSH(command string) *exec.Cmd {
	return exec.Command("ssh", "-F", a.Config, "-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
		"-o", "KexAlgorithms=curve25519-sha256", a.Alias, command)
}

func (a *Access) writeClientFiles(dir string) error {
	a.Config = filepath.Join(dir, "ssh_config")
	a.KnownHosts = filepath.Join(dir, "known_hosts")
	if err := writeFile(a.KnownHosts, fmt.Sprintf("[127.0.0.1]:%d %s\n", a.Port, a.HostKey)); err != nil {
		return err
	}
	return writeFile(a.Config, a.Stanza(a.Alias))
}

// greets reports whether the server sends its SSH version line.
func (a Access) greets() bool {
	conn, err := net.Dial("tcp", a.Addr())
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.HasPrefix(line, "SSH-")
}

// newKey writes a key pair to path and path.pub, and returns the public key.
func newKey(path string) (string, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return "", err
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		return "", err
	}
	if err := writeFile(path, string(pem.EncodeToMemory(block))); err != nil {
		return "", err
	}
	line := string(ssh.MarshalAuthorizedKey(public))
	return strings.TrimSpace(line), writeFile(path+".pub", line)
}
