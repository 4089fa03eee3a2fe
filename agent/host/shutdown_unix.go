//go:build unix

package host

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"jobmon/marker"
)

// SystemBus is the socket of the system's D-Bus.
const SystemBus = "/run/dbus/system_bus_socket"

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
	if err == nil || !Exists(SystemBus) {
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
