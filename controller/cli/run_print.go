package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/run"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
	"jobmon/marker"
)

// runLines collects lines that no value in them can break.
type runLines []string

func (l *runLines) add(format string, args ...any) {
	*l = append(*l, strings.TrimRight(marker.OneLine(fmt.Sprintf(format, args...), 1<<20), " "))
}

func timeBetween(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	return new(controller.Seconds(cmp.Or(end, time.Now()).Sub(start))).String()
}

func runEventLine(event store.Event) string {
	return fmt.Sprintf("[%s] %s", event.At.Format("2006-01-02 15:04:05 UTC"), marker.OneLine(event.Message, 2000))
}

func runHeadline(status *run.Status) string {
	line := fmt.Sprintf("run %s (%s): %s", status.ID, status.Plan, status.Outcome())
	if status.Pausing {
		line += " (claimed work is finishing)"
	}
	return line + fmt.Sprintf(" | steps=%d/%d | generation=%d | elapsed=%s",
		status.StepsDone, status.StepsTotal, status.Generation, timeBetween(status.CreatedAt, status.CompletedAt))
}

func laneState(node run.Node) string {
	state := cmp.Or(node.Status, string(node.State))
	if node.Paused {
		state += ", paused"
	}
	return state
}

func laneCounts(c run.LaneCounts) string {
	if c.Total == 0 {
		return ""
	}
	parts := []string{fmt.Sprintf("%d/%d succeeded", c.Succeeded, c.Total)}
	names := []string{"failed", "canceled by strategy", "never started", "canceled", "running", "unknown", "waiting"}
	for i, count := range []int{c.Failed, c.CanceledByStrategy, c.NeverStarted, c.Canceled, c.Running - c.Unknown, c.Unknown, c.Waiting} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, names[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// runBoard is the live view, and the top of a status: steps, then what needs a look.
func runBoard(status *run.Status) runLines {
	lines := runLines{runHeadline(status)}
	if status.Reason != "" && status.Status != run.NeedsApproval {
		lines.add("reason: %s", status.Reason)
	}
	for _, question := range status.Requests[:min(len(status.Requests), 5)] {
		lines.addQuestion(status, question)
	}
	if status.Waiting > 5 {
		lines.add(`and %d more questions; see "jobmon run nodes %s --state waiting"`, status.Waiting-5, status.ID)
	}
	rows := [][]string{{"STEP", "KIND", "STATE", "ELAPSED", "DETAIL"}}
	for _, step := range status.Steps {
		state, detail := string(step.State), step.Reason
		if step.Completion == run.Partial {
			state += " (partial)"
		} else if step.Paused {
			state += ", paused"
		}
		if step.Strategy != "" {
			detail = cmp.Or(laneCounts(step.Counts), detail)
		} else if len(step.Lanes) == 1 && step.State == run.StateRunning {
			state, detail = laneState(step.Lanes[0]), step.Lanes[0].Detail
		}
		if step.Score != nil {
			detail = strings.TrimPrefix(detail+"; score "+plan.Text(*step.Score), "; ")
		}
		rows = append(rows, []string{step.ID, string(step.Kind), state, timeBetween(step.StartedAt, step.EndedAt), marker.OneLine(detail, 200)})
		for _, lane := range step.Lanes {
			if step.Strategy != "" && (lane.Paused || lane.State == run.StatePending && lane.Detail != "" || !slices.Contains(quietLanes, lane.State)) {
				rows = append(rows, []string{"  " + strings.TrimPrefix(lane.Label, step.ID), "", laneState(lane), "", marker.OneLine(lane.Detail, 200)})
			}
		}
	}
	return append(lines, table(rows...)...)
}

// quietLanes are in states that their step's counts say enough about.
var quietLanes = []run.State{run.StateSucceeded, run.StatePending, run.StateNeverStarted, run.StateByStrategy, run.StateWaiting}

func (l *runLines) addQuestion(status *run.Status, question run.Question) {
	l.add("question %s: %s: %s", question.ID, question.Label, question.Prompt)
	if question.Work != nil {
		work := *question.Work
		work.Question = ""
		work.Env = slices.DeleteFunc(slices.Clone(work.Env), func(pair string) bool {
			return pair == "JOBMON_RUN="+status.ID || pair == "JOBMON_GENERATION="+strconv.Itoa(question.Generation)
		})
		l.addWork(work, nil)
	}
	if field := question.Field; field != nil {
		l.add("  takes: %s", cmp.Or(strings.Join(field.Options, ", "), string(field.Type)))
		if field.Default != nil {
			l.add("  default: %s", *field.Default)
		}
	}
	l.add("  %s", howToAnswer(status, question))
}

func howToAnswer(status *run.Status, question run.Question) string {
	command := fmt.Sprintf("jobmon run %s %s %s", question.Decisions[0], status.ID, question.ID)
	if question.Field != nil {
		return command + " VALUE"
	}
	var others []string
	for _, decision := range question.Decisions[1:] {
		others = append(others, string(decision))
	}
	return command + " (or " + strings.Join(others, ", ") + ")"
}

func runText(status *run.Status) string {
	lines := runBoard(status)
	for _, step := range status.Steps {
		for _, lane := range step.Lanes {
			lines.addEvidence(lane)
		}
	}
	if len(status.Generations) > 1 {
		lines.addGenerations(status)
	}
	for _, m := range status.Meters {
		if counter, isCounter := strings.CutPrefix(m.Name, "budgets."); isCounter || m.Limit != nil && m.Used > 0 && m.Near {
			line := counter + ": " + plan.Text(m.Used)
			if m.Limit != nil {
				line += " of " + plan.Text(*m.Limit)
			}
			if m.Cost != nil {
				line += fmt.Sprintf(", costing %.6g", *m.Cost)
			}
			lines.add("%s", line)
		}
	}
	if status.ForkedFrom != nil {
		lines.add("forked from: %s", status.ForkedFrom)
	}
	for _, fork := range status.Forks {
		lines.add("fork: %s, from generation %d", fork.Run, fork.Generation)
	}
	return strings.Join(lines, "\n")
}

// addEvidence adds a lane's failed checks, last lines, next step and amendments.
func (l *runLines) addEvidence(lane run.Node) {
	if len(lane.Attempts) == 0 {
		return
	}
	attempt := lane.Attempts[len(lane.Attempts)-1]
	for _, check := range attempt.Checks {
		if !check.Passed {
			l.add("%s: failed check: %s: %s", lane.Label, check.Probe, check.Summary)
		}
	}
	if (lane.State == run.StateFailed || lane.State == run.StateQuarantined) && len(attempt.Tail) > 0 {
		l.add("%s: last lines of jobmon logs %s %s:", lane.Label, lane.Host, lane.Job)
		for _, line := range attempt.Tail {
			l.add("  %s", line)
		}
	}
	if lane.State == run.StateRunning && attempt.Hint != "" {
		l.add("%s: hint: %s", lane.Label, attempt.Hint)
	}
	for _, amendment := range lane.Amendments {
		l.add("%s: output %s amended from %.80q to %.80q: %s", lane.Label, amendment.Key, *cmp.Or(amendment.Original, new("")), amendment.Value, amendment.Reason)
	}
}

func (l *runLines) addGenerations(status *run.Status) {
	for _, g := range status.Generations {
		line := fmt.Sprintf("generation %d: %s", g.Number, strings.TrimSpace(g.Origin+" "+g.Step))
		if g.Parent > 0 {
			line += fmt.Sprintf(", from %s, seeded from %d", strings.Join(g.From, " and "), g.Seed)
		}
		if g.Score != nil {
			line += ", score " + plan.Text(*g.Score)
		}
		if status.Best != nil && *status.Best == g.Number {
			line += " (best)"
		}
		l.add("%s", line)
	}
}
