package ssh

import (
	"bytes"
	"crypto/rand"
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

// output runs a local program. Its error quotes what the program complained of.
//
// A process that the program leaves behind may hold its stdout open, and on a
// busy machine any time limit can cut the output short. So the end is a mark,
// written to the same pipe once the program has exited.
func output(cmd *exec.Cmd) (string, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer ours.Close()
	stderr := transport.Tail{Limit: transport.StderrLimit}
	cmd.Stdout, cmd.Stderr = theirs, &stderr
	mark, ran := []byte(rand.Text()), make(chan error, 1)
	go func() {
		defer theirs.Close()
		ran <- cmd.Run()
		_, _ = theirs.Write(mark) // if this fails, so does the read
	}()
	var text []byte
	for block, searched := make([]byte, 32<<10), 0; !bytes.Contains(text[searched:], mark); {
		n, err := ours.Read(block)
		if err != nil {
			return "", err
		}
		searched, text = max(0, len(text)-len(mark)), append(text, block[:n]...)
	}
	text, _, _ = bytes.Cut(text, mark)
	if err = <-ran; errors.Is(err, exec.ErrWaitDelay) {
		err = nil // it succeeded, and left a process behind
	} else if errors.As(err, new(*exec.ExitError)) && stderr.String() != "" {
		err = errors.New(oneLine(stderr.String()))
	}
	return string(text), err
}
