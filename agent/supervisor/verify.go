package supervisor

import (
	"context"
	"sync"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/probe"
	"jobmon/marker"
)

// A verifier gathers the readings of a job's verify probes, from this host and
// from controllers, until they decide.
type verifier struct {
	*journal
	spec *marker.Spec
	// beforeVerdict runs before the deciding reading is recorded.
	beforeVerdict func()
	decided       chan struct{}

	// one lets one reading in at a time.
	one  sync.Mutex
	over bool
}

// begin opens verification in this boot. What an earlier boot proved is void.
func (v *verifier) begin() {
	v.one.Lock()
	defer v.one.Unlock()
	state := v.current()
	rebooted := state.Boot() != host.Now().Boot
	if state.Checks != nil && !rebooted {
		return
	}
	offset := v.log.Stats().Size
	if rebooted {
		v.log.Notef("BOOT verifying in the new boot")
	}
	_ = v.record(func(state *marker.State, now marker.Stamp) {
		if rebooted {
			openEpoch(state, now, offset)
		}
		state.Checks = make(marker.Checks, len(v.spec.Verify))
	})
}

// take enters one try of a probe, and reports whether more are wanted.
func (v *verifier) take(index int, reading marker.Reading) (more bool) {
	v.one.Lock()
	defer v.one.Unlock()
	checks := v.current().Checks
	if v.over || index < 0 || index >= len(checks) || checks[index].Closed {
		return false
	}
	now, check := host.Now(), &checks[index]
	news := check.Outcome != reading.Outcome
	if check.FirstTry.IsZero() {
		check.FirstTry = now
	}
	check.Reading = reading
	check.Closed = reading.Outcome == marker.Pass || now.Since(check.FirstTry) >= v.spec.VerifyTimeout
	if news || check.Closed {
		v.log.Notef("VERIFY %s %s: %s", v.spec.Verify[index].Text, reading.Outcome, reading.Summary)
	}
	deciding, over := checks.Deciding()
	if !over {
		v.change(func(state *marker.State, _ marker.Stamp) bool {
			state.Checks = checks
			return news || check.Closed
		})
		return !check.Closed
	}
	verdict := map[marker.Outcome]string{marker.Pass: "VERIFIED", marker.No: "FAILED verify", marker.Unreadable: "UNVERIFIED"}
	v.decide(verdict[checks[deciding].Outcome], func(state *marker.State) { state.Checks = checks })
	return false
}

func (v *verifier) cancel() {
	v.one.Lock()
	defer v.one.Unlock()
	if !v.over {
		v.decide("FAILED canceled: canceled while it was verified", func(state *marker.State) { state.VerifyCanceled = true })
	}
}

func (v *verifier) decide(verdict string, edit func(*marker.State)) {
	v.over = true
	v.beforeVerdict()
	v.log.Notef("%s-%s", v.spec.ID, verdict)
	_ = v.record(func(state *marker.State, now marker.Stamp) {
		edit(state)
		state.Verified = now
	})
	close(v.decided)
}

// verify runs the host's probes and waits for the controller's. It returns
// false if this supervisor was stopped first.
func (s *supervisor) verify() (decided bool) {
	s.verifier.begin()
	s.ready(nil)
	ctx, stop := context.WithCancel(s.stopped)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer stop()
	for index, p := range s.spec.Verify {
		if p.OnHost {
			probing.Go(func() { s.tryUntilClosed(ctx, index) })
		}
	}
	select {
	case <-s.verifier.decided:
	case <-s.canceled.Done():
		s.verifier.cancel()
	case <-s.stopped.Done():
	}
	return closed(s.verifier.decided)
}

func (s *supervisor) tryUntilClosed(ctx context.Context, index int) {
	for tries := 0; ; tries++ {
		reading := marker.Reading{Outcome: marker.Unreadable, Summary: "the job's supervisor, which had its rights, is gone"}
		if s.hasJobsRights() {
			reading = probe.Run(ctx, s.spec.Verify[index], s.place())
		}
		if s.hasJobsRights() && !s.canMask() && s.spec.Verify[index].Kind == "cmd" {
			reading = marker.Reading{Outcome: reading.Outcome, Summary: "its output is not kept, since it may hold a secret"}
		}
		// What a probe finds while the host goes down says nothing of the job.
		if ctx.Err() != nil || reading.Outcome != marker.Pass && s.wouldClose(index) && host.ShuttingDown() {
			return
		}
		if !s.verifier.take(index, reading) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(marker.VerifyPause(tries, s.spec.VerifyTimeout)):
		}
	}
}

func (s *supervisor) wouldClose(index int) bool {
	first := s.current().Checks[index].FirstTry
	return !first.IsZero() && host.Now().Since(first) >= s.spec.VerifyTimeout
}
