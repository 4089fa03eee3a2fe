package controller

import (
	"cmp"
	"fmt"
	"time"

	"jobmon/marker"
	"jobmon/readiness"
)

// Evidence is all that is known of a job at one moment: facts, with no judgement.
type Evidence struct {
	Host string
	// At is the controller's time.
	At     time.Time
	Ladder readiness.Ladder

	// Observation is nil if the job could not be read, and Failure says why.
	Observation *marker.Observation
	Failure     Failure
	// Job is the id asked for, if one is known.
	Job string
	// Last is the last observation before a failure, LastAge old.
	Last    *marker.Observation
	LastAge time.Duration
	// Restart is set if the failure falls within a restart that was asked for,
	// or that the hypervisor shows.
	Restart *Restart

	// Withheld holds the job's probes that this controller may not run.
	Withheld []string
}

// A Failure is why a job could not be read.
type Failure struct {
	// Reason is unreachable, auth, host-key, missing or unreadable.
	Reason       Text
	Detail, Hint string
	// Lasting is true if trying again is useless or harmful.
	Lasting bool
}

// A Restart is a restart under way.
type Restart struct {
	// Quiet is the time since readiness last advanced.
	Quiet time.Duration
}

// Classify is the one judge of a job. It is a pure function of the evidence,
// and follows the table in docs/status.md row by row.
func Classify(e Evidence) Status {
	status := Status{Host: e.Host, Job: clean(e.Job), CheckedAt: e.At.UTC()}
	describeLadder(&status, e.Ladder)
	o := e.Observation
	var ruling ruling
	switch {
	case o == nil:
		ruling = judgeUnread(e)
		describeLast(&status, e)
	case o.Damage != "":
		status.Job = clean(o.Job.Spec.ID)
		ruling = unknown(ReasonUnreadable, o.Damage, true)
	default:
		ruling = judge(o, e.Withheld)
		describe(&status, o, ruling.verdict, e.Withheld)
	}
	status.Status, status.Reason, status.Detail, status.Hint = ruling.verdict, clean(string(ruling.reason)), clean(ruling.detail), clean(ruling.hint)
	status.Final = ruling.verdict.Settled() || ruling.lasting
	return status
}

type ruling struct {
	verdict      Verdict
	reason       Text
	detail, hint string
	lasting      bool
}

func unknown(reason Text, detail string, lasting bool) ruling {
	return ruling{verdict: Unknown, reason: reason, detail: detail, lasting: lasting}
}

func failed(reason Text, detail string) ruling {
	return ruling{verdict: Failed, reason: reason, detail: detail}
}

func restarting(quiet, threshold time.Duration, detail string) ruling {
	if quiet > threshold {
		return ruling{verdict: Stalled, reason: ReasonRestarting, detail: fmt.Sprintf("%s; nothing has advanced for %s", detail, seconds(quiet))}
	}
	return ruling{verdict: Working, reason: ReasonRestarting, detail: detail}
}

// judgeUnread has nothing to go on, so it never settles a verdict.
func judgeUnread(e Evidence) ruling {
	passing := e.Failure.Reason == ReasonUnreachable || e.Failure.Reason == ReasonAuth && !e.Failure.Lasting
	if passing && e.Restart != nil && e.Last != nil && e.Last.Live() {
		return restarting(e.Restart.Quiet, e.Last.State.Phase.Threshold(&e.Last.Job.Spec), "the host is restarting")
	}
	r := unknown(cmp.Or(e.Failure.Reason, ReasonUnreachable), e.Failure.Detail, e.Failure.Lasting)
	r.hint = e.Failure.Hint
	return r
}

func judge(o *marker.Observation, withheld []string) ruling {
	spec, state := &o.Job.Spec, &o.State
	threshold := state.Phase.Threshold(spec)
	switch {
	case o.Result != nil && !o.Result.Done:
		return failed(Text(o.Result.Reason), o.Result.Detail)
	case o.InVerification():
		return judgeVerification(o, withheld)
	case o.Result != nil:
		return ruling{verdict: Done}
	case !state.Lost.IsZero():
		return failed(ReasonLost, cmp.Or(state.LostCause, lost.detail))
	case o.Rebooted() && spec.OnReboot == marker.RebootFails:
		r := failed(ReasonRebooted, "the host restarted before the job ended")
		r.hint = "a job that restarts its host needs --on-reboot resume or --on-reboot verify"
		return r
	case o.Rebooted():
		return restarting(sinceBoot(o), threshold, "the host has restarted, and the job has not yet gone on")
	case !state.Restart.IsZero():
		return restarting(o.Now.Since(state.Restart), threshold, "the command has ended, and waits for the host to restart")
	case o.ShuttingDown && spec.OnReboot != marker.RebootFails:
		return restarting(o.Now.Since(state.Heartbeat), threshold, "the host is going down")
	case o.ShuttingDown:
		return unknown(ReasonUnreachable, "the host is going down", false)
	case !o.Supervised && !o.Running:
		return lost
	}
	if quiet := quietTime(o); quiet > threshold {
		what := "progress"
		if !state.Progress.Tokened {
			what = "output"
		}
		return ruling{verdict: Stalled, reason: ReasonNoProgress, detail: fmt.Sprintf("no new %s for %s; the threshold is %s", what, seconds(quiet), seconds(threshold))}
	}
	return ruling{verdict: Working}
}

var lost = failed(ReasonLost, "the job and its supervisor are gone, and left no result")

func judgeVerification(o *marker.Observation, withheld []string) ruling {
	spec, checks := &o.Job.Spec, o.State.Checks
	if o.State.VerifyCanceled {
		return failed(ReasonCanceled, "canceled while it was verified")
	}
	if len(checks) != len(spec.Verify) {
		return ruling{verdict: Working, reason: ReasonVerify, detail: "the command has ended; verification is about to begin"}
	}
	index, over := checks.Deciding()
	check := checks[index]
	says := spec.Verify[index].Text + " " + describeReading(check.Reading)
	switch {
	case over && check.Outcome == marker.Pass:
		return ruling{verdict: Done}
	case over && check.Outcome == marker.No:
		return failed(ReasonVerify, says)
	case over:
		return unknown(ReasonVerify, says, true)
	case o.Rebooted():
		return restarting(sinceBoot(o), o.State.Phase.Threshold(spec), "the host has restarted, and verification has not yet gone on")
	}
	if probe := firstWithheld(spec.Verify, checks, withheld); probe != "" {
		r := unknown(ReasonVerify, "this controller did not launch the job, and runs "+probe+" only on your word", true)
		r.hint = "pass that probe to --allow-probe, or ask the controller that launched the job"
		return r
	}
	return ruling{verdict: Working, reason: ReasonVerify, detail: says}
}

// firstWithheld returns a withheld probe if only such probes are left to decide.
func firstWithheld(probes []marker.Probe, checks marker.Checks, withheld []string) (first string) {
	for i, check := range checks {
		switch text := probes[i].Text; {
		case check.Closed:
		case !isWithheld(withheld, text):
			return ""
		case first == "":
			first = text
		}
	}
	return first
}

// sinceBoot is how long the job has waited in the new boot, at most.
func sinceBoot(o *marker.Observation) time.Duration {
	return min(o.Now.Uptime, o.Now.Since(o.State.Heartbeat))
}

// lastAdvance is the last sign of progress. Output is one only for a job that
// has no source of tokens.
func lastAdvance(state *marker.State) marker.Stamp {
	if !state.Progress.Tokened && state.LastOutput.Since(state.Progress.Advanced) > 0 {
		return state.LastOutput
	}
	return state.Progress.Advanced
}

// quietTime is the time that counts towards a stall. For a controller's probe,
// that is only the time in which somebody sampled it.
func quietTime(o *marker.Observation) time.Duration {
	if probe := o.Job.Spec.Progress; probe != nil && !probe.OnHost {
		return o.State.Progress.Watched
	}
	return o.Now.Since(lastAdvance(&o.State))
}
