package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jobmon/controller"
	"jobmon/controller/run/plan"
	"jobmon/marker"
	"jobmon/readiness"
)

// runGate runs a gate's probes. One that cannot be read leaves the verdict open.
func (t *task) runGate(ctx context.Context) error {
	if _, err := t.await(ctx, t.host.Ready, nil); err != nil {
		return err
	}
	windows, err := t.onWindows(ctx)
	if err != nil {
		return err
	}
	gate, scripts := t.step.Gate, slices.Clone(t.work.Checks)
	if gate.Score != nil {
		scripts = append(scripts, t.work.Score)
	}
	var checks []Check
	var score *float64
	for i, script := range scripts {
		result, err := t.host.Probe(ctx, script.For(windows), t.dir)
		if err != nil {
			return &failure{reasonRefused, err}
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		check := Check{t.work.Host, marker.OneLine(script.String(), 300), result.Outcome == readiness.Pass, marker.OneLine(result.Summary, 300)}
		if result.Outcome != readiness.Pass && result.Outcome != readiness.No {
			t.see(controller.Unknown, string(controller.ReasonUnreadable), check.Probe+" could not be read: "+check.Summary, "")
			return errSeen
		}
		if i == len(t.work.Checks) && check.Passed {
			score = scoreOf(&check, result.Token, gate.MinScore)
		}
		checks = append(checks, check)
	}
	t.report.Checks, t.report.Score = checks, score
	failed := failedOf(checks)
	if len(failed) == 0 {
		t.end(controller.Done, "", "")
		return nil
	}
	says := fmt.Sprintf("%d of %s failed: %s", len(failed), plural(len(checks), "check"), withReason(failed[0].Probe, failed[0].Summary))
	if gate.Advisory {
		t.end(controller.Done, "", says)
		return nil
	}
	return &failure{reasonGate, errors.New(says)}
}

// scoreOf reads a score, and fails the check if it is none or too low.
func scoreOf(check *Check, token string, least *float64) *float64 {
	score, err := plan.ParseNumber(token)
	if err != nil {
		check.Passed, check.Summary = false, oneLine("the score %v", err)
		return nil
	}
	if check.Summary = "score " + plan.Text(score); least != nil && score < *least {
		check.Passed, check.Summary = false, check.Summary+" is below "+plan.Text(*least)
	}
	return &score
}
