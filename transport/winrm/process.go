package winrm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"jobmon/internal/pause"
	"jobmon/transport"
)

const (
	// maxSend leaves room, after base64, for the envelope and its seal.
	maxSend   = (envelopeLimit - 4<<10) / 4 * 3
	firstSend = 16 << 10
	minSend   = 2 << 10
	// sendPace is how long one Send should take. Nothing comes back while a
	// request travels, so a large one on a slow link would pass for silence.
	sendPace = 2 * time.Second

	// emptyPollPause keeps a host that ends polls at once from being hammered.
	emptyPollPause = 50 * time.Millisecond
)

var errInputClosed = fmt.Errorf("send input: %w", io.ErrClosedPipe)

type process struct {
	shell *shell
	id    string

	stdout *io.PipeReader
	stderr transport.Tail
	// unwatch stops Close of the Conn from closing stdout.
	unwatch func() bool

	settle  sync.Once
	settled chan struct{}
	exit    transport.Exit
	failure error

	// sending is held across a Send: the host takes one at a time.
	sending     sync.Mutex
	sendSize    int
	sendCeiling int
	inputClosed bool
}

func newProcess(s *shell, id string) *process {
	p := &process{
		shell: s, id: id, settled: make(chan struct{}),
		stderr:   transport.Tail{Limit: transport.StderrLimit},
		sendSize: firstSend, sendCeiling: maxSend,
	}
	var sink *io.PipeWriter
	p.stdout, sink = io.Pipe()
	p.unwatch = context.AfterFunc(s.conn.open, p.abandon)
	go func() { sink.CloseWithError(p.receive(sink)) }()
	return p
}

func (p *process) Read(buffer []byte) (int, error) { return p.stdout.Read(buffer) }

func (p *process) Wait() (transport.Exit, error) {
	<-p.settled
	return p.exit, p.failure
}

func (p *process) Close() error {
	p.unwatch()
	p.abandon()
	<-p.shell.released
	return nil
}

func (p *process) abandon() {
	_ = p.fail(unreachable("run the command: %w", net.ErrClosed))
	_ = p.stdout.Close()
}

// fail gives up the shell, and returns the failure that Wait reports. That is
// nil if the command had already ended.
func (p *process) fail(err error) error {
	p.settle.Do(func() {
		p.failure = err
		close(p.settled)
	})
	p.shell.cancel(err)
	return p.failure
}

// receive copies output until the command ends. A Receive that got no answer is
// never repeated: the host has dropped the output that it carried.
func (p *process) receive(sink *io.PipeWriter) error {
	for emptyPolls := 0; ; {
		out, err := p.poll()
		if err != nil {
			return p.fail(err)
		}
		_, _ = p.stderr.Write(out.stderr)
		if out.exited {
			p.finish(out.exitCode)
		}
		if len(out.stdout) > 0 {
			if _, err := sink.Write(out.stdout); err != nil {
				return p.fail(unreachable("receive output: %w", err))
			}
		}
		if out.exited {
			return nil
		}
		if out.stdoutClosed {
			_ = sink.Close()
		}
		if emptyPolls++; len(out.stdout)+len(out.stderr) > 0 {
			emptyPolls = 0
		}
		if emptyPolls > 1 {
			pause.For(p.shell.open, emptyPollPause)
		}
	}
}

func (p *process) poll() (output, error) {
	c := p.shell.conn
	answer, err := c.pool.call(p.shell.open, receiveRequest(c.host.url(), p.shell.id, p.id))
	if isFault(err, faultTimedOut) {
		return output{}, nil
	}
	if err != nil {
		return output{}, err
	}
	out, err := answer.output()
	if err != nil {
		return out, unreachable("receive output: %w", err)
	}
	return out, nil
}

// finish records the exit and gives up the shell in the background.
func (p *process) finish(code uint32) {
	p.shell.finished.Store(&p.id)
	p.settle.Do(func() {
		p.exit = transport.Exit{Code: code, Stderr: p.stderr.String()}
		close(p.settled)
	})
	go func() {
		// The input that ended the command may still await its answer.
		p.sending.Lock()
		defer p.sending.Unlock()
		p.inputClosed = true
		p.shell.cancel(nil)
	}()
}

func (p *process) Write(data []byte) (written int, err error) {
	p.sending.Lock()
	defer p.sending.Unlock()
	for written < len(data) {
		size := min(p.sendSize, len(data)-written)
		started := time.Now()
		err := p.send(data[written:written+size], false)
		switch {
		case errors.Is(err, errTooLarge) && size > minSend:
			// The host's limit was lowered, and it read none of this.
			p.sendCeiling = max(minSend, size/2)
			p.sendSize = p.sendCeiling
		case err != nil:
			return written, p.sendFailed(err)
		default:
			written += size
			p.pace(size, time.Since(started))
		}
	}
	return written, nil
}

// pace sizes the next Send by how long a full one took.
func (p *process) pace(size int, took time.Duration) {
	if size == p.sendSize {
		scale := min(4, float64(sendPace)/float64(max(took, 1)))
		p.sendSize = min(max(int(float64(size)*scale), minSend), p.sendCeiling)
	}
}

func (p *process) CloseWrite() error {
	p.sending.Lock()
	defer p.sending.Unlock()
	err := p.send(nil, true)
	p.inputClosed = true
	if err == nil {
		return nil
	}
	if err = p.sendFailed(err); errors.Is(err, errInputClosed) {
		return nil
	}
	return err
}

func (p *process) send(data []byte, end bool) error {
	if p.inputClosed {
		return errInputClosed
	}
	c := p.shell.conn
	_, err := c.pool.call(p.shell.open, sendRequest(c.host.url(), p.shell.id, p.id, data, end))
	if isFault(err, faultPipeClosing, faultPipeEnded, faultUnknownShell) {
		// The command reads no more. The poll finds out how it ended.
		p.inputClosed = true
		return errInputClosed
	}
	return err
}

// sendFailed fails the process unless its input is merely closed. Even a Send
// that timed out may or may not have arrived, so nothing can follow it.
func (p *process) sendFailed(err error) error {
	if !errors.Is(err, errInputClosed) {
		if failure := p.fail(err); failure != nil {
			return failure
		}
	}
	return errInputClosed
}
