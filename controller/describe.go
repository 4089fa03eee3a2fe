package controller

import (
	"cmp"
	"slices"
	"time"

	"jobmon/controller/logtext"
	"jobmon/marker"
	"jobmon/readiness"
)

// This file copies evidence into a Status. It judges nothing.

const tailLines = 15

func seconds(d time.Duration) *Seconds { return new(Seconds(d)) }

func wallTime(stamp marker.Stamp) *time.Time { return new(stamp.Wall.UTC().Truncate(time.Millisecond)) }

func isWithheld(withheld []string, probe string) bool { return slices.Contains(withheld, probe) }

func describeLadder(status *Status, ladder readiness.Ladder) {
	status.Readiness = cleanSteps(ladder.Steps)
	status.Target = clean(Target(ladder))
}

func cleanSteps(steps []readiness.Step) []readiness.Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		steps[i].Name, steps[i].Summary, steps[i].Token = string(clean(step.Name)), string(clean(step.Summary)), string(clean(step.Token))
	}
	return steps
}

// Target sums up a ladder: the highest step that passed, or the VM's state,
// or both while a running VM is not yet ready.
func Target(ladder readiness.Ladder) string {
	highest := ladder.Highest()
	switch machine := ladder.Machine; {
	case machine == nil:
		return highest
	case ladder.Ready || highest == "" || highest == ladder.Steps[0].Name:
		return machine.Summary
	default:
		return machine.Summary + ", " + highest
	}
}

// describeLast shows nothing old as if it were measured now.
func describeLast(status *Status, e Evidence) {
	if e.Last == nil || e.Last.Damage != "" {
		return
	}
	last := judge(e.Last, nil)
	state := &e.Last.State
	status.Job, status.Name, status.Detach = clean(e.Last.Job.Spec.ID), clean(e.Last.Job.Spec.Name), clean(state.Detach)
	status.StartedAt = wallTime(state.Started)
	status.LastKnown = &LastKnown{
		Status: last.verdict, Reason: clean(string(last.reason)), Age: seconds(e.LastAge),
		Phase: clean(state.Phase.Name), Progress: clean(state.Progress.Token),
	}
}

func describe(status *Status, o *marker.Observation, verdict Verdict, withheld []string) {
	spec, state := &o.Job.Spec, &o.State
	status.Job, status.Name, status.Detach, status.Log = clean(spec.ID), clean(spec.Name), clean(state.Detach), clean(o.LogPath)
	status.Phase, status.Progress = clean(state.Phase.Name), clean(state.Progress.Token)
	status.Attempt, status.Epoch = new(state.Attempt), new(len(state.Epochs))
	if o.Rebooted() && o.Result == nil && state.Lost.IsZero() && state.Verified.IsZero() {
		*status.Epoch++
	}
	status.Cleanup, status.DroppedBytes = clean(state.Cleanup), state.Dropped
	status.Outputs, status.Counts = state.Outputs, state.Counts
	status.ExitCode = state.ExitCode
	if o.Result != nil {
		status.ExitCode, status.Signal, status.Survivors = o.Result.ExitCode, clean(o.Result.Signal), o.Result.Survivors
	}
	status.Confidence = "high"
	if o.Live() {
		status.Next = clean(state.Phase.Next)
	} else if o.Result != nil && o.Result.RebootDue {
		status.Next = "reboot is due"
	}
	running := o.Result == nil && state.Lost.IsZero() && state.Restart.IsZero() && (o.Supervised || o.Running)
	status.Liveness = &running
	if running && !state.Progress.Tokened {
		status.Confidence = "low"
	}
	describeTimes(status, o)
	describeProbes(status, o, withheld)
	if verdict == Stalled || verdict == Failed {
		reader := logtext.Reader{CodePage: state.CodePage, Emit: func(line logtext.Line) { status.Tail = append(status.Tail, line) }}
		reader.Read(o.Tail)
		reader.Flush(true)
		status.Tail = status.Tail[max(0, len(status.Tail)-tailLines):]
	}
}

func describeTimes(status *Status, o *marker.Observation) {
	state := &o.State
	status.StartedAt = wallTime(state.Started)
	status.LastProgress = seconds(o.Now.Since(lastAdvance(state)))
	status.LastHeartbeat = seconds(o.Now.Since(state.Heartbeat))
	status.StallAfter = seconds(state.Phase.Threshold(&o.Job.Spec))
	ended := state.Verified
	if ended.IsZero() && o.Result != nil {
		ended = o.Result.Ended
	}
	switch {
	case o.Live():
		status.Elapsed = seconds(o.Now.Since(state.Started))
	case !ended.IsZero():
		status.EndedAt, status.Elapsed = wallTime(ended), seconds(ended.Since(state.Started))
	default:
		// Nobody saw a lost or rebooted job end; it ran until its last heartbeat at least.
		status.Elapsed = seconds(state.Heartbeat.Since(state.Started))
	}
}

func describeProbes(status *Status, o *marker.Observation, withheld []string) {
	spec, state := &o.Job.Spec, &o.State
	of := func(probe marker.Probe, reading marker.Reading) ProbeStatus {
		return ProbeStatus{Probe: clean(probe.Text), Outcome: clean(string(reading.Outcome)), Summary: clean(reading.Summary)}
	}
	if spec.Progress != nil {
		reading := *cmp.Or(state.Progress.Reading, &marker.Reading{})
		if *status.Liveness && isWithheld(withheld, spec.Progress.Text) {
			reading = marker.Reading{Outcome: marker.Unreadable, Summary: "this controller runs it only if it is passed to --allow-probe"}
		}
		status.Probe = new(of(*spec.Progress, reading))
		if *status.Liveness && reading.Outcome == marker.Unreadable {
			status.Confidence = "low"
		}
		if *status.Liveness && reading.Liveness != nil {
			status.Liveness = reading.Liveness
		}
	}
	for i, probe := range spec.Verify {
		var check marker.Check
		if i < len(state.Checks) {
			check = state.Checks[i]
		}
		status.Verify = append(status.Verify, of(probe, check.Reading))
	}
}

func describeReading(reading marker.Reading) string {
	switch reading.Outcome {
	case "":
		return "has not been tried yet"
	case marker.Pass:
		return "passes"
	case marker.No:
		return "says no: " + reading.Summary
	}
	return "could not be read: " + reading.Summary
}
