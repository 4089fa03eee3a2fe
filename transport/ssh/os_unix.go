//go:build unix

package ssh

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
)

const defaultAgentSocket = ""

// shellCommand prepares a ProxyCommand as OpenSSH runs it.
func (e *endpoint) shellCommand(ctx context.Context, line string) *exec.Cmd {
	return e.command(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+line)
}

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}
