//go:build linux

package chaos

import (
	"context"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/internal/lab"
	"jobmon/marker"
)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

// happened gives each note a second of its own, from the first on.
func (r *record) happened(words ...string) {
	r.Witness = nil
	for i, word := range words {
		r.Witness = append(r.Witness, note{word, at(1 + i)})
	}
}

// said adds answers that come, one after another, when the job is over.
func (r *record) said(verdicts ...string) {
	for _, text := range verdicts {
		status, reason, _ := strings.Cut(text, " ")
		second := 20 + 2*len(r.Samples)
		r.Last = sample{
			Status: controller.Verdict(status), Reason: controller.Text(reason),
			Asked: at(second), Answered: at(second + 1), Notes: len(r.Witness),
		}
		r.Samples = append(r.Samples, r.Last)
	}
}

func TestTheOracle(t *testing.T) {
	const printed = "@\none\ntwo\n"
	early := []period{{at(0), at(2)}}
	for name, c := range map[string]struct {
		change func(r *record)
		want   breach
	}{
		"a true DONE":              {func(r *record) { r.said("WORKING", "DONE", "UNKNOWN unreachable", "DONE") }, ""},
		"DONE for a failure":       {func(r *record) { r.Plan.Outcome = exits; r.said("DONE") }, wrongVerdict},
		"DONE before the end":      {func(r *record) { r.said("DONE", "DONE"); r.Samples[0].Notes = 1 }, wrongVerdict},
		"DONE before the restart":  {func(r *record) { r.Plan.Policy = marker.RebootVerifies; r.said("DONE") }, wrongVerdict},
		"FAILED for a success":     {func(r *record) { r.said("FAILED") }, wrongVerdict},
		"lost with nothing killed": {func(r *record) { r.said("FAILED lost") }, wrongVerdict},
		"rebooted with no restart": {func(r *record) { r.said("FAILED rebooted") }, wrongVerdict},
		"WORKING after DONE":       {func(r *record) { r.said("DONE", "WORKING", "DONE") }, wrongVerdict},
		"DONE after FAILED":        {func(r *record) { r.Restarts = early; r.said("FAILED rebooted", "DONE") }, wrongVerdict},
		"another exit code": {func(r *record) {
			r.Plan.Outcome, r.Plan.ExitCode = exits, 3
			r.said("FAILED exit")
			r.Samples[0].ExitCode = new(uint32(4))
		}, wrongVerdict},
		"a true rebooted": {func(r *record) { r.Restarts = early; r.happened(noteStart); r.said("FAILED rebooted") }, ""},
		"rebooted where it should resume": {func(r *record) {
			r.Restarts, r.Plan.Policy = early, marker.RebootResumes
			r.happened(noteStart)
			r.said("FAILED rebooted")
		}, wrongVerdict},
		"a dead job left WORKING": {func(r *record) { r.happened(noteStart, noteKill); r.said("WORKING") }, leftWorking},
		"a death with no cause":   {func(r *record) { r.happened(noteStart); r.said("FAILED lost") }, died},
		"a true resume": {func(r *record) {
			r.Restarts, r.Plan.Policy, r.Stored[0] = early, marker.RebootResumes, "@\non"+printed
			r.happened(noteStart, noteStart, noteEnd, noteProof)
			r.said("DONE")
		}, ""},
		"two resumes for one restart": {func(r *record) {
			r.Restarts, r.Plan.Policy = []period{{at(0), at(9)}}, marker.RebootResumes
			r.happened(noteStart, noteStart, noteStart)
		}, doubleStart},
		"a resume not asked for": {func(r *record) { r.Restarts = early; r.happened(noteStart, noteStart) }, doubleStart},
		"a byte lost on the way": {func(r *record) {
			r.Delivered = []delivery{{streams: streams{printed, "@\none\ntwo"}, Whole: true}}
			r.said("DONE")
		}, wrongOutput},
		"a line repeated on the way": {func(r *record) {
			r.Delivered = []delivery{{streams: streams{"@\none\none\n"}}}
			r.said("DONE")
		}, wrongOutput},
		"a log that ends early": {func(r *record) { r.Stored[1] = "@\none\n"; r.said("DONE") }, wrongOutput},
		"a gap that is counted": {func(r *record) { r.FullDisks, r.Stored[0], r.Dropped = early, "@\ntwo\n", 4; r.said("DONE") }, ""},
		"a gap that is miscounted": {func(r *record) {
			r.FullDisks, r.Stored[0], r.Dropped = early, "@\ntwo\n", 3
			r.said("DONE")
		}, wrongOutput},
		"a gap with room on the disk": {func(r *record) { r.Stored[0], r.Dropped = "@\ntwo\n", 4; r.said("DONE") }, wrongOutput},
	} {
		r := record{Plan: trialPlan{Outcome: succeeds, Policy: marker.RebootFails}, Launched: at(0)}
		r.Printed, r.Stored = streams{printed, printed}, streams{printed, printed}
		r.happened(noteStart, noteEnd, noteProof)
		c.change(&r)
		findings := judge(r)
		if isOther := func(f finding) bool { return f.Breach != c.want }; slices.ContainsFunc(findings, isOther) || c.want != "" && findings == nil {
			t.Errorf("%s: got %q, want %q", name, findings, c.want)
		}
	}
}

func TestASeedDecidesItsRound(t *testing.T) {
	if !reflect.DeepEqual(planRound(7), planRound(7)) || reflect.DeepEqual(planRound(7).Trials, planRound(17).Trials) {
		t.Error("want the same plan for a seed, and another for another")
	}
}

func TestALeakedGoroutineIsFound(t *testing.T) {
	end := make(chan struct{})
	pprof.Do(t.Context(), pprof.Labels("round", t.Name()), func(context.Context) { go func() { <-end }() })
	if stacks := goroutinesLabelled(t.Name()); len(stacks) != 1 {
		t.Errorf("found %q, want one goroutine", stacks)
	}
	close(end)
	lab.Eventually(t, "the goroutine's end", func() bool { return goroutinesLabelled(t.Name()) == nil })
}
