package ssh

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

const defaultAgentSocket = `\\.\pipe\openssh-ssh-agent`

// shellCommand prepares a ProxyCommand, which Windows runs with no shell.
func (e *endpoint) shellCommand(ctx context.Context, line string) *exec.Cmd {
	program := line
	if words, err := windows.DecomposeCommandLine(line); err == nil && len(words) > 0 {
		program = words[0]
	}
	cmd := e.command(ctx, program)
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: line}
	return cmd
}

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if strings.HasPrefix(strings.ReplaceAll(socket, "/", `\`), `\\.\pipe\`) {
		return os.OpenFile(socket, os.O_RDWR|windows.O_FILE_FLAG_OVERLAPPED, 0)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}
