//go:build unix

package local

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

const (
	isWindows  = false
	errRefused = syscall.ECONNREFUSED
)

// shell prepares a command in a session of its own, which the terminal's
// signals do not reach. The end of ctx kills its process group.
func shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func exitCode(state *os.ProcessState) uint32 {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + uint32(status.Signal())
	}
	return uint32(state.ExitCode())
}
