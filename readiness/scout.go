package readiness

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/transport"
)

const (
	scoutInterval = 350 * time.Millisecond
	// A jump host goes on with a connection that was given up, and all of them
	// reach sshd in the end. One in this many intervals earns no penalty.
	jumpSpacing = 6
	// A first SYN is sent again after a second. An answer slower than this may
	// be to the second one.
	promptAnswer = 900 * time.Millisecond
	// maxMuteScouts bounds the connections left on a port that accepts and says
	// nothing. sshd may accept them all at once later, and by default MaxStartups
	// drops the tenth.
	maxMuteScouts = 8
)

// scouts rescue a login whose packets were dropped. TCP would try again only
// after ever longer pauses, and overlapping logins could send a bad password
// many times. So while a login hangs, bare connections look for the moment at
// which the server answers, and then the login starts afresh.
type scouts struct {
	target Target
	// heard is true while the server is known to answer.
	heard bool
	// lost is true if the last login ran out of time, so the next likely will.
	lost bool
	// mute counts the scouts that have connected since the port was last shut.
	mute atomic.Int32
	// direct is true once a scout was seen to connect from this machine.
	direct atomic.Bool
}

func (s *scouts) login(ctx context.Context) error {
	var err error
	if s.heard || s.target.LoginName == LocalLogin {
		err = s.target.Login(ctx)
	} else {
		err = s.scoutedLogin(ctx)
	}
	s.lost = err != nil && timedOut(err)
	s.heard = err == nil || asFailure(err).PortOpen && !s.lost
	if err == nil || !asFailure(err).PortOpen {
		s.mute.Store(0)
	}
	return err
}

func (s *scouts) scoutedLogin(ctx context.Context) error {
	attempt, abandon := context.WithCancel(ctx)
	defer abandon()
	stuck := start(func() (bool, error) {
		stuck := s.search(attempt)
		if stuck {
			abandon()
		}
		return stuck, nil
	})
	err := s.target.Login(attempt)
	abandon()
	<-stuck.done
	if stuck.value && err != nil && asFailure(err).Kind == transport.Unreachable && ctx.Err() == nil {
		return s.target.Login(ctx)
	}
	return err
}

// search sends scouts until one is answered. It reports whether that shows the
// login to be stuck: after a prompt answer to the first, it may be only slow.
func (s *scouts) search(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	var out sync.WaitGroup
	defer out.Wait()
	defer cancel()
	answers := make(chan bool, 1)
	ticker := time.NewTicker(scoutInterval)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return false
		case stuck := <-answers:
			return stuck
		case <-ticker.C:
		}
		if mute := s.mute.Load(); mute >= maxMuteScouts || tick%s.spacing(mute) != 0 {
			continue
		}
		out.Go(func() {
			if sent := time.Now(); s.scout(ctx) {
				select {
				case answers <- s.lost || tick > 0 || time.Since(sent) > promptAnswer:
				default:
				}
			}
		})
	}
}

// spacing returns the number of intervals from one scout to the next.
func (s *scouts) spacing(mute int32) int {
	switch {
	case mute > 0:
		return 2
	case s.direct.Load():
		return 1
	}
	return jumpSpacing
}

// scout reports whether the login port answers: with a refusal, with SSH's
// greeting, or for WS-Man, which has none, by accepting.
func (s *scouts) scout(ctx context.Context) bool {
	name, port, err := s.target.Endpoint.Address(ctx)
	if err != nil {
		return false
	}
	// A net.Dialer reports to this trace too.
	dialing := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: func(_, _ string) { s.direct.Store(true) },
	})
	conn, err := s.target.Endpoint.Dial(dialing, net.JoinHostPort(name, strconv.Itoa(port)))
	if err != nil {
		return errors.Is(err, transport.ErrRefused)
	}
	defer conn.Close()
	if s.target.LoginName != KindSSH {
		return true
	}
	s.mute.Add(1)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = conn.Read(make([]byte, 1))
	return ctx.Err() == nil
}
