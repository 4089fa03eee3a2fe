package readiness

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"jobmon/transport"
)

const loginTime = 200 * time.Millisecond

// awaitFor waits on a simulated clock, and returns how long that took too.
func awaitFor(t *testing.T, limit time.Duration, target Target) (Ladder, time.Duration, error) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	began := time.Now()
	ladder, err := Await(ctx, target, nil, nil)
	return ladder, time.Since(began), err
}

// A lossyHost loses, for good, each connection that is begun before it opens.
type lossyHost struct {
	opens           time.Time
	accepts, jumped bool // it accepts those connections; it is behind a jump host
	logins, scouts  atomic.Int32
}

func (h *lossyHost) target() Target {
	target := sshTarget(func(ctx context.Context) error {
		h.logins.Add(1)
		if !time.Now().Before(h.opens) {
			return sleep(ctx, loginTime)
		}
		if err := sleep(ctx, 10*time.Second); err != nil {
			return err
		}
		return &transport.Error{Kind: transport.Unreachable, PortOpen: h.accepts, Err: context.DeadlineExceeded}
	})
	target.Endpoint = fakeEndpoint{dial: func(ctx context.Context) (net.Conn, error) {
		h.scouts.Add(1)
		if !h.jumped {
			httptrace.ContextClientTrace(ctx).ConnectStart("tcp", "web:22")
		}
		near, far := net.Pipe()
		if !time.Now().Before(h.opens) {
			go far.Write([]byte("S")) //nolint:errcheck // the scout may have left
		} else if !h.accepts {
			return nil, sleep(ctx, time.Hour)
		}
		return near, nil
	}}
	return target
}

func TestAwaitSeesAHostWithinASecond(t *testing.T) {
	for accepts, longest := range map[bool]time.Duration{false: 25 * time.Second, true: 5 * time.Second} {
		for dark := 400 * time.Millisecond; dark < longest; dark += 130 * time.Millisecond {
			synctest.Test(t, func(t *testing.T) {
				host := &lossyHost{opens: time.Now().Add(dark), accepts: accepts}
				target := host.target()
				target.Machine = fakeMachine{delay: time.Hour}
				if _, took, err := awaitFor(t, time.Minute, target); err != nil || took > dark+time.Second {
					t.Errorf("accepts=%v, dark for %v: took %v, %v", accepts, dark, took, err)
				}
			})
		}
	}
}

func TestAwaitRescuesALoginLostJustBeforeTheHostOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := &lossyHost{opens: time.Now().Add(10*time.Second + pollInterval + time.Millisecond)}
		if _, _, err := awaitFor(t, time.Until(host.opens)+time.Second, host.target()); err != nil {
			t.Error(err)
		}
	})
}

func TestScoutsThatCannotBeRecalledAreFew(t *testing.T) {
	for host, most := range map[*lossyHost]int32{{accepts: true}: maxMuteScouts, {jumped: true}: 30} {
		synctest.Test(t, func(t *testing.T) {
			host.opens = time.Now().Add(time.Hour)
			if _, _, err := awaitFor(t, time.Minute, host.target()); err == nil || host.scouts.Load() > most {
				t.Errorf("accepts=%v: %d scouts, %v", host.accepts, host.scouts.Load(), err)
			}
		})
	}
}

func TestASlowLoginIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := &lossyHost{}
		target := host.target()
		target.Login = func(ctx context.Context) error {
			host.logins.Add(1)
			return sleep(ctx, 8*time.Second)
		}
		if _, _, err := awaitFor(t, time.Minute, target); err != nil || host.logins.Load() != 1 || host.scouts.Load() != 1 {
			t.Errorf("%d logins, %d scouts, %v", host.logins.Load(), host.scouts.Load(), err)
		}
	})
}

func TestAwaitEarnsNoPenalty(t *testing.T) {
	for failure, penalty := range map[*transport.Error]time.Duration{errHungUp: time.Second, errDenied: 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began, expiry := time.Now(), time.Now()
			target := sshTarget(func(context.Context) error {
				switch age := time.Since(began); {
				case age < time.Second:
					return errRefused
				case age > time.Minute:
					return nil
				}
				if expiry = time.Now().Add(max(0, time.Until(expiry)) + penalty); time.Until(expiry) > 15*time.Second {
					t.Fatalf("%v: sshd would refuse the source after %v", failure, time.Since(began))
				}
				return failure
			})
			if _, took, err := awaitFor(t, time.Hour, target); err != nil || took > time.Minute+penalty {
				t.Errorf("%v: took %v, %v", failure, took, err)
			}
		})
	}
}

func TestAwaitEarnsNoBanFromAHostThatWasUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures []time.Time
		ladder, _, err := awaitFor(t, time.Hour, sshTarget(func(context.Context) error {
			if failures = append(failures, time.Now()); len(failures) >= 5 && time.Since(failures[len(failures)-5]) <= 10*time.Minute {
				t.Fatalf("five failures within ten minutes: %v", failures)
			}
			return errDenied
		}))
		if !errors.Is(err, context.DeadlineExceeded) || len(failures) < 10 || ladder.Highest() != "tcp-22-open" {
			t.Errorf("%d logins, %+v, %v", len(failures), ladder, err)
		}
	})
}

func TestAwaitGivesUpOnWhatWaitingCannotMend(t *testing.T) {
	for _, failure := range []*transport.Error{{Kind: transport.HostKey}, {Kind: transport.Config}, {Kind: transport.Auth, PasswordRejected: true}} {
		synctest.Test(t, func(t *testing.T) {
			failure.Err = errors.New("no")
			if _, took, err := awaitFor(t, time.Hour, sshTarget(func(context.Context) error { return failure })); !errors.Is(err, failure) || took != 0 {
				t.Errorf("%s: got %v after %v", failure.Kind, err, took)
			}
		})
	}
	if _, err := Await(t.Context(), sshTarget(nil), mustParse(t, "vm"), nil); err == nil || !strings.Contains(err.Error(), "has no vm") {
		t.Errorf("a vm probe with no VM: got %v", err)
	}
}

func TestAwaitFollowsTheHypervisor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := sshTarget(func(context.Context) error { return nil })
		target.Machine = fakeMachine{delay: 50 * time.Millisecond, from: time.Now().Add(5100 * time.Millisecond)}
		if _, took, err := awaitFor(t, time.Minute, target); err != nil || took < 5100*time.Millisecond || took > 6*time.Second {
			t.Errorf("a paused VM: took %v, %v", took, err)
		}
		target.Login = func(context.Context) error { return errRefused }
		target.Machine = fakeMachine{delay: 2 * time.Second}
		if ladder, _, _ := awaitFor(t, 5*time.Second, target); ladder.Highest() != vmRunning {
			t.Errorf("a slow hypervisor: got %q", outline(ladder))
		}
	})
}
