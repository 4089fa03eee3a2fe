package cli

import (
	"cmp"
	"fmt"
	"maps"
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

// commandText shows where each argument begins and ends.
func commandText(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if quoted := strconv.Quote(word); word == "" || quoted != `"`+word+`"` || strings.ContainsAny(word, " '") {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

func (a *app) printRun(status *run.Status) {
	if a.json {
		a.printJSON(status)
		return
	}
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
	a.printf("%s", strings.Join(lines, "\n"))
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
	if lane.State == run.StateFailed && len(attempt.Tail) > 0 || lane.State == run.StateQuarantined && len(attempt.Tail) > 0 {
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

func rerunPreviewText(preview *run.RerunPreview) string {
	var lines runLines
	lines.add("generation %d repeats: %s", preview.Generation, strings.Join(preview.Repeats, ", "))
	lines.add("it keeps: %s", cmp.Or(strings.Join(preview.Keeps, ", "), "nothing"))
	if preview.WaitsFor > 0 {
		lines.add("running jobs that finish first: %d", preview.WaitsFor)
	}
	for _, check := range preview.Checks {
		lines.add("it hands on: %s: %s: %s", check.Host, check.Probe, check.Summary)
	}
	return strings.Join(lines, "\n")
}

func (a *app) printDryRun(prepared *run.Prepared) {
	if a.json {
		a.printJSON(prepared)
		return
	}
	var lines runLines
	lines.add("plan %s (%s); nothing was started", prepared.Plan, prepared.Path)
	for _, input := range prepared.Inputs {
		lines.add("input %s = %.200s (%s)", input.Name, input.Value, input.Source)
	}
	for _, limit := range prepared.Limits {
		if limit.Source != plan.SourceDefault {
			lines.add("limit %s = %s (%s)", limit.Name, limit.Value, limit.Source)
		}
	}
	for _, step := range prepared.Steps {
		lines.addPlanned(step)
	}
	a.printf("%s", strings.Join(lines, "\n"))
}

func (l *runLines) addPlanned(step run.PlannedStep) {
	facts := []string{string(step.Kind)}
	fact := func(holds bool, format string, args ...any) {
		if holds {
			facts = append(facts, fmt.Sprintf(format, args...))
		}
	}
	fact(len(step.Needs) > 0, "after %s", strings.Join(step.Needs, " and "))
	fact(step.If != "", "if %s", step.If)
	fact(step.Skipped, "so skipped")
	fact(step.Each != "", "for each of %s", step.Each)
	fact(step.Strategy != "", "strategy %s, window %d", step.Strategy, step.Window)
	fact(step.Attempts > 1, "%d attempts", step.Attempts)
	fact(len(step.Options) > 0, "%s", strings.Join(step.Options, ", "))
	fact(step.Problem != "", "would fail: %s", step.Problem)
	l.add("step %s: %s", step.ID, strings.Join(facts, ", "))
	for _, route := range step.Routes {
		l.add("  %s", route)
	}
	for _, lane := range step.Lanes {
		l.addWork(*lane.Work, step.Options)
	}
}

// addWork adds all that a lane does, but for the options that were shown already.
func (l *runLines) addWork(work plan.Work, shown []string) {
	if work.Host != "" {
		l.add("  %s", strings.TrimSuffix("on "+work.Host+": "+commandText(work.Command), ": "))
	}
	detail := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				l.add("    %s: %s", name, value)
			}
		}
	}
	scripts := func(name string, list ...plan.Script) {
		for _, script := range list {
			detail(name, script.String())
		}
	}
	detail("asks", work.Question)
	for _, key := range slices.Sorted(maps.Keys(work.Options)) {
		if !slices.Contains(shown, plan.OptionText(key, work.Options[key])) {
			detail(key, work.Options[key])
		}
	}
	detail("name", work.Name)
	detail("dir", work.Dir)
	detail("env", work.Env...)
	for _, name := range slices.Sorted(maps.Keys(work.SecretEnv)) {
		detail("secret-env", name+"="+string(work.SecretEnv[name]))
	}
	detail("upload", work.Uploads...)
	scripts("ready", work.Ready...)
	scripts("progress", work.Progress)
	scripts("verify", work.Verify...)
	scripts("cleanup", work.Cleanup)
	scripts("check", work.Checks...)
	scripts("score", work.Score)
}
