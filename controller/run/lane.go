package run

import (
	"fmt"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/run/plan"
)

// asks reports whether a pending lane's next move is a question.
func (l *Lane) asks() bool {
	step := l.stage.step
	return !step.Kind.OnHost() || step.Review != nil && l.Answer == nil
}

// mayHaveJob reports whether a running lane may have something on its host.
func (l *Lane) mayHaveJob() bool { return l.attempt().Job != "" && !l.attempt().Held }

// prepare fills a lane's work in, unless a person has approved it as it is.
func (s *state) prepare(lane *Lane) bool {
	if lane.Answer != nil {
		return true
	}
	work, err := s.fill(lane)
	if err != nil {
		s.endLane(lane, StateFailed, err.Error())
		return false
	}
	lane.Work = work
	return true
}

func (s *state) ask(lane *Lane) {
	if s.prepare(lane) {
		lane.State = StateWaiting
		lane.Asked++
		s.touchLane(lane)
		s.tellOfLane(lane, "question", "%s", lane.Work.Question)
	}
}

// givenUp returns, by host, a job that is still to be stopped though its step has ended.
func (s *state) givenUp() map[string]string {
	jobs := map[string]string{}
	for lane := range s.running {
		if !lane.stage.State.live() {
			jobs[lane.host()] = max(jobs[lane.host()], lane.attempt().Job)
		}
	}
	return jobs
}

// claim starts a lane, unless it would work beside a job that was given up.
func (s *state) claim(lane *Lane, givenUp map[string]string) {
	if !s.prepare(lane) {
		return
	}
	if job := givenUp[lane.Work.Host]; job != "" {
		if reason := "waits until job " + job + " has been stopped on " + lane.Work.Host; lane.Reason != reason {
			lane.Reason = reason
			s.touchLane(lane)
			s.tellOfLane(lane, "lane-status", "%s", reason)
		}
		return
	}
	attempt, step := &Attempt{StartedAt: s.now, Status: controller.Working}, lane.stage.step
	if earlier := lane.attempt(); !earlier.Status.Settled() {
		attempt.Boot = earlier.Boot // a restart that was cut short could not be taken back
	}
	lane.Attempts = append(lane.Attempts, attempt)
	what := string(step.Kind)
	if step.Kind == plan.KindJob {
		attempt.Job = fmt.Sprintf("%s.%s.%d.%d.%d", s.id, step.ID, lane.stage.generation, lane.Index, len(lane.Attempts))
		attempt.Held = len(lane.Work.Ready) > 0 || step.Ready != nil || len(s.hosts[lane.Work.Host].Ready) > 0
		what += " " + attempt.Job
	}
	lane.State, lane.Reason, lane.NotBefore, s.ProgressAt = StateRunning, "", time.Time{}, s.now
	s.touchLane(lane)
	s.tellOfLane(lane, "lane-started", "%s on %s", what, lane.Work.Host)
}

func (s *state) endLane(lane *Lane, as State, reason string) {
	lane.State, lane.Reason, lane.Paused = as, oneLine("%s", reason), false
	s.touchLane(lane)
	// The end of a step that does not fan out says it all.
	if as != StateNeverStarted && lane.Item != nil {
		s.tellOfLane(lane, "lane-ended", "%s", withReason(as, lane.Reason))
	}
}

// queue gives a lane that has ended a fresh set of attempts.
func (s *state) queue(lane *Lane) {
	lane.State, lane.Reason, lane.Stop, lane.Failures, lane.NotBefore, lane.Answer = StatePending, "", "", 0, time.Time{}, nil
	s.touchLane(lane)
}

// stop ends a live lane: at once, unless a job of its may have to be canceled first.
func (s *state) stop(lane *Lane, why Stop, reason string) {
	if !lane.State.live() || lane.Stop != "" && (lane.Stop != stopPause || why == stopPause) {
		return
	}
	if lane.Stop, lane.Reason = why, reason; lane.State == StateRunning && lane.mayHaveJob() {
		if attempt := lane.attempt(); attempt.Reason == string(controller.ReasonMissing) || attempt.Reason == string(controller.ReasonVerify) {
			attempt.Status = "" // its host answers, so the stop is worth waiting for
		}
		s.touchLane(lane)
		s.tellOfLane(lane, "lane-stopping", "stopping job %s: %s", lane.attempt().Job, reason)
		return
	}
	if lane.State == StateRunning {
		lane.attempt().EndedAt = s.now
	}
	s.stopped(lane)
}

func (s *state) stopped(lane *Lane) {
	switch {
	case lane.Stop == stopPause:
		lane.State, lane.Stop, lane.Reason = StatePending, "", ""
		s.touchLane(lane)
		s.tellOfLane(lane, "lane-stopped", "stopped; it starts again on resume")
	case lane.Stop != stopCancel && lane.State == StatePending && len(lane.Attempts) == 0:
		s.endLane(lane, StateNeverStarted, lane.Reason)
	case lane.Stop == stopStrategy:
		s.endLane(lane, StateByStrategy, lane.Reason)
	default:
		s.endLane(lane, StateCanceled, lane.Reason)
	}
}

// An attemptID names one attempt for good.
type attemptID struct {
	generation    int
	step          string
	lane, attempt int
}

func (l *Lane) attemptID() attemptID {
	return attemptID{l.stage.generation, l.stage.step.ID, l.Index, len(l.Attempts)}
}

// A report is a worker's word on an attempt. Each holds all that those before it did.
type report struct {
	Findings
	// progressAt is the last sign of progress, if there is one.
	progressAt time.Time
	// ended is true if the attempt is over: by its verdict, or because it was stopped.
	ended, stopped bool
	// rejected is true if the latest setback was a password that the host refused, or missed.
	rejected bool
}

// take applies a report, unless its attempt is over.
func (s *state) take(id attemptID, r report) {
	lane := s.stageAt(id.step, id.generation).lanes[id.lane]
	if lane.State != StateRunning || lane.attemptID() != id {
		return
	}
	attempt := lane.attempt()
	for name, count := range r.Counts {
		if s.Counts == nil {
			s.Counts = map[string]float64{}
		}
		s.Counts[name] += count - attempt.Counts[name]
	}
	if r.progressAt.After(s.ProgressAt) {
		s.ProgressAt = r.progressAt
	}
	before := attempt.Status
	attempt.Findings = r.Findings
	s.touchLane(lane)
	switch {
	case r.ended:
		attempt.EndedAt, s.ProgressAt = s.now, s.now
		s.endAttempt(lane, r)
	case lane.Stop != "" && r.Held:
		attempt.EndedAt = s.now
		s.stopped(lane)
	case r.Status != before:
		s.tellOfLane(lane, "lane-status", "%s", withReason(r.Status, r.why()))
	}
}

func (f *Findings) why() string {
	if strings.HasPrefix(f.Detail, f.Reason+" ") {
		return f.Detail
	}
	return withReason(f.Reason, f.Detail)
}

func (s *state) endAttempt(lane *Lane, r report) {
	step := lane.stage.step
	if r.Status == controller.Done {
		// The job ended before a stop could reach it.
		lane.Stop = ""
		s.endLane(lane, StateSucceeded, r.Detail)
		return
	} else if r.stopped || lane.Stop == stopCancel {
		s.stopped(lane)
		return
	}
	lane.Failures++
	mayRetry := lane.Stop == "" || lane.Stop == stopPause
	switch lane.Stop = ""; {
	case r.Reason == string(controller.ReasonCanceled):
		// A person has canceled the job itself, and would not want it back.
		s.endLane(lane, StateCanceled, r.why())
	case lane.Failures < step.Attempts() && mayRetry:
		lane.State, lane.Reason, lane.NotBefore = StatePending, oneLine("%s", r.why()), s.now.Add(time.Duration(step.Retry.Delay))
		s.touchLane(lane)
		s.tellOfLane(lane, "lane-retry", "attempt %d of %d failed: %s", lane.Failures, step.Attempts(), r.why())
	case step.Retry != nil && lane.Failures >= step.Attempts():
		s.endLane(lane, StateQuarantined, fmt.Sprintf("%s failed; the last: %s", plural(lane.Failures, "attempt"), r.why()))
	default:
		s.endLane(lane, StateFailed, r.why())
	}
}
