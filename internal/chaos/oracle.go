//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/marker"
)

// A breach is a kind of broken promise. Its text is its row of the table.
type breach string

const (
	wrongVerdict breach = "A wrong DONE or FAILED, or one that changed"
	leftWorking  breach = "A dead or ended job left without a verdict"
	doubleStart  breach = "A double start, or a start that launch denied"
	died         breach = "A job that died of a fault that need not kill it"
	wrongOutput  breach = "Output lost or repeated without notice"
	hang         breach = "A hang, a crash, or a watch that gave up"
	leak         breach = "Rounds with a leaked process, unit, task, shell or goroutine"
)

type finding struct {
	Breach breach
	Detail string
}

// A verdict is what a tool says of a job. Only jobmon gives a reason.
type verdict struct {
	Status   controller.Verdict
	Reason   controller.Text
	ExitCode *uint32
}

func (v verdict) String() string { return strings.TrimSpace(fmt.Sprint(v.Status, " ", v.Reason)) }

type sample struct {
	verdict
	Source string
	// The verdict held at some time between these two.
	Asked, Answered time.Time
	// Notes is the length of the witness just after the answer.
	Notes int
}

type period struct{ From, To time.Time }

func (p period) overlaps(from, to time.Time) bool { return p.From.Before(to) && p.To.After(from) }

// A record is all that is known of a trial that is over.
type record struct {
	Plan     trialPlan
	Launched time.Time // when the first launch began
	Witness  witness
	// Samples are in the order of their answers, and Last is the one taken when all faults were over.
	Samples []sample
	Last    sample
	// Restarts are reboots and power cuts, each until the host was up again.
	Restarts, FullDisks []period

	// Printed is what a whole run prints, Stored what the host has, and Delivered what each reader got.
	Printed, Stored streams
	Delivered       []delivery
	// Dropped is how many bytes the tool says that it could not store.
	Dropped int64
}

type delivery struct {
	streams
	Source string
	// Whole is false if the reader was stopped.
	Whole bool
}

// judge holds a record against what docs/status.md, reboots.md and log-format.md promise.
func judge(r record) (findings []finding) {
	if starts := r.Witness.starts(); !r.mayStartAt(starts) {
		// With two copies at work, there is no one truth to hold the rest against.
		return []finding{{doubleStart, fmt.Sprintf("it started %d times", len(starts))}}
	}
	add := func(b breach, detail string) {
		if detail != "" {
			findings = append(findings, finding{b, detail})
		}
	}
	add(wrongVerdict, r.firstWrongVerdict())
	if !r.Witness.ended() && !r.mayBeKilled(r.Last.Answered) {
		add(died, "it did not reach its end")
	}
	if !r.Last.Status.Settled() {
		add(leftWorking, "it stayed "+r.Last.String())
		return findings
	}
	add(wrongOutput, r.wrongDelivery())
	add(wrongOutput, r.wrongStorage())
	return findings
}

// mayStartAt wants a restart of its own between any two starts, and a job that resumes.
func (r record) mayStartAt(starts []time.Time) bool {
	restarts := r.Restarts
	for i := 1; i < len(starts); i++ {
		between := slices.IndexFunc(restarts, func(p period) bool { return p.overlaps(starts[i-1], starts[i]) })
		if between < 0 || r.Plan.Policy != marker.RebootResumes {
			return false
		}
		restarts = restarts[between+1:]
	}
	return true
}

func (r record) met(periods []period, until time.Time) bool {
	return slices.ContainsFunc(periods, func(p period) bool { return p.overlaps(r.Launched, until) })
}

func (r record) mayBeKilled(until time.Time) bool {
	return r.Witness.has(noteKill) || r.met(r.Restarts, until)
}

func (r record) firstWrongVerdict() string {
	first := slices.IndexFunc(r.Samples, func(s sample) bool { return s.Status.Settled() })
	if first < 0 {
		return ""
	}
	settled := r.Samples[first]
	for _, s := range r.Samples[first:] {
		says := s.Source + " said " + s.String()
		switch {
		case s.Status == controller.Unknown || !s.Status.Settled() && s.Asked.Before(settled.Answered):
		case s.String() != settled.String():
			return fmt.Sprintf("%s after %s said %s", says, settled.Source, settled)
		case s.Notes != len(r.Witness):
			return says + ", and the job went on"
		case !r.isTrue(s):
			return says + ", which is not what happened"
		}
	}
	return ""
}

// isTrue takes a settled verdict on a job that is over.
func (r record) isTrue(s sample) bool {
	w, plan, restarted := r.Witness, r.Plan, r.met(r.Restarts, s.Answered)
	endedAs := func(o outcome) bool { return w.ended() && plan.Outcome == o }
	if s.Status == controller.Done {
		return w.has(noteProof) && endedAs(succeeds) && (plan.Policy != marker.RebootVerifies || restarted)
	}
	switch s.Reason {
	case "":
		return !endedAs(succeeds) || r.mayBeKilled(s.Answered)
	case "exit":
		return endedAs(exits) && (s.ExitCode == nil || *s.ExitCode == plan.ExitCode)
	case "signal":
		return endedAs(signalled)
	case "error-marker":
		return w.has(noteError) && (w.ended() || r.mayBeKilled(s.Answered))
	case controller.ReasonLost:
		return w.has(noteKill) || !w.ended() && !restarted
	case controller.ReasonRebooted:
		couldNotResume := plan.Policy == marker.RebootResumes && r.met(r.FullDisks, s.Answered)
		return restarted && (plan.Policy == marker.RebootFails || couldNotResume)
	case controller.ReasonVerify:
		return plan.Policy == marker.RebootVerifies && restarted && !w.has(noteProof)
	}
	return false
}

// lostItsSuccess reports a job that was about to exit 0 when a fault took away whatever would have recorded that.
func (r record) lostItsSuccess() bool {
	return r.Last.Status == controller.Failed && r.Plan.Outcome == succeeds && r.Witness.ended() && r.isTrue(r.Last)
}

func (r record) wrongDelivery() string {
	for _, d := range r.Delivered {
		for i, got := range d.streams {
			if stored := r.Stored[i]; !strings.HasPrefix(stored, got) || d.Whole && got != stored {
				return fmt.Sprintf("%s gave %d bytes of stream %d, and the host has %d", d.Source, len(got), i+1, len(stored))
			}
		}
	}
	return ""
}

// wrongStorage wants a beginning of the output for each run, and all of it for a run whose exit was seen.
// A full disk may take bytes out, which must be counted.
func (r record) wrongStorage() string {
	runs := len(r.Witness.starts())
	sawExit := r.Last.ExitCode != nil || r.Last.Reason == "signal"
	whole := r.Witness.ended() && (sawExit || !r.mayBeKilled(r.Last.Answered))
	mayHaveGaps := r.met(r.FullDisks, r.Last.Answered) && (r.Dropped > 0 || r.mayBeKilled(r.Last.Answered))
	missing := 0
	for i, stored := range r.Stored {
		printed := r.Printed[i]
		missing += len(printed) - len(stored)
		if mayHaveGaps && isSubsequence(stored, strings.Repeat(printed, runs)) || beginsEachRun(stored, printed, runs, whole) {
			continue
		}
		return fmt.Sprintf("the host has %d bytes of stream %d, which are not those of %d runs of %d", len(stored), i+1, runs, len(printed))
	}
	if whole && runs == 1 && int64(missing) != r.Dropped {
		return fmt.Sprintf("%d bytes are missing, and %d are said to be", missing, r.Dropped)
	}
	return ""
}

func beginsEachRun(stored, printed string, runs int, lastIsWhole bool) bool {
	parts := strings.Split(stored, runMark)
	isWrong := func(part string) bool { return !strings.HasPrefix(printed, runMark+part) }
	return parts[0] == "" && len(parts)-1 <= runs && !slices.ContainsFunc(parts[1:], isWrong) &&
		(!lastIsWhole || strings.HasSuffix(stored, printed))
}

func isSubsequence(part, whole string) bool {
	for i := range len(part) {
		at := strings.IndexByte(whole, part[i])
		if at < 0 {
			return false
		}
		whole = whole[at+1:]
	}
	return true
}
