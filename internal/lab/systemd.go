package lab

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// SystemdOptions changes a [SystemdHost]. The zero value is Debian 12 with polkit,
// which lets users turn on their own linger, and with key and password logins.
type SystemdOptions struct {
	KillUserProcesses bool     // logind ends a user's processes at logout
	NoPolkit          bool     // so only root may turn on linger
	SSHD              []string // as SSHOptions.Config
	NoSFTP            bool
	Setup             string // a shell script, run as root in the host's files before the first boot
	// Disks gives each of these directories a small file system, which lasts across boots. See [SystemdHost.FillDisks].
	Disks []string
	// Shares maps a directory of the host to one of this machine, which it shows read-only.
	Shares map[string]string
}

// SystemdHost is a throwaway Debian container that boots systemd, logind and sshd.
// Its files last across boots. It shares this machine's loopback, kernel and clock.
// Its Access logs in as root; [Access.As] gives the other accounts.
type SystemdHost struct {
	Access

	dir         string
	keeper      *exec.Cmd
	lifeline    io.Closer
	releasePort func()
	accounts    atomic.Int32
	disks       []string

	mu      sync.Mutex
	boot    *boot // nil while the host is down
	boots   int
	held    bool // a reboot is to stop half way
	pending bool // one has done so
}

// Systemd boots a host that lasts until the test ends.
func Systemd(t testing.TB, options SystemdOptions) *SystemdHost {
	t.Helper()
	needSystemd(t)
	h, err := StartSystemd(options)
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := h.Command("journalctl --no-pager -n 30").Output()
			t.Logf("end of the host's journal:\n%s", journal)
		}
		h.Close()
	})
	return h
}

// SharedSystemd returns a function that gives every test the same host. It boots on
// first use and lasts until the test binary ends. Tests that share it should each
// work in their own [SystemdHost.AddUser] account, and not restart it.
func SharedSystemd(options SystemdOptions) func(testing.TB) *SystemdHost {
	start := sync.OnceValues(func() (*SystemdHost, error) { return StartSystemd(options) })
	return func(t testing.TB) *SystemdHost {
		t.Helper()
		needSystemd(t)
		h, err := start()
		check(t, err)
		return h
	}
}

func needSystemd(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root to boot the systemd host")
	}
	Need(t, "systemd-nspawn", "debootstrap", "ssh")
	if _, err := output(inMountNamespace("mount", "-t", "cgroup2", "lab", "/mnt")); err != nil {
		Skip(t, "needs to mount cgroups: "+err.Error())
	}
}

var linuxRoot = sync.OnceValues(func() (string, error) {
	repo, err := RepoDir()
	if err != nil {
		return "", err
	}
	build := exec.Command("bash", filepath.Join(repo, "scripts", "lab-linux.sh"))
	build.Env = append(os.Environ(), "JOBMON_LAB_CACHE="+CacheDir())
	root, err := output(build)
	return strings.TrimSpace(root), err
})

// StartSystemd boots a host outside a test. It lasts until Close, or until this process ends.
func StartSystemd(options SystemdOptions) (*SystemdHost, error) {
	h := &SystemdHost{Alias: "lab", User: "root"}
	if err := h.start(options); err != nil {
		h.Close()
		return nil, fmt.Errorf("start the systemd host: %w", err)
	}
	return h, nil
}

func (h *SystemdHost) start(options SystemdOptions) error {
	root, err := linuxRoot()
	if err != nil {
		return err
	}
	if h.Port, h.releasePort, err = reservePort(); err != nil {
		return err
	}
	if h.dir, err = os.MkdirTemp("", "jobmon-lab-"); err != nil {
		return err
	}
	if err := h.startKeeper(root); err != nil {
		return err
	}
	if err := h.configure(options); err != nil {
		return err
	}
	if err := h.mountDisks(options); err != nil {
		return err
	}
	if err := h.powerOn(); err != nil {
		return err
	}
	return h.awaitUp(0)
}

// In the keeper's mount namespace, these are the host's files and the cgroup of its processes.
const (
	guestRoot   = "/run/lab/root"
	guestCgroup = "/run/lab/cgroup"
)

// keepHost holds a host's files in memory, over the cached ones in $1. When stdin closes, as
// it does however the test binary ends, it kills the host and removes its cgroup and $2.
// Each host has a cgroup of its own, or two systemds would manage each other's units.
const keepHost = `set -e
trap 'rm -rf "$2"' EXIT
mount -t tmpfs -o mode=755 lab /run
mkdir -m 755 /run/lab /run/lab/upper /run/lab/work /run/lab/root
mount -t overlay -o "lowerdir=$1,upperdir=/run/lab/upper,workdir=/run/lab/work" lab /run/lab/root
umount -l /sys/fs/cgroup || true
mount -t cgroup2 lab /sys/fs/cgroup
cgroup=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/${2##*/}
mkdir "$cgroup"
ln -s "../..$cgroup" /run/lab/cgroup
set +e
trap '' PIPE
echo ready
read -r _
for _ in $(seq 600); do
	echo 1 >"$cgroup/cgroup.kill"
	find "$cgroup" -depth -type d -delete && break
	sleep 0.05
done 2>/dev/null
`

func (h *SystemdHost) startKeeper(root string) error {
	// setsid keeps a signal to the test's process group from stopping the clean-up.
	keeper := inMountNamespace("setsid", "sh", "-c", keepHost, "sh", root, h.dir)
	var stderr bytes.Buffer
	keeper.Stderr = &stderr
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := keeper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := keeper.Start(); err != nil {
		return err
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		err = keeper.Wait()
		return fmt.Errorf("mount its files: %w: %s", err, &stderr)
	}
	h.keeper, h.lifeline = keeper, lifeline
	return nil
}

// beside prepares a command in the keeper's mount namespace.
func (h *SystemdHost) beside(argv ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--mount", "--target", strconv.Itoa(h.keeper.Process.Pid)}, argv...)...)
}

// keeperPath reaches a file in the keeper's mount namespace.
func (h *SystemdHost) keeperPath(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", h.keeper.Process.Pid, path)
}

// configureHost takes the client's key, the password hash and sshd's config.
const configureHost = `set -e
umask 022
echo "$1" >/etc/ssh/authorized_keys
sed -i -E "s|^([^:]+):[^:]*:|\1:$2:|" /etc/shadow
echo "$3" >/etc/ssh/sshd_config
mkdir -p /etc/systemd/system/ssh.service.d
printf '[Unit]\nStartLimitIntervalSec=0\n' >/etc/systemd/system/ssh.service.d/lab.conf
echo 'nolinger:x:900:' >>/etc/group
echo 'nolinger:!::' >>/etc/gshadow
cat >/etc/polkit-1/rules.d/10-lab.rules <<END
polkit.addRule(function (action, subject) {
	if (action.id == "org.freedesktop.login1.set-self-linger" && subject.isInGroup("nolinger"))
		return polkit.Result.NO;
});
END
`

func (h *SystemdHost) configure(options SystemdOptions) error {
	h.KeyFile = filepath.Join(h.dir, "id_ed25519")
	clientKey, err := newKey(h.KeyFile)
	if err != nil {
		return err
	}
	if h.HostKey, err = newKey(h.keeperPath(guestRoot + "/etc/ssh/ssh_host_ed25519_key")); err != nil {
		return err
	}
	script := configureHost
	if options.KillUserProcesses {
		script += "echo KillUserProcesses=yes >>/etc/systemd/logind.conf\n"
	}
	if options.NoPolkit {
		script += "rm /usr/share/dbus-1/system-services/org.freedesktop.PolicyKit1.service\n"
	}
	config := sshdConfig(options.SSHD, options.NoSFTP, "ListenAddress "+h.Addr(),
		"HostKey /etc/ssh/ssh_host_ed25519_key", "AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/authorized_keys")
	cmd := h.beside("chroot", guestRoot, "sh", "-c", script+options.Setup, "sh", clientKey, passwordHash, config)
	cmd.Env = guestEnv
	_, err = output(cmd)
	return errors.Join(err, h.writeClientFiles(h.dir))
}

// Close kills the host and discards its files.
func (h *SystemdHost) Close() {
	if h.keeper != nil {
		_ = h.powerOff()
		h.lifeline.Close()
		_ = h.keeper.Wait()
	}
	if h.releasePort != nil {
		h.releasePort()
	}
}
