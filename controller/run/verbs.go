package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"jobmon/controller/run/plan"
)

// A Verb is something that a person can do to a run, a step or a lane.
type Verb string

// The verbs. A question lists its own decisions.
const (
	VerbPause   Verb = "pause"
	VerbResume  Verb = "resume"
	VerbCancel  Verb = "cancel"
	VerbRequeue Verb = "requeue"
	VerbAmend   Verb = "amend"
	VerbRerun   Verb = "rerun"
	VerbFork    Verb = "fork"
	VerbRemove  Verb = "rm"
)

// A Target is a step, or one of its lanes. The zero value is the whole run.
type Target struct {
	Step string `json:"step,omitempty"`
	Lane *int   `json:"lane,omitempty"`
	// Generation is 0 for the latest.
	Generation int `json:"generation,omitempty"`
}

func (l *Lane) target() Target { return Target{l.stage.step.ID, new(l.Index), l.stage.generation} }

// generation checks a generation's number, where 0 means the latest.
func (s *state) generation(number int) (int, error) {
	if number < 0 || number > len(s.Generations) {
		return 0, fmt.Errorf("run %s has no generation %d: the latest is %d", s.id, number, len(s.Generations))
	}
	return cmp.Or(number, len(s.Generations)), nil
}

// find returns nil for what a target does not name.
func (s *state) find(target Target) (*stage, *Lane, error) {
	if target == (Target{}) {
		return nil, nil, nil
	} else if target.Step == "" {
		return nil, nil, errors.New("a lane or a generation needs its step")
	}
	if _, err := s.plan.Find(target.Step); err != nil {
		return nil, nil, err
	}
	generation, err := s.generation(target.Generation)
	if err != nil {
		return nil, nil, err
	}
	found := s.stageAt(target.Step, generation)
	if target.Lane == nil {
		return found, nil, nil
	} else if *target.Lane < 0 || *target.Lane >= len(found.lanes) {
		return nil, nil, fmt.Errorf("step %s has no lane %d: it has %s, counted from 0", target.Step, *target.Lane, plural(len(found.lanes), "lane"))
	}
	return found, found.lanes[*target.Lane], nil
}

// verbs returns those that are valid now for the run, a stage or a lane.
func (s *state) verbs(of *stage, lane *Lane) []Verb {
	all := []Verb{VerbPause, VerbResume, VerbCancel, VerbRequeue, VerbAmend, VerbRerun, VerbFork, VerbRemove}
	return slices.DeleteFunc(all, func(verb Verb) bool { return s.obstacle(verb, of, lane) != "" })
}

// refuse returns a *RefusedError if a verb is not valid now.
func (s *state) refuse(verb Verb, of *stage, lane *Lane) error {
	obstacle, what := s.obstacle(verb, of, lane), "run "+s.id
	switch {
	case obstacle == "":
		return nil
	case lane != nil:
		what = lane.label()
	case of != nil:
		what = "step " + of.step.ID
	}
	return &RefusedError{Reason: fmt.Sprintf("cannot %s %s: %s", verb, what, obstacle)}
}

// obstacle is the one judge of verbs. It returns what stands in the way, or "".
func (s *state) obstacle(verb Verb, of *stage, lane *Lane) string {
	ended := s.Condition.Ended()
	switch {
	case of == nil && verb == VerbFork:
		return ""
	case of == nil && verb == VerbRemove:
		return cmp.Or(unless(ended, "it has not ended"), unless(!s.Busy, "it still has jobs to stop"))
	case verb == VerbFork || verb == VerbRemove:
		return "that is for a whole run"
	case s.Condition == Canceled:
		return "the run was canceled, which is final"
	case of == nil && verb == VerbResume && s.cutOff():
		return ""
	case ended && (verb == VerbPause || verb == VerbResume || verb == VerbCancel):
		return "the run has ended " + string(s.Condition)
	case of == nil:
		return s.runObstacle(verb)
	case of.Superseded && verb != VerbCancel:
		return "a later generation has repeated it"
	}
	state, paused := of.State, of.Paused
	if lane != nil {
		state, paused = lane.State, lane.Paused
	}
	hasEnded := unless(state.live(), "it has ended "+string(state))
	switch verb {
	case VerbPause:
		return cmp.Or(hasEnded, unless(!paused, "it is paused already"))
	case VerbResume:
		return cmp.Or(hasEnded, unless(paused || lane == nil && hasPausedLane(of), "it is not paused"))
	case VerbCancel:
		return cmp.Or(hasEnded, unless(lane == nil || lane.Stop == "" || lane.Stop == stopPause, "it is being stopped"))
	case VerbRequeue:
		return requeueObstacle(of, lane)
	case VerbAmend:
		return s.amendObstacle(of, lane)
	}
	return cmp.Or(unless(lane == nil, "that is for a whole step; requeue repeats a lane"), unless(of.State != StatePending, "it has not begun"))
}

// cutOff reports whether a limit ended the run, and no failed step stands in its way.
func (s *state) cutOff() bool {
	stands := func(of *stage) bool { return !of.State.clears() && of.State != StatePending && !of.Halted }
	return (s.Condition == Exhausted || s.Condition == Stalled) && !slices.ContainsFunc(s.currents(), stands)
}

func unless(fine bool, obstacle string) string {
	if fine {
		return ""
	}
	return obstacle
}

func hasPausedLane(of *stage) bool {
	return slices.ContainsFunc(of.lanes, func(lane *Lane) bool { return lane.Paused })
}

func (s *state) runObstacle(verb Verb) string {
	switch verb {
	case VerbPause:
		return unless(s.Hold == "", "it is paused already")
	case VerbResume:
		return unless(s.Condition == Paused, "it is not paused")
	case VerbCancel:
		return ""
	}
	return "that needs a step"
}

// unfinished reports whether a lane has ended without doing its work.
func (l *Lane) unfinished() bool {
	return !l.State.live() && l.State != StateSucceeded && l.State != StateRejected
}

// beingCanceled reports whether a lane was canceled, and its job is still to be stopped.
func (l *Lane) beingCanceled() bool { return l.State == StateRunning && l.Stop == stopCancel }

func (l *Lane) requeueable() bool { return l.unfinished() || l.beingCanceled() }

// byStrategy reports whether a lane ended only because another failed.
func (l *Lane) byStrategy() bool { return l.unfinished() && l.Stop == stopStrategy }

func requeueObstacle(of *stage, lane *Lane) string {
	switch {
	case of.State == StateRejected:
		return "it was rejected; rerun asks again"
	case lane == nil && len(of.lanes) == 0:
		return unless(of.State == StateFailed || of.State == StateCanceled, "it is "+string(of.State))
	case lane == nil:
		return unless(slices.ContainsFunc(of.lanes, (*Lane).requeueable), "no lane of it has failed")
	case !lane.requeueable():
		return "it is " + string(lane.State)
	case of.step.Strategy != nil && of.step.Strategy.FailFast:
		alsoFailed := func(other *Lane) bool { return other != lane && other.unfinished() && !other.byStrategy() }
		return unless(!slices.ContainsFunc(of.lanes, alsoFailed), "another lane's failure would stop it at once; requeue the step")
	}
	return ""
}

func (s *state) amendObstacle(of *stage, lane *Lane) string {
	if lane == nil && len(of.lanes) == 1 {
		lane = of.lanes[0]
	}
	switch {
	case of.step.Kind != plan.KindJob:
		return "only a job has outputs"
	case lane == nil:
		return cmp.Or(unless(len(of.lanes) > 0, "it has not run"), "name one of its lanes")
	case lane.State.live() || len(lane.Attempts) == 0:
		return "its job has not ended"
	case s.Condition.Succeeded():
		return "the run has ended " + string(s.Condition)
	}
	return unless(s.Condition != Running || of.Paused || lane.State == StateQuarantined, "the run is not parked; pause it first")
}
