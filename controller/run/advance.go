package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller/run/plan"
)

// advance takes the state as far as it can go without news. Only a driver, which
// can then do the work, claims lanes. It returns when the passing of time alone
// could take it further, or zero.
func (s *state) advance(driving bool) (wake time.Time) {
	if !s.Condition.Ended() {
		s.applyBudgets()
	}
	for opened := 0; opened != len(s.Generations) && !s.Condition.Ended(); {
		opened = len(s.Generations)
		draining := s.windDown()
		for _, step := range s.plan.Order {
			if s.Condition.Ended() || opened != len(s.Generations) {
				break
			}
			stage := s.current(step.ID)
			if stage.State == StatePending && !stage.Paused && s.Hold == "" && (draining == 0 || stage.generation <= draining) {
				s.begin(stage)
			}
			if stage.State == StateRunning {
				s.tend(stage, driving && !s.overdue())
			}
		}
	}
	return s.conclude()
}

// windDown ends the stages that a later generation repeats. Their jobs are left
// to finish; it returns the oldest generation that has one, or 0.
func (s *state) windDown() (draining int) {
	for _, stages := range s.stages {
		for _, old := range stages[:len(stages)-1] {
			if !old.State.live() {
				continue
			}
			for _, lane := range old.lanes {
				if lane.State != StateRunning || !lane.mayHaveJob() {
					s.stop(lane, stopCancel, "a later generation repeats the step")
				}
			}
			if generation := max(old.generation, 1); !slices.ContainsFunc(old.lanes, (*Lane).holdsUp) {
				s.cutShort(old, "a later generation repeats the step")
			} else if draining == 0 || generation < draining {
				draining = generation
			}
		}
	}
	return draining
}

func (s *state) cutShort(ended *stage, reason string) {
	if ended.State == StatePending {
		ended.State = StateNeverStarted
		s.touch(ended)
	} else {
		s.endStage(ended, StateCanceled, reason)
	}
}

// begin starts a stage if all that it needs has cleared.
func (s *state) begin(next *stage) {
	step, reachable := next.step, len(next.step.Needs) == 0
	for _, id := range step.Needs {
		need := s.current(id)
		if !need.State.clears() {
			return
		}
		reachable = reachable || need.State != StateNotTaken
	}
	chosen := func(id string) bool { return slices.Contains(s.current(id).Route, step.ID) }
	if !reachable || len(step.Routes) > 0 && !slices.ContainsFunc(step.Routes, chosen) {
		s.endStage(next, StateNotTaken, "a route went another way")
		return
	}
	scope := s.scope(next, nil)
	if holds, err := step.If.Holds(scope); err != nil {
		s.endStage(next, StateFailed, "if: "+err.Error())
		return
	} else if !holds {
		s.endStage(next, StateSkipped, step.If.Text+" does not hold")
		return
	}
	if next.StartedAt = s.now; step.Kind == plan.KindRoute {
		s.route(next, scope)
		return
	}
	items, err := step.Items(scope, s.Groups[step.ID])
	total := len(items)
	for _, other := range s.currents() {
		total += len(other.lanes)
	}
	if err == nil && total > plan.MaxLanes {
		err = errTooManyLanes
	}
	if err != nil {
		s.endStage(next, StateFailed, err.Error())
		return
	}
	for index, item := range items {
		lane := &Lane{Index: index, Item: item, State: StatePending, stage: next}
		next.lanes = append(next.lanes, lane)
		s.touchLane(lane)
	}
	next.State = StateRunning
	s.touch(next)
	if step.Each == nil {
		s.tellOfStage(next, "step-started", "started")
	} else {
		s.tellOfStage(next, "step-started", "started with %s", plural(len(items), "lane"))
	}
}

var errTooManyLanes = fmt.Errorf("the run would have more than %d lanes", plan.MaxLanes)

func (s *state) route(router *stage, scope plan.Scope) {
	for _, branch := range router.step.Route {
		holds, err := branch.If.Holds(scope)
		if err != nil {
			s.endStage(router, StateFailed, "route: "+err.Error())
			return
		} else if !holds {
			continue
		}
		cause, target := "no condition holds, so the default", strings.Join(branch.To, ", ")
		if branch.If != nil {
			cause = branch.If.Text + " holds, so the route"
		}
		if router.Route = branch.To; target == "" {
			target = "no step"
		}
		s.endStage(router, StateSucceeded, cause+" goes to "+target)
		return
	}
}

func (s *state) endStage(ended *stage, as State, reason string) {
	ended.State, ended.Reason, ended.EndedAt, ended.Paused = as, oneLine("%s", reason), s.now, false
	s.touch(ended)
	s.tellOfStage(ended, "step-ended", "%s", withReason(as, ended.Reason))
}

// tend moves a running stage's lanes on, and ends it when they have ended.
func (s *state) tend(live *stage, mayClaim bool) {
	counts := live.count()
	aborts := func(failures int) bool {
		return failures > 0 && live.step.Strategy != nil && live.step.Strategy.FailFast
	}
	failures, room := counts.Failed+counts.Canceled, s.limits.WindowOf(live.step)-counts.Running
	givenUp := s.givenUp()
	for _, lane := range live.lanes {
		if aborts(failures) || live.Paused || s.Hold != "" {
			break
		} else if lane.State != StatePending || lane.Paused || lane.NotBefore.After(s.now) {
			continue
		}
		if lane.asks() {
			s.ask(lane)
		} else if mayClaim && room > 0 {
			if s.claim(lane, givenUp); lane.State == StateRunning {
				room--
			}
		}
		if lane.State == StateFailed {
			failures++
		}
	}
	if aborts(failures) {
		for _, lane := range live.lanes {
			s.stop(lane, stopStrategy, "another lane failed")
		}
	}
	if slices.ContainsFunc(live.lanes, (*Lane).holdsUp) {
		return
	}
	if s.judge(live); live.State != StateSucceeded && live.step.Gate != nil && len(live.step.Revise) > 0 {
		s.reviseAfterGate(live)
	}
}

// judge ends a stage by its strategy.
func (s *state) judge(ended *stage) {
	counts := ended.count()
	needed := ended.step.Strategy.Needed(counts.Total)
	s.score(ended)
	reason := fmt.Sprintf("%d of %d lanes succeeded", counts.Succeeded, counts.Total)
	if counts.Succeeded >= needed {
		if ended.Partial = counts.Succeeded < counts.Total; ended.Partial {
			reason = "partial: " + reason
		} else if reason = ""; counts.Total == 1 {
			reason = ended.lanes[0].Reason
		}
		if s.endStage(ended, StateSucceeded, reason); !ended.Partial && !ended.Superseded {
			s.markEarly(ended.step)
		}
		return
	}
	as := StateFailed
	if counts.Quarantined > 0 {
		as = StateQuarantined
	} else if counts.Failed == 0 {
		as = StateCanceled
	}
	if needed < counts.Total {
		reason += fmt.Sprintf(", and %d must", needed)
	}
	first := slices.IndexFunc(ended.lanes, func(lane *Lane) bool { return lane.State == as })
	if first >= 0 && ended.step.Each == nil {
		reason = ended.lanes[first].Reason
	} else if first >= 0 {
		reason += "; " + withReason(ended.lanes[first].label(), ended.lanes[first].Reason)
	}
	s.endStage(ended, as, reason)
}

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
