//go:build unix

package host

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jobmon/marker"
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

// ShuttingDown reports whether the host has begun to go down.
func ShuttingDown() bool {
	if HasSystemd() {
		state, err := Run("systemctl", "is-system-running")
		// While systemd stops a session, it also signals each new process in it.
		for try := 0; try < 10 && wasSignalled(err); try++ {
			time.Sleep(20 * time.Millisecond)
			state, err = Run("systemctl", "is-system-running")
		}
		if state != "" && state != "unknown" {
			return state == "stopping"
		}
		return Exists("/run/nologin") || busHasStopped(err)
	}
	if level, err := os.ReadFile("/run/openrc/softlevel"); err == nil {
		return string(level) == "shutdown" || string(level) == "reboot"
	}
	level, _ := Run("/sbin/runlevel")
	return strings.HasSuffix(level, " 0") || strings.HasSuffix(level, " 6")
}

func wasSignalled(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && !exit.Exited()
}

// busHasStopped reads systemctl's failure. Only root can ask systemd without the
// bus, which may be the first thing that a shutdown stops. Its socket stays.
func busHasStopped(err error) bool {
	if err == nil || !Exists("/run/dbus/system_bus_socket") {
		return false
	}
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc([]string{"refused", "reset by peer", "not connected", "disconnected", "broken pipe", "terminated"},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}

// ShutdownFollows is false, because ShuttingDown shows one as soon as it is asked for.
func ShutdownFollows() bool { return false }

// Reboot asks the host to restart, through sudo if this user may not.
func Reboot(credentials marker.Credentials) error {
	command := []string{"/sbin/shutdown", "-r", "now"}
	if HasSystemd() {
		command = []string{"systemctl", "--no-ask-password", "--no-block", "--ignore-inhibitors", "reboot"}
	} else if !Exists(command[0]) {
		command = []string{"/sbin/reboot"}
	}
	_, err := Run(command...)
	if err != nil && !Privileged() {
		err = Sudo(credentials, command...)
	}
	if err != nil && ShuttingDown() {
		return nil
	}
	return err
}

// Sudo runs a command as root. It never waits for a prompt.
func Sudo(credentials marker.Credentials, args ...string) error {
	tool := Tool{Args: append([]string{"sudo", "-n", "--"}, args...)}
	if credentials.SudoPassword != "" {
		tool = Tool{Args: append([]string{"sudo", "-S", "-p", "", "--"}, args...), Stdin: string(credentials.SudoPassword) + "\n"}
	}
	_, err := tool.Run()
	if err == nil {
		return nil
	}
	says := func(phrase string) bool { return strings.Contains(err.Error(), phrase) }
	switch {
	case says("must have a tty"):
		return marker.Refusef("sudo demands a terminal (requiretty), and a detached job has none").
			WithHint(`add "Defaults:%s !requiretty" to sudoers, or log in as root`, User())
	case says("incorrect password"), says("try again"), says("Authentication failed"):
		return marker.Refusef("sudo rejected the password of user %s", User()).WithCode(marker.CodeSudoRejected)
	case says("password is required"), says("authentication is required"):
		return marker.Refusef("sudo wants a password for user %s", User()).WithCode(marker.CodeSudoPassword)
	}
	return err
}

// CanActFor reports whether this process has the rights that the job ran with.
func CanActFor(spec *marker.Spec) bool { return !spec.Sudo || Privileged() }
