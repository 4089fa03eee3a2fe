package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller/run/plan"
)

// An outlook is what is left to do in a run.
type outlook struct {
	// working is true if a lane runs or can be claimed, now or at retryAt.
	working bool
	retryAt time.Time
	// asking is the first lane with a question, and paused names what is paused.
	asking *Lane
	paused string
}

func (s *state) lookAhead() (o outlook) {
	for lane := range s.running {
		if lane.Stop == stopPause && lane.unknown() && (lane.Paused || lane.stage.Paused) {
			o.paused = lane.stage.step.ID
		} else {
			o.working = o.working || lane.holdsUp()
		}
	}
	for _, stage := range s.currents() {
		blocked := func(id string) bool { return !s.current(id).State.clears() }
		if stage.State == StatePending && (stage.Paused || s.Hold != "") && !slices.ContainsFunc(stage.step.Needs, blocked) {
			o.paused = stage.step.ID
		}
		if stage.State != StateRunning {
			continue
		}
		for _, lane := range stage.lanes {
			switch {
			case lane.State == StateWaiting && o.asking == nil:
				o.asking = lane
			case lane.State != StatePending:
			case lane.Paused || stage.Paused || s.Hold != "":
				o.paused = stage.step.ID
			case lane.NotBefore.After(s.now):
				o.working, o.retryAt = true, earliest(o.retryAt, lane.NotBefore)
			default:
				o.working = true
			}
		}
	}
	return o
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// conclude sets the run's condition from its stages.
func (s *state) conclude() (wake time.Time) {
	var o outlook
	if !s.Condition.Ended() {
		switch o = s.lookAhead(); {
		case !o.working && o.asking == nil && o.paused == "":
			s.end(s.outcome())
		case s.Hold != "":
			s.Condition, s.Reason = Paused, s.Hold
		case o.asking != nil:
			s.Condition, s.Reason = NeedsApproval, oneLine("%s: %s", o.asking.label(), o.asking.Work.Question)
		case !o.working:
			s.Condition, s.Reason = Paused, "step "+o.paused+" is paused"
		default:
			s.Condition, s.Reason = Running, ""
		}
	}
	s.Busy = o.working || len(s.running) > 0
	s.runClock(o.working)
	return earliest(o.retryAt, s.nextDeadline())
}

// outcome judges a run in which nothing can move.
func (s *state) outcome() (Condition, string) {
	var ran, hasChanges, changed bool
	var gaps, early []string
	for _, stage := range s.currents() {
		if stage.State == StateRejected {
			return Blocked, "step " + stage.step.ID + " was " + stage.Reason
		} else if !stage.State.clears() && stage.State != StatePending {
			return Failed, withReason(fmt.Sprintf("step %s %s", stage.step.ID, pastOf(stage.State)), stage.Reason)
		}
		changes := stage.step.Kind == plan.KindJob || stage.step.Kind == plan.KindReboot
		ran, hasChanges, changed = ran || len(stage.lanes) > 0, hasChanges || changes, changed || changes && len(stage.lanes) > 0
		if stage.Partial {
			gaps = append(gaps, stage.step.ID)
		} else if stage.Before != "" {
			early = append(early, stage.step.ID)
		}
	}
	if len(gaps) > 0 {
		return Done, "some lanes of " + strings.Join(gaps, ", ") + " did not succeed"
	} else if len(early) > 0 {
		return Done, strings.Join(early, ", ") + " began before a requeued lane had succeeded; rerun --from " + early[0] + " catches up"
	} else if !ran || hasChanges && !changed {
		return NoOp, "no step had anything to do"
	}
	return Done, ""
}

func pastOf(state State) string {
	if state == StateFailed {
		return "failed"
	}
	return "was " + string(state)
}

// end gives the run its outcome. That fences new work; what still runs joins
// the queue of jobs to stop.
func (s *state) end(outcome Condition, reason string) {
	s.Condition, s.Reason, s.CompletedAt, s.Hold = outcome, oneLine("%s", reason), s.now, ""
	for _, step := range s.plan.Order {
		for _, stage := range s.stages[step.ID] {
			if stage.State != StateRunning {
				continue
			} else if !slices.ContainsFunc(stage.lanes, (*Lane).holdsUp) {
				s.judge(stage)
				continue
			}
			for _, lane := range stage.lanes {
				s.stop(lane, stopRunEnded, "the run ended "+string(outcome))
			}
			stage.Halted = true
			s.endStage(stage, StateCanceled, "the run ended "+string(outcome))
		}
	}
	s.tell("run-ended", "%s", withReason(s.summary().Outcome(), s.Reason))
}

// reopen lets a run that has ended go on from where its end cut it short.
func (s *state) reopen() {
	if !s.Condition.Ended() {
		return
	}
	s.Condition, s.Reason, s.CompletedAt, s.Monitor = Running, "", time.Time{}, ""
	s.Reopened++
	s.tell("run-reopened", "the run goes on")
	for _, stage := range s.currents() {
		if !stage.Halted {
			continue
		}
		for _, lane := range stage.lanes {
			if lane.Stop == stopRunEnded && lane.State == StateRunning {
				lane.Stop = stopPause
				s.touchLane(lane)
			} else if lane.Stop == stopRunEnded {
				s.queue(lane)
			}
		}
		s.revive(stage)
	}
}

// revive takes back a stage's end.
func (s *state) revive(ended *stage) {
	if ended.State = StateRunning; len(ended.lanes) == 0 {
		ended.State = StatePending
	}
	ended.Reason, ended.EndedAt, ended.Partial, ended.Halted = "", time.Time{}, false, false
	s.touch(ended)
}
