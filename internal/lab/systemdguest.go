package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
)

// The accounts that every [SystemdHost] has. Each accepts the host's key and [Password].
const (
	Root       = "root"
	PlainUser  = "plain"
	SudoUser   = "sudoer" // sudo asks for no password
	AskingUser = "asker"  // sudo asks for the password
	FishUser   = "fish"
	TcshUser   = "tcsh"
	ZshUser    = "zsh"
)

var guestEnv = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}

// Command prepares a shell script to run as root on the host, with args as $1 and on.
// It does not go through SSH, so it opens no logind session. It fails while the host is down.
func (h *SystemdHost) Command(script string, args ...string) *exec.Cmd {
	pid := h.initPID()
	cmd := exec.Command("nsenter", append([]string{"--all", "--target", pid, "sh", "-ec", script, "sh"}, args...)...)
	cmd.Env = guestEnv
	if pid == "" {
		cmd.Err = errors.New("the host is down")
	}
	return cmd
}

// Run runs [SystemdHost.Command] and returns its trimmed stdout. It fails the test if the script fails.
func (h *SystemdHost) Run(t testing.TB, script string, args ...string) string {
	t.Helper()
	out, err := output(h.Command(script, args...))
	check(t, err)
	return strings.TrimSpace(out)
}

// Succeeds reports whether [SystemdHost.Command] exits 0.
func (h *SystemdHost) Succeeds(script string, args ...string) bool {
	return h.Command(script, args...).Run() == nil
}

// WriteFile writes a file on the host. It belongs to the owner of its directory.
func (h *SystemdHost) WriteFile(t testing.TB, path, content string, mode fs.FileMode) {
	t.Helper()
	cmd := h.Command(`mkdir -p "${1%/*}/"; cat >"$1"; chown --reference="${1%/*}/" "$1"; chmod "$2" "$1"`,
		path, fmt.Sprintf("%o", mode.Perm()))
	cmd.Stdin = strings.NewReader(content)
	_, err := output(cmd)
	check(t, err)
}

// BootID is the host's current boot id.
func (h *SystemdHost) BootID(t testing.TB) string {
	t.Helper()
	return h.Run(t, "cat /proc/sys/kernel/random/boot_id")
}

// UserOptions describes an account for [SystemdHost.AddUser].
type UserOptions struct {
	Shell    string // path of the login shell; /bin/bash if empty
	Sudo     string // a sudoers rule without the name, such as "ALL=(ALL) NOPASSWD: ALL"
	NoLinger bool   // polkit does not let the user turn on linger
}

// AddUser makes a new account, whose home is /home/USER, and returns its login.
func (h *SystemdHost) AddUser(t testing.TB, options UserOptions) Access {
	t.Helper()
	name, groups := fmt.Sprintf("user%d", h.accounts.Add(1)), ""
	if options.NoLinger {
		groups = "nolinger"
	}
	h.Run(t, `flock /run/lab-useradd useradd --create-home --shell "$2" --password "$3" --groups "$4" "$1"
		if [ -n "$5" ]; then echo "$1 $5" >"/etc/sudoers.d/$1"; fi`,
		name, cmp.Or(options.Shell, "/bin/bash"), passwordHash, groups, options.Sudo)
	return h.As(t, name)
}

// MountNoexec forbids running programs from under dir, until the next boot.
func (h *SystemdHost) MountNoexec(t testing.TB, dir string) {
	t.Helper()
	h.Run(t, `mount --bind "$1" "$1"; mount -o remount,bind,noexec "$1"`, dir)
}

// MountSmall covers dir with an empty file system of that size and of the same owner, until the next boot.
func (h *SystemdHost) MountSmall(t testing.TB, dir string, bytes int) {
	t.Helper()
	h.Run(t, `mount -t tmpfs -o "size=$2,$(stat -c uid=%u,gid=%g,mode=%a "$1")" lab "$1"`, dir, fmt.Sprint(bytes))
}

// Fill uses up the free space under a MountSmall directory, until free is called.
func (h *SystemdHost) Fill(t testing.TB, dir string) (free func()) {
	t.Helper()
	h.Run(t, `mountpoint -q "$1"; cat /dev/zero 2>&1 >"$1/.filler" | grep 'No space'`, dir)
	return func() { h.Run(t, `rm "$1/.filler"`, dir) }
}

// StopSSHD stops sshd and kills its open connections.
func (h *SystemdHost) StopSSHD(t testing.TB) {
	t.Helper()
	h.Run(t, `systemctl stop ssh; for pid in $(ps -C sshd -o pid=); do kill -KILL "$pid" || true; done`)
}

// StartSSHD starts sshd, and returns when it listens.
func (h *SystemdHost) StartSSHD(t testing.TB) {
	t.Helper()
	h.Run(t, "systemctl start ssh")
}
