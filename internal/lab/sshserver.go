package lab

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// SSHOptions changes an [OpenSSH] server. The zero value allows key logins and SFTP.
type SSHOptions struct {
	// Config holds sshd_config lines, which win over the lab's. It may end with Match blocks.
	// "PasswordAuthentication yes" and "KbdInteractiveAuthentication yes" accept [Password].
	Config []string
	NoSFTP bool
	Shell  string // path of the login shell; /bin/sh if empty
}

// SSHServer is a real SSH server with one account, which has this user's name and id.
// A private mount namespace gives that account its own home, shell and password,
// and an empty /run, so the server looks like a host without systemd.
type SSHServer struct {
	Access
	Home           string // the account's home directory
	AuthorizedKeys string // path of its authorized_keys file

	t        testing.TB
	dir      string
	argv     []string
	keeper   *exec.Cmd
	lifeline io.Closer
}

// OpenSSH starts OpenSSH's sshd until the test ends.
func OpenSSH(t testing.TB, options SSHOptions) *SSHServer {
	t.Helper()
	sshd := Program(t, "sshd")
	s := newSSHServer(t, cmp.Or(options.Shell, "/bin/sh"))
	var err error
	s.HostKey, err = newKey(s.path("host_key"))
	check(t, err)

	check(t, writeFile(s.path("sshd_config"), sshdConfig(options.Config, options.NoSFTP,
		"ListenAddress "+s.Addr(), "HostKey "+s.path("host_key"), "StrictModes no", "PasswordAuthentication no")))
	s.argv = []string{sshd, "-D", "-e", "-f", s.path("sshd_config")}
	check(t, s.writeClientFiles(s.dir))
	s.Start()
	return s
}

// sshdConfig puts a test's own lines before the defaults, because sshd takes the first
// value of a keyword, and its Match blocks after them, because a block has no end.
func sshdConfig(own []string, noSFTP bool, defaults ...string) string {
	defaults = append(defaults, "PidFile none", "UsePAM yes", "PermitRootLogin yes", "KbdInteractiveAuthentication no")
	if !noSFTP {
		defaults = append(defaults, "Subsystem sftp internal-sftp")
	}
	config := strings.Join(own, "\n") + "\n"
	end := len(config)
	if match := matchBlock.FindStringIndex(config); match != nil {
		end = match[0]
	}
	return config[:end] + strings.Join(defaults, "\n") + "\n" + config[end:]
}

var matchBlock = regexp.MustCompile(`(?im)^[ \t]*Match\s`)

// Dropbear starts a Dropbear server until the test ends. It accepts the key and [Password].
func Dropbear(t testing.TB) *SSHServer {
	t.Helper()
	dropbear, keygen := Program(t, "dropbear"), Program(t, "dropbearkey")
	s := newSSHServer(t, "/bin/sh")
	out, err := output(exec.Command(keygen, "-t", "ed25519", "-f", s.path("host_key")))
	check(t, err)
	s.HostKey = regexp.MustCompile(`ssh-ed25519 \S+`).FindString(out)
	// Dropbear 2022.83 offers rsa-sha2-256 even with no RSA key, and aborts if a client picks it.
	_, err = output(exec.Command(keygen, "-t", "rsa", "-s", "1024", "-f", s.path("rsa_key")))
	check(t, err)
	s.argv = []string{dropbear, "-F", "-E", "-p", s.Addr(), "-P", s.path("pid"), "-r", s.path("host_key"), "-r", s.path("rsa_key")}
	check(t, s.writeClientFiles(s.dir))
	s.Start()
	return s
}

func newSSHServer(t testing.TB, shell string) *SSHServer {
	t.Helper()
	Need(t, "ssh", "ps", "unshare", "mount", "setpriv")
	if _, err := output(inMountNamespace("mount", "-t", "tmpfs", "lab", "/run")); err != nil {
		Skip(t, "needs a private mount namespace: "+err.Error())
	}
	me, err := user.Current()
	check(t, err)
	// Not t.TempDir: its path is too long for sockets, and a job may still be writing at the end.
	dir, err := os.MkdirTemp("", "lab")
	check(t, err)

	s := &SSHServer{t: t, dir: dir, Home: filepath.Join(dir, "home")}
	s.Access = Access{Alias: "lab", User: me.Username, Port: ReservePort(t), KeyFile: s.path("id_ed25519")}
	s.AuthorizedKeys = filepath.Join(s.Home, ".ssh", "authorized_keys")
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("end of the SSH server's log:\n%s", lastLines(s.Log()))
		}
		_ = os.RemoveAll(dir)
	})

	clientKey, err := newKey(s.KeyFile)
	check(t, err)
	for path, content := range map[string]string{
		s.AuthorizedKeys: clientKey + "\n",
		s.path("passwd"): fmt.Sprintf("%s:x:%s:%s::%s:%s\nsshd:x:65533:65534::/run/sshd:/bin/false\n",
			s.User, me.Uid, me.Gid, s.Home, shell),
		s.path("shadow"):     s.User + ":" + passwordHash + ":20000::::::\n",
		s.path("pam.d/sshd"): "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n",
	} {
		check(t, writeFile(path, content))
	}
	return s
}

// inMountNamespace prepares a command whose mounts nothing else can see.
func inMountNamespace(argv ...string) *exec.Cmd {
	flags := []string{"--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-current-user", "--keep-caps")
	}
	return exec.Command("unshare", slices.Concat(flags, argv)...)
}

// keepServer runs a server until stdin closes, as it does however the test binary ends.
// The server inherits neither the shell's ignored signals nor the capabilities that mounting took.
const keepServer = `set -e
for name in passwd shadow pam.d; do mount --bind "$name" "/etc/$name"; done
mount -t tmpfs -o mode=755 lab /run
mkdir -m 755 /run/sshd
trap '' INT
env --default-signal setpriv --inh-caps=-all --ambient-caps=-all "$@" &
read -r _ || kill -KILL $! 2>/dev/null || true
wait
`

// Start brings a stopped server back, on the same port and with the same keys.
func (s *SSHServer) Start() {
	s.t.Helper()
	if s.keeper != nil {
		return
	}
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(s.t, err)
	defer log.Close()
	keeper := inMountNamespace(append([]string{"sh", "-c", keepServer, "sh"}, s.argv...)...)
	keeper.Dir, keeper.Stdout, keeper.Stderr = s.dir, log, log
	s.lifeline, err = keeper.StdinPipe()
	check(s.t, err)
	check(s.t, keeper.Start())
	s.keeper = keeper
	Eventually(s.t, "the SSH server to answer", s.greets)
}

// Stop kills the server and its open connections. What they started is left running.
func (s *SSHServer) Stop() {
	s.t.Helper()
	if s.keeper == nil {
		return
	}
	pids, err := descendants(s.keeper.Process.Pid, filepath.Base(s.argv[0]))
	s.lifeline.Close()
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
	_ = s.keeper.Wait()
	s.keeper = nil
	check(s.t, err)
}

// Log is all that the server has logged.
func (s *SSHServer) Log() string {
	log, _ := os.ReadFile(s.path("log"))
	return string(log)
}

func (s *SSHServer) path(name string) string { return filepath.Join(s.dir, name) }

// descendants lists the processes under root, through children whose name starts with prefix.
func descendants(root int, prefix string) ([]int, error) {
	table, err := output(exec.Command("ps", "-A", "-o", "pid=,ppid=,comm="))
	children := map[int][]int{}
	for line := range strings.Lines(table) {
		var pid, parent int
		var name string
		if _, err := fmt.Sscan(line, &pid, &parent, &name); err == nil && strings.HasPrefix(name, prefix) {
			children[parent] = append(children[parent], pid)
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found, err
}
