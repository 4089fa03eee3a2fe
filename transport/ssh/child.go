package ssh

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"jobmon/transport"
)

// stopGrace lets a program whose pipes were closed clean up before it is killed.
const stopGrace = time.Second

// A child is a local program that carries a link on its standard streams.
type child struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        transport.Tail
	exited        chan struct{}
}

func startChild(cmd *exec.Cmd) (*child, error) {
	c := &child{cmd: cmd, stderr: transport.Tail{Limit: transport.StderrLimit}, exited: make(chan struct{})}
	theirIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirOut.Close()
	c.stdin, c.stdout = stdin, stdout
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, &c.stderr
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // the outcome is read from cmd.ProcessState
	}()
	return c, nil
}

func (c *child) Read(b []byte) (int, error) { return c.stdout.Read(b) }

func (c *child) Write(b []byte) (int, error) { return c.stdin.Write(b) }

// stop closes the pipes, and kills a program that does not take the hint.
func (c *child) stop() {
	_ = c.stdin.Close()
	_ = c.stdout.Close()
	select {
	case <-c.exited:
	case <-time.After(stopGrace):
		_ = c.cmd.Process.Kill()
	}
}
