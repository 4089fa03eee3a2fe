//go:build unix

package child

import (
	"os/exec"
	"syscall"
)

// EndAsTree makes the end of the command's context kill its children too. It
// gets a session of its own, out of reach of the terminal and its signals.
func EndAsTree(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
