package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"jobmon/controller/run/plan"
	"jobmon/controller/store"
	"jobmon/marker"
)

// A Control holds the terms of a verb. Each verb says which it reads.
type Control struct {
	Target
	// Cancel makes a pause stop the running jobs, which start again on resume.
	Cancel bool `json:"cancel,omitempty"`
	// Limits are put in force by resume and requeue.
	Limits map[string]string `json:"limits,omitempty"`
	// Key and Value are an amendment, which needs a Reason.
	Key    string `json:"key,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason,omitempty"`
	// By names the person.
	By string `json:"-"`
}

// byWhom completes a past participle.
func byWhom(deed, by, reason string) string {
	if by != "" {
		deed += " by " + by
	}
	return withReason(deed, reason)
}

// Control applies pause, resume, cancel, requeue or amend, and returns the
// status after it. A verb that is not valid now gives a *RefusedError.
//
// A pause lets claimed work finish. Canceling a run ends it at once, and is safe
// to repeat; its jobs are then stopped by whoever drives it.
func (v *Service) Control(ctx context.Context, run string, verb Verb, c Control) (*Status, error) {
	return v.change(ctx, run, func(_ *store.Tx, s *state) error { return s.control(verb, c) })
}

// check refuses terms that the verb would pass over.
func (c Control) check(verb Verb) error {
	switch {
	case c.Cancel && verb != VerbPause:
		return errors.New("only pause takes cancel")
	case len(c.Limits) > 0 && verb != VerbResume && verb != VerbRequeue:
		return errors.New("only resume and requeue take limits")
	case c.Key+c.Value != "" && verb != VerbAmend:
		return errors.New("only amend takes a key and a value")
	}
	return nil
}

func (s *state) control(verb Verb, c Control) error {
	if err := c.check(verb); err != nil {
		return err
	}
	of, lane, err := s.find(c.Target)
	if err != nil || verb == VerbCancel && of == nil && s.Condition == Canceled {
		return err
	}
	apply := map[Verb]func(*stage, *Lane, Control) error{
		VerbPause: s.pause, VerbResume: s.resume, VerbCancel: s.cancel, VerbRequeue: s.requeue, VerbAmend: s.amend,
	}[verb]
	if apply == nil {
		return fmt.Errorf("unknown verb %.40q: use pause, resume, cancel, requeue or amend", verb)
	}
	if err := s.refuse(verb, of, lane); err != nil {
		return err
	}
	return apply(of, lane, c)
}

// record tells what a person did, and returns the lanes that it is about.
func (s *state) record(of *stage, lane *Lane, deed string, c Control) []*Lane {
	message := byWhom(deed, c.By, c.Reason)
	switch {
	case lane != nil:
		s.tellOfLane(lane, deed, "%s", message)
		return []*Lane{lane}
	case of != nil:
		s.tellOfStage(of, deed, "%s", message)
		return of.lanes
	}
	s.tell(deed, "%s", message)
	return nil
}

func (s *state) pause(of *stage, lane *Lane, c Control) error {
	switch {
	case lane != nil:
		lane.Paused = true
		s.touchLane(lane)
	case of != nil:
		of.Paused = true
		s.touch(of)
	case c.Cancel:
		return errors.New("only the pause of a step or a lane can cancel its jobs")
	default:
		s.Hold = oneLine("%s", byWhom("paused", c.By, c.Reason))
	}
	for _, lane := range s.record(of, lane, "paused", c) {
		if c.Cancel && lane.State == StateRunning {
			s.stop(lane, stopPause, "paused")
		}
	}
	return nil
}

func (s *state) resume(of *stage, lane *Lane, c Control) error {
	lanes, stages := s.record(of, lane, "resumed", c), []*stage(nil)
	switch {
	case lane != nil:
	case of != nil:
		stages = []*stage{of}
	case s.Condition.Ended():
		s.reopen()
	case s.Hold != "":
		s.Hold = ""
	default:
		// The run stands still only because of its paused steps.
		stages = s.currents()
	}
	for _, stage := range stages {
		if lanes = append(lanes[:len(lanes):len(lanes)], stage.lanes...); stage.Paused {
			stage.Paused = false
			s.touch(stage)
		}
	}
	for _, lane := range lanes {
		if lane.Paused {
			lane.Paused = false
			s.touchLane(lane)
		}
	}
	return s.changeLimits(c.Limits)
}

func (s *state) cancel(of *stage, lane *Lane, c Control) error {
	reason := oneLine("%s", byWhom("canceled", c.By, c.Reason))
	if of == nil {
		s.end(Canceled, reason)
		return nil
	}
	for _, lane := range s.record(of, lane, "canceled", c) {
		s.stop(lane, stopCancel, reason)
	}
	if of.State == StatePending {
		s.endStage(of, StateCanceled, reason)
	}
	return nil
}

func (s *state) requeue(of *stage, only *Lane, c Control) error {
	if err := s.changeLimits(c.Limits); err != nil {
		return err
	}
	s.record(of, only, "requeued", c)
	s.reopen()
	for _, lane := range of.lanes {
		if lane.unfinished() && (only == nil || lane == only) || lane.byStrategy() {
			s.queue(lane)
		} else if lane.State == StateRunning && lane.Stop == stopStrategy || lane.beingCanceled() && (only == nil || lane == only) {
			lane.Stop = stopPause
			s.touchLane(lane)
		}
	}
	s.revive(of)
	return nil
}

// markEarly keeps a run partial if steps went ahead without lanes that a requeue
// has since made good: they have not seen those lanes' work.
func (s *state) markEarly(filled *plan.Step) {
	for _, step := range s.plan.From(filled.ID) {
		later := s.current(step.ID)
		acted := slices.ContainsFunc(later.lanes, func(lane *Lane) bool { return len(lane.Attempts) > 0 || lane.Answer != nil })
		if step != filled && later.State != StatePending && (acted || slices.Contains(step.Reads, filled.ID)) {
			later.Before = filled.ID
			s.touch(later)
		}
	}
}

func (s *state) amend(of *stage, lane *Lane, c Control) error {
	switch err := marker.ValidateName("output", c.Key); {
	case err != nil:
		return err
	case strings.TrimSpace(c.Reason) == "":
		return errors.New("an amendment needs a reason")
	case len(c.Value) > marker.MaxOutputValue || strings.ContainsRune(c.Value, 0):
		return fmt.Errorf("an output is text of at most %d KiB", marker.MaxOutputValue>>10)
	}
	lane = cmp.Or(lane, of.lanes[0])
	amendment := Amendment{Attempt: len(lane.Attempts), Key: c.Key, Value: c.Value, Reason: oneLine("%s", c.Reason), By: c.By, At: s.now}
	if original, had := lane.attempt().Outputs[c.Key]; had {
		amendment.Original = &original
	}
	lane.Amendments = append(lane.Amendments, amendment)
	s.touchLane(lane)
	s.tellOfLane(lane, "amended", "%s", byWhom(fmt.Sprintf("output %s amended to %.100q", c.Key, c.Value), c.By, c.Reason))
	return nil
}
