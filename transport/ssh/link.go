package ssh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// A link is pinged after pingTicks of silence, and given up after deadTicks.
	// Ticks are counted, so that time spent suspended is not held against it.
	pingTicks = 3
	deadTicks = 12

	// A write that took this long waited for the peer to make room.
	blockedWrite = 250 * time.Millisecond
	// A read shorter than this is no bulk transfer, whose ACKs are prompt anyway.
	shortRead = 4 << 10
)

var errHungUp = errors.New("the host closed the connection")

// A link is the byte stream under a login. It knows whether the peer gives
// signs of life, and why it ended.
type link struct {
	net.Conn
	buffered *bufio.Reader
	open     context.Context // its cause is the link's first error
	end      context.CancelCauseFunc

	answered atomic.Bool // the peer has sent something
	active   atomic.Bool // there was a sign of life in this tick
}

func newLink(stream net.Conn) *link {
	l := &link{Conn: stream}
	l.open, l.end = context.WithCancelCause(context.Background())
	l.buffered = bufio.NewReaderSize(readerFunc(l.receive), 64<<10)
	return l
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

func (l *link) Read(b []byte) (int, error) { return l.buffered.Read(b) }

func (l *link) receive(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	if n > 0 {
		l.answered.Store(true)
		l.active.Store(true)
		if socket, ok := l.Conn.(*net.TCPConn); ok && n < shortRead {
			acknowledge(socket)
		}
	}
	l.record(err)
	return n, err
}

// Write counts a peer that makes room as alive: during an upload on a slow
// link, a ping waits in line behind the data.
func (l *link) Write(b []byte) (int, error) {
	began := time.Now()
	n, err := l.Conn.Write(b)
	if err == nil && time.Since(began) > blockedWrite {
		l.active.Store(true)
	}
	l.record(err)
	return n, err
}

func (l *link) record(err error) {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) {
		err = errHungUp
	}
	if err != nil {
		l.end(err)
	}
}

func (l *link) Close() error {
	l.fail(net.ErrClosed)
	return nil
}

func (l *link) fail(cause error) {
	l.end(cause)
	_ = l.Conn.Close()
}

// err returns why the link ended, or nil.
func (l *link) err() error { return context.Cause(l.open) }

// watch returns when open ends, or with an error when there has been no sign of
// life for too long. It calls ping, one call at a time, to provoke one.
func watch(open context.Context, tick time.Duration, active *atomic.Bool, ping func()) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var pinging atomic.Bool
	for quiet := 0; quiet < deadTicks; {
		select {
		case <-open.Done():
			return context.Cause(open)
		case <-ticker.C:
		}
		if quiet++; active.Swap(false) {
			quiet = 0
		}
		if quiet >= pingTicks && pinging.CompareAndSwap(false, true) {
			go func() {
				defer pinging.Store(false)
				ping()
			}()
		}
	}
	return fmt.Errorf("no answer for %v", deadTicks*tick)
}
