//go:build unix

package readiness

import (
	"os/exec"
	"syscall"
)

// endWithChildren gives the program a session of its own, so that it cannot
// prompt on the terminal and its children end when it is cut off.
func endWithChildren(program *exec.Cmd) {
	program.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	program.Cancel = func() error { return syscall.Kill(-program.Process.Pid, syscall.SIGKILL) }
}
