package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"time"

	"jobmon/transport"
	"jobmon/transport/child"
)

// stopGrace lets a program whose pipes were closed clean up before it is killed.
const stopGrace = time.Second

// sshCommand prepares the ssh program with the flags, aimed at this host.
func (e *endpoint) sshCommand(ctx context.Context, flags ...string) *exec.Cmd {
	args := append([]string{"-T"}, flags...)
	for _, flag := range [][2]string{
		{"-F", e.options.ConfigFile}, {"-l", e.destination.user}, {"-p", e.destination.port}, {"-J", e.via},
	} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	return e.command(ctx, "ssh", append(args, "--", e.destination.host)...)
}

// command prepares a local program that the SSH config calls for.
func (e *endpoint) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	if e.options.AgentSocket != "" {
		cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK="+e.options.AgentSocket)
	}
	return cmd
}

// stop closes a program's pipes, and kills it if it does not take the hint.
func stop(program *child.Process) {
	program.ClosePipes()
	select {
	case <-program.Exited:
	case <-time.After(stopGrace):
		program.Kill()
	}
}

// output runs a local program. Its error quotes what the program complained of.
func output(cmd *exec.Cmd) (string, error) {
	reply, err := child.Output(cmd, math.MaxInt)
	if reply.Code != 0 {
		err = errors.New(cmp.Or(transport.OneLine(reply.Stderr), fmt.Sprint(cmd.ProcessState)))
	}
	return reply.Stdout, err
}
