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

// windDown ends the stages that a later generation repeats. Their jobs and
// restarts are left to finish; it returns the oldest generation that has one, or 0.
func (s *state) windDown() (draining int) {
	for _, stages := range s.stages {
		for _, old := range stages[:len(stages)-1] {
			if !old.State.live() {
				continue
			}
			for _, lane := range old.lanes {
				if lane.State != StateRunning || !lane.mayHaveJob() && lane.attempt().Boot == "" {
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
