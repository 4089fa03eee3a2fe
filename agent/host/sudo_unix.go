//go:build unix

package host

import (
	"strings"

	"jobmon/marker"
)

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
