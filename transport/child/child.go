// Package child runs a program on this machine with pipes for its standard
// streams. It loses no output and never waits for a process that the program
// leaves behind, however busy the machine is.
package child

import (
	"errors"
	"io"
	"os"
	"os/exec"

	"jobmon/transport"
)

// An End says when a program's standard output is over.
type End int

const (
	// AtExit ends it with the program, whatever else still holds it open.
	AtExit End = iota
	// AtClose ends it when nothing holds it open, before or after the exit.
	AtClose
)

// A Process is a running program. It reads standard output and writes standard
// input.
type Process struct {
	// Exited is closed once the program has exited, and State and Stderr are final.
	Exited <-chan struct{}

	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr transport.Tail
}

// Start starts the command. The caller must call ClosePipes.
func Start(cmd *exec.Cmd, end End) (*Process, error) {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdin.Close()
	stdout, stdoutErr := newPipe()
	stderr, stderrErr := newPipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirStdin, stdout.writer, stderr.writer
	if err = errors.Join(stdoutErr, stderrErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		for _, file := range []*os.File{stdin, stdout.reader, stdout.writer, stderr.reader, stderr.writer} {
			_ = file.Close()
		}
		return nil, err
	}
	if end == AtClose {
		_ = stdout.writer.Close()
	}

	exited := make(chan struct{})
	p := &Process{Exited: exited, cmd: cmd, stdin: stdin, stdout: stdout, stderr: transport.Tail{Limit: transport.StderrLimit}}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		if end == AtExit {
			go stdout.seal()
		}
		stderr.seal()
	}()
	go func() {
		defer close(exited)
		defer stderr.Close()
		_, _ = io.Copy(&p.stderr, stderr)
	}()
	return p, nil
}

func (p *Process) Read(b []byte) (int, error) { return p.stdout.Read(b) }

func (p *Process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// CloseWrite ends standard input.
func (p *Process) CloseWrite() error { return p.stdin.Close() }

// ClosePipes unblocks Read and Write. The program runs on.
func (p *Process) ClosePipes() {
	_ = p.stdin.Close()
	_ = p.stdout.Close()
}

// Kill ends the program alone.
func (p *Process) Kill() { _ = p.cmd.Process.Kill() }

// State waits for the exit. It is nil, whose ExitCode is -1, if the system lost it.
func (p *Process) State() *os.ProcessState {
	<-p.Exited
	return p.cmd.ProcessState
}

// Stderr waits for the exit, and returns the end of standard error.
func (p *Process) Stderr() string {
	<-p.Exited
	return p.stderr.String()
}

// A Reply is how a program ended. Its code is -1 after a signal.
type Reply struct {
	Code           int
	Stdout, Stderr string
}

// Output runs the command with no input, and keeps the last limit bytes of its
// standard output. An exit code other than 0 is not an error.
func Output(cmd *exec.Cmd, limit int) (Reply, error) {
	p, err := Start(cmd, AtExit)
	if err != nil {
		return Reply{}, err
	}
	defer p.ClosePipes()
	_ = p.CloseWrite()
	stdout := transport.Tail{Limit: limit}
	if _, err := io.Copy(&stdout, p); err != nil {
		return Reply{}, err
	}
	return Reply{Code: p.State().ExitCode(), Stdout: stdout.String(), Stderr: p.Stderr()}, nil
}
