package local

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"jobmon/transport"
)

const (
	// closeGrace lets an abandoned command finish what it has begun.
	closeGrace = 30 * time.Second
	// drainGrace is how long a pipe may stay open and empty once the command
	// has exited. Only a process that it left behind keeps it so.
	drainGrace = time.Second
)

type process struct {
	stdin, stdout *os.File

	open    context.Context
	abandon context.CancelFunc

	exited chan struct{} // closed once exit and err are set
	exit   transport.Exit
	err    error
}

// start runs a command, which is abandoned when login ends.
func start(login context.Context, command string) (*process, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()

	p := &process{stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	stderr := &transport.Tail{Limit: transport.StderrLimit}
	alive, kill := context.WithCancel(context.Background())
	cmd := shell(alive, command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, stderr
	cmd.WaitDelay = drainGrace
	cmd.Dir = loginDirectory()
	if err := cmd.Start(); err != nil {
		kill()
		p.closePipes()
		return nil, err
	}

	p.open, p.abandon = context.WithCancel(login)
	context.AfterFunc(p.open, func() {
		defer kill()
		p.closePipes()
		select {
		case <-p.exited:
		case <-time.After(closeGrace):
		}
	})
	go func() {
		defer close(p.exited)
		err := cmd.Wait()
		switch {
		case p.open.Err() != nil:
			p.err = closedError()
		case cmd.ProcessState == nil:
			p.err = &transport.Error{Kind: transport.Unreachable, Err: err}
		default:
			p.exit = transport.Exit{Code: exitCode(cmd.ProcessState), Stderr: stderr.String()}
		}
		p.limitRead()
	}()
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

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// limitRead has no effect on Windows, whose pipes take no deadline.
func (p *process) limitRead() { _ = p.stdout.SetReadDeadline(time.Now().Add(drainGrace)) }

func (p *process) Read(b []byte) (int, error) {
	if p.hasExited() {
		p.limitRead()
	}
	n, err := p.stdout.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

func (p *process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

func (p *process) CloseWrite() error { return p.stdin.Close() }

func (p *process) Wait() (transport.Exit, error) {
	select {
	case <-p.exited:
	case <-p.open.Done():
	}
	if !p.hasExited() {
		return transport.Exit{}, closedError()
	}
	return p.exit, p.err
}

func (p *process) Close() error {
	p.abandon()
	p.closePipes()
	return nil
}

func (p *process) closePipes() {
	_ = p.stdin.Close()
	_ = p.stdout.Close()
}
