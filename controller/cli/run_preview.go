package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"jobmon/controller/run"
	"jobmon/controller/run/plan"
)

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

func dryRunText(prepared *run.Prepared) string {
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
	return strings.Join(lines, "\n")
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
