package ssh

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// chunkSize is the most that one call on a channel moves.
const chunkSize = 256 << 10

// signalNumbers has the signals that RFC 4254 names, with Linux's numbers.
var signalNumbers = map[string]uint32{
	"HUP": 1, "INT": 2, "QUIT": 3, "ILL": 4, "ABRT": 6, "FPE": 8, "KILL": 9,
	"USR1": 10, "SEGV": 11, "USR2": 12, "PIPE": 13, "ALRM": 14, "TERM": 15,
}

// unnamedSignal is the exit code for any other signal, as ssh gives it.
const unnamedSignal = 255

// A process is a session. Calls on its channel go through Await, on buffers of
// their own, because sshd does not confirm the close of a channel, and so
// unblock them, while its command runs.
type process struct {
	conn    *conn
	channel channel
	open    context.Context
	abandon context.CancelCauseFunc

	received []byte
	writing  sync.Mutex

	ended chan struct{} // closed once exit and err are set
	exit  transport.Exit
	err   error
}

func newProcess(c *conn, session channel) *process {
	p := &process{conn: c, channel: session, ended: make(chan struct{})}
	p.open, p.abandon = context.WithCancelCause(context.Background())
	context.AfterFunc(p.open, func() { _ = session.Close() })
	go p.collect()
	return p
}

// collect gathers standard error and the exit code until the channel closes.
func (p *process) collect() {
	defer close(p.ended)
	defer p.conn.busy.Store(false)
	stderr := transport.Tail{Limit: transport.StderrLimit}
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(&stderr, p.channel.Stderr()) })

	var code *uint32
	for request := range p.channel.requests {
		if reported, ok := exitCode(request); ok {
			code = &reported
		}
		_ = request.Reply(false, nil)
	}
	// The exit code can overtake the output, so it counts only if the channel
	// closed before the link did.
	cause := p.conn.link.err()
	copying.Wait()
	switch {
	case p.open.Err() != nil:
		p.err = lost("wait for the command", net.ErrClosed)
	case cause != nil:
		p.err = lost("lost the connection", cause)
	case code == nil:
		p.err = lost("wait for the command", errors.New("the session ended with no exit code"))
	default:
		p.exit = transport.Exit{Code: *code, Stderr: stderr.String()}
	}
}

func exitCode(request *ssh.Request) (uint32, bool) {
	switch request.Type {
	case "exit-status":
		var status struct{ Code uint32 }
		err := ssh.Unmarshal(request.Payload, &status)
		return status.Code, err == nil
	case "exit-signal":
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		err := ssh.Unmarshal(request.Payload, &signal)
		if number, ok := signalNumbers[signal.Name]; ok {
			return 128 + number, err == nil
		}
		return unnamedSignal, err == nil
	}
	return 0, false
}

func (p *process) Read(b []byte) (int, error) {
	size := min(len(b), chunkSize)
	if len(p.received) < size {
		p.received = make([]byte, size)
	}
	buffer := p.received[:size]
	n, err := transport.Await(p.open, func() (int, error) { return p.channel.Read(buffer) })
	return copy(b, buffer[:n]), err
}

func (p *process) Write(b []byte) (int, error) {
	written := 0
	for written < len(b) {
		chunk := bytes.Clone(b[written:min(len(b), written+chunkSize)])
		n, err := p.send(func() (int, error) { return p.channel.Write(chunk) })
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (p *process) CloseWrite() error {
	_, err := p.send(func() (int, error) { return 0, p.channel.CloseWrite() })
	if errors.Is(err, io.ErrClosedPipe) {
		return nil // the command has ended, and its input with it
	}
	return err
}

func (p *process) send(call func() (int, error)) (int, error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	n, err := transport.Await(p.open, call)
	switch cause := p.conn.link.err(); {
	case err != nil && cause != nil:
		err = lost("lost the connection", cause)
	case errors.Is(err, io.EOF):
		err = io.ErrClosedPipe
	}
	return n, err
}

func (p *process) Wait() (transport.Exit, error) {
	select {
	case <-p.ended:
	case <-p.open.Done():
	}
	select {
	case <-p.ended:
		return p.exit, p.err
	default:
		return transport.Exit{}, lost("wait for the command", net.ErrClosed)
	}
}

func (p *process) Close() error {
	p.abandon(net.ErrClosed)
	return nil
}
