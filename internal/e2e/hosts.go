package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobmon/internal/bundle"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// AbandonedShellLife is how long docs/winrm.md lets the shell of a killed controller stay.
const AbandonedShellLife = 3 * time.Minute

// The hosts that any test may use, and none may restart or reconfigure.
var (
	// SharedSystemd leaves a user's processes alone at logout.
	SharedSystemd = lab.SharedSystemd(lab.SystemdOptions{})
	// SharedStrictSystemd has KillUserProcesses=yes.
	SharedStrictSystemd = lab.SharedSystemd(lab.SystemdOptions{KillUserProcesses: true})
	SharedWindows       = windows.Shared()
)

// Local is the host "local", with a new home directory that becomes the HOME of a user who knows it.
func Local(t testing.TB) *Target {
	t.Helper()
	home := tempDir(t)
	return onThisMachine(t, &Target{Host: "local", Home: home, Env: []string{"HOME=" + home}})
}

// OpenSSH is a new OpenSSH server, on a host without systemd.
func OpenSSH(t testing.TB, options lab.SSHOptions) *Target {
	t.Helper()
	return onServer(t, lab.OpenSSH(t, options))
}

// Dropbear is a new Dropbear server, on a host without systemd.
func Dropbear(t testing.TB) *Target {
	t.Helper()
	return onServer(t, lab.Dropbear(t))
}

func onServer(t testing.TB, server *lab.SSHServer) *Target {
	t.Helper()
	g := overSSH(server.Access)
	g.Home, g.Server = server.Home, server
	return onThisMachine(t, g)
}

func onThisMachine(t testing.TB, g *Target) *Target {
	t.Helper()
	g.Dir, g.hands = tempDir(t), localHands{files{filepath.Clean}}
	g.install(t, thisPlatform)
	t.Cleanup(func() { endLocalJobs(t, g.Home) })
	return g
}

// overSSH gives the login an alias of its own, so that one user can know many.
func overSSH(access lab.Access) *Target {
	name := func(access lab.Access) (host, stanza string) {
		host = "lab-" + uniqueWord()
		return host, access.Stanza(host)
	}
	g := &Target{Access: access, addr: access.Addr()}
	g.Host, g.Stanza = name(access)
	g.via = func(t testing.TB, port int) (string, string) { return name(access.Via(t, port)) }
	return g
}

// Systemd is an account on a systemd host: host.Access for root, or one from host.AddUser.
// Root may be shared, so only its puppet jobs are ended with the test; any other account loses all its jobs.
func Systemd(t testing.TB, host *lab.SystemdHost, access lab.Access) *Target {
	t.Helper()
	g := overSSH(access)
	g.Systemd, g.hands, g.Dir = host, guestHands{host}, "/srv/e2e-"+uniqueWord()
	g.reboot, g.powerCut, g.boot = host.Reboot, host.PowerCut, host.Boot
	g.Home = host.Run(t, `install -d -o "$1" "$2"; getent passwd "$1" | cut -d: -f6`, access.User, g.Dir)
	g.install(t, thisPlatform)
	t.Cleanup(func() {
		if host.Down() {
			return
		}
		defer host.Succeeds(`rm -rf "$1"`, g.Dir)
		if access.User == lab.Root {
			g.endPuppets(t)
		} else {
			newUser(t, g).endJobs(g.Host, everyJob)
		}
	})
	return g
}

// SystemdUser is a new account on a systemd host.
func SystemdUser(t testing.TB, host *lab.SystemdHost, options lab.UserOptions) *Target {
	t.Helper()
	return Systemd(t, host, host.AddUser(t, options))
}

// LingeringUser is a new account whose own systemd runs without a login.
func LingeringUser(t testing.TB, host *lab.SystemdHost) *Target {
	t.Helper()
	g := SystemdUser(t, host, lab.UserOptions{})
	host.Run(t, `loginctl enable-linger "$1"; systemctl start "user@$(id -u "$1")"`, g.Access.User)
	return g
}

// WinRM is the Windows lab's account, over sealed NTLM. Only its puppet jobs are ended with the test.
func WinRM(t testing.TB, host *windows.Host) *Target {
	t.Helper()
	address := func(port int) string { return fmt.Sprintf("winrm://%s@127.0.0.1:%d", host.User, port) }
	return onWine(t, host, &Target{
		Host: address(host.HTTPPort), Env: []string{"JOBMON_PASSWORD=" + host.Password},
		addr: fmt.Sprint("127.0.0.1:", host.HTTPPort),
		via:  func(_ testing.TB, port int) (string, string) { return address(port), "" },
	})
}

// WindowsSSH is the same account as WinRM's, over SSH.
func WindowsSSH(t testing.TB, host *windows.Host) *Target {
	t.Helper()
	return onWine(t, host, overSSH(host.SSH))
}

func onWine(t testing.TB, host *windows.Host, g *Target) *Target {
	t.Helper()
	g.Windows, g.Wine, g.hands = true, host, wineHands{files{host.Path}, host}
	g.Home, g.Dir = windows.Home, `C:\e2e-`+uniqueWord()
	g.reboot = func(t testing.TB) { check(t, host.Reboot()) }
	g.powerCut = func(testing.TB) { host.PowerCut() }
	g.boot = func(t testing.TB) { check(t, host.Boot()) }
	g.install(t, bundle.Platform{OS: "windows", Arch: "amd64"})
	t.Cleanup(func() {
		defer os.RemoveAll(host.Path(g.Dir))
		if host.Up() {
			g.endPuppets(t)
		}
	})
	return g
}

// files reaches a host's files on this machine's disk.
type files struct{ localPath func(string) string }

func (f files) put(t testing.TB, path string, content []byte) {
	t.Helper()
	path = f.localPath(path)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, writeProgram(path+".put", content))
	check(t, os.Rename(path+".put", path))
}

func (f files) read(t testing.TB, path string) (string, bool) {
	t.Helper()
	content, err := os.ReadFile(f.localPath(path))
	if !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	return string(content), err == nil
}

type localHands struct{ files }

func (localHands) run(t testing.TB, argv ...string) string {
	t.Helper()
	return output(t, exec.Command(argv[0], argv[1:]...))
}

type wineHands struct {
	files
	host *windows.Host
}

func (w wineHands) run(t testing.TB, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result, err := w.host.Run(ctx, `"`+strings.Join(argv, `" "`)+`"`)
	if check(t, err); result.ExitCode != 0 {
		t.Fatalf("%q: %+v", argv, result)
	}
	return result.Stdout
}

type guestHands struct{ host *lab.SystemdHost }

func (g guestHands) put(t testing.TB, path string, content []byte) {
	t.Helper()
	cmd := g.host.Command(`cat >"$1.put"; chown --reference="${1%/*}/" "$1.put"; chmod 755 "$1.put"; mv "$1.put" "$1"`, path)
	cmd.Stdin = bytes.NewReader(content)
	output(t, cmd)
}

func (g guestHands) read(t testing.TB, path string) (string, bool) {
	t.Helper()
	return strings.CutPrefix(output(t, g.host.Command(`if [ -e "$1" ]; then echo; cat "$1"; fi`, path)), "\n")
}

func (g guestHands) run(t testing.TB, argv ...string) string {
	t.Helper()
	return output(t, g.host.Command(`exec "$@"`, argv...))
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", cmd, err, &stderr)
	}
	return string(stdout)
}
