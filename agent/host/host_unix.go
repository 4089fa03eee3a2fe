//go:build unix

package host

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// AsksForReboot reports whether a job that resumes asks for a restart by
// ending with this code.
func AsksForReboot(code uint32) bool { return code == 194 }

// MeansRebootDue reports whether the code is a success that needs a restart.
func MeansRebootDue(uint32) bool { return false }

// CodePage returns the code page of console programs; 0 means none.
func CodePage() uint32 { return 0 }

// Privileged reports whether this process may administer the host.
func Privileged() bool { return os.Geteuid() == 0 }

// User returns the name of this process's user.
var User = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Geteuid())
})

// HasSystemd reports whether systemd is the host's init, as sd_booted does.
func HasSystemd() bool { return Exists("/run/systemd/system") }

// Exists reports whether there is a file at the path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func prepareTool(cmd *exec.Cmd) {
	// With no terminal, nothing can prompt. The messages of sudo are read.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	if runtimeDir := "/run/user/" + strconv.Itoa(os.Geteuid()); Exists(runtimeDir) {
		cmd.Env = append(cmd.Env, "XDG_RUNTIME_DIR="+runtimeDir)
	}
}
