package local

import (
	"context"
	"errors"
	"os"
	"time"

	"jobmon/transport"
	"jobmon/transport/child"
)

// closeGrace lets an abandoned command finish what it has begun.
const closeGrace = 30 * time.Second

type process struct {
	*child.Process
	open    context.Context
	abandon context.CancelFunc
}

// start runs a command, which is abandoned when login ends.
func start(login context.Context, command string) (*process, error) {
	alive, kill := context.WithCancel(context.Background())
	cmd := shell(alive, command)
	cmd.Dir = loginDirectory()
	started, err := child.Start(cmd, child.AtExit)
	if err != nil {
		kill()
		return nil, err
	}
	p := &process{Process: started}
	p.open, p.abandon = context.WithCancel(login)
	context.AfterFunc(p.open, func() {
		defer kill()
		p.ClosePipes()
		select {
		case <-p.Exited:
		case <-time.After(closeGrace):
		}
	})
	return p, nil
}

// loginDirectory is the home directory or, as with sshd, the root for an
// account that has none.
func loginDirectory() string {
	home, _ := os.UserHomeDir()
	if _, err := os.Stat(home); err != nil {
		return string(os.PathSeparator)
	}
	return home
}

// Wait gives no exit code for an abandoned command: its closed pipes may be why
// it ended.
func (p *process) Wait() (transport.Exit, error) {
	select {
	case <-p.Exited:
	case <-p.open.Done():
	}
	switch {
	case p.open.Err() != nil:
		return transport.Exit{}, closedError()
	case p.State() == nil:
		return transport.Exit{}, &transport.Error{Kind: transport.Unreachable, Err: errors.New("the shell's exit code was lost")}
	}
	return transport.Exit{Code: exitCode(p.State()), Stderr: p.Stderr()}, nil
}

func (p *process) Close() error {
	p.abandon()
	p.ClosePipes()
	return nil
}
