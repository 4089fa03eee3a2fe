package link

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/marker"
	"jobmon/transport"
)

const (
	// proofPatience is how long a borrowed line has for its first answer. Its
	// lender may not know yet that it is dead.
	proofPatience = time.Second
	// maxBorrowedBytes keeps bulk off the lender's line, where it would hold up
	// others and be copied once more.
	maxBorrowedBytes = 2 << 20
)

var errNoLoan = errors.New("no line is borrowed")

// A loan is tried once, and ends for good at the first trouble.
type loan struct {
	asked   sync.Once
	session atomic.Pointer[session]
	proven  atomic.Bool
	moved   atomic.Int64
}

func (l *loan) alive() bool {
	s := l.session.Load()
	return s != nil && s.alive()
}

func (l *loan) end() {
	l.asked.Do(func() {})
	if s := l.session.Swap(nil); s != nil {
		s.process.Close()
	}
}

// needsNewLogin is true for what an old login cannot stand for: a job gets the
// groups, limits and PATH of a login made now, and an empty request proves one.
func needsNewLogin(r *marker.Request) bool {
	return r.Launch != nil || r.Upload != nil || r.Doctor != nil || r.Reboot != nil || *r == marker.Request{}
}

// doBorrowed is Do over another process's line. It gives errNoLoan if the call
// is still to be made.
func (l *Link) doBorrowed(ctx context.Context, call *Call) (*Answer, error) {
	if l.sharing.Role != Borrow {
		return nil, errNoLoan
	}
	if needsNewLogin(&call.Request) {
		l.loan.end()
	}
	l.loan.asked.Do(func() { l.loan.session.Store(l.sharing.borrow(ctx)) })
	borrowed := l.loan.session.Load()
	if borrowed == nil {
		return nil, errNoLoan
	}
	patience := call.Patience
	if !l.loan.proven.Load() {
		patience = min(patience, proofPatience)
	}
	patient, stop := context.WithTimeout(ctx, patience)
	defer stop()
	answer, err := borrowed.call(patient, &call.Request, call.Body)
	if answer == nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if answer == nil {
		l.loan.end()
		return nil, errNoLoan
	}
	if l.loan.proven.Store(true); l.loan.moved.Add(int64(len(answer.Body))) > maxBorrowedBytes {
		l.loan.end()
	}
	return answer, err
}

// borrow returns nil if no line is offered.
func (s *Sharing) borrow(ctx context.Context) *session {
	dir, err := os.Open(s.Dir)
	if err != nil {
		return nil
	}
	defer dir.Close()
	name := s.socketName(ctx)
	if name == "" {
		return nil
	}
	lender, err := net.DialTimeout("unix", socketPath(dir, name), proofPatience)
	if err != nil {
		return nil
	}
	_ = marker.WriteFrame(lender, 0, s.claim(), nil) // the session finds out
	return newSession(lent{lender})
}

// lent lets a lender stand in for an agent's process.
type lent struct{ net.Conn }

func (l lent) Read(b []byte) (int, error) {
	_ = l.SetReadDeadline(time.Now().Add(silentAfter))
	return l.Conn.Read(b)
}

func (lent) CloseWrite() error { return errors.ErrUnsupported }

func (lent) Wait() (transport.Exit, error) { return transport.Exit{}, errNoLoan }
