//go:build unix

package local

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"jobmon/transport/child"
)

// shell prepares a command, which the end of ctx kills with its children.
func shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	child.EndAsTree(cmd)
	return cmd
}

func exitCode(state *os.ProcessState) uint32 {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + uint32(status.Signal())
	}
	return uint32(state.ExitCode())
}
