package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller/run"
	"jobmon/controller/store"
	"jobmon/marker"
)

func (a *app) runStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status RUN", Short: "Show a run in detail", Args: operands("RUN")}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		status, err := runs.Status(a.ctx, args[0])
		if err == nil {
			a.printResult(status, runText(status))
			a.mindDriver(status)
		}
		return err
	})
	return cmd
}

func runPageFlags(cmd *cobra.Command, page *run.Page) {
	page.Limit = run.DefaultPage
	countFlag(cmd, &page.Limit, "limit", "n", "show at most `N` rows")
	cmd.Flags().IntVar(&page.Offset, "offset", 0, "leave out the first `N` rows")
}

func (a *app) mindNextPage(page run.Page, shown, total int) {
	if next := page.Offset + shown; next < total {
		a.notef("%d more; --offset %d shows the next", total-next, next)
	}
}

func asWords[Word ~string](texts []string) (words []Word) {
	for _, text := range texts {
		words = append(words, Word(strings.ToLower(text)))
	}
	return words
}

func (a *app) runListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List runs, newest first", Args: operands()}
	var filter run.Filter
	var since time.Duration
	flags := cmd.Flags()
	conditions := flags.StringSlice("status", nil, "only runs with one of these `statuses`")
	nameFlag(cmd, &filter.Plan, "plan", "only runs of the plan with this `name`")
	nameFlag(cmd, &filter.Host, "host", "only runs that name this `host`")
	nameFlag(cmd, &filter.Origin, "origin", "only runs started from this `interface`: cli, web or api")
	limitFlag(flags, &since, "since", 0, "only runs that are live, or ended within this time")
	runPageFlags(cmd, &filter.Page)
	cmd.RunE = a.withRuns(func(runs *run.Service, _ []string) error {
		if filter.Origin = strings.ToLower(filter.Origin); !slices.Contains([]string{"", "cli", "web", "api"}, filter.Origin) {
			return usageError(cmd, errors.New("--origin is cli, web or api"))
		} else if strings.HasPrefix(filter.Host, "@") || strings.Contains(filter.Host, ",") {
			return usageError(cmd, errors.New("--host takes the name of one host"))
		}
		if filter.Status = asWords[run.Condition](*conditions); since > 0 {
			filter.Since = time.Now().Add(-since)
		}
		list, total, err := runs.List(a.ctx, filter)
		if err != nil {
			return err
		}
		rows := [][]string{{"RUN", "PLAN", "STATUS", "STEPS", "GENERATION", "STARTED (UTC)", "ELAPSED"}}
		for _, r := range list {
			rows = append(rows, []string{
				r.ID, r.Plan, r.Outcome(), fmt.Sprintf("%d/%d", r.StepsDone, r.StepsTotal), fmt.Sprint(r.Generation),
				r.CreatedAt.Format("2006-01-02 15:04"), timeBetween(r.CreatedAt, r.CompletedAt),
			})
		}
		a.printRunRows(list, rows, "no runs")
		a.mindNextPage(filter.Page, len(list), total)
		return nil
	})
	return cmd
}

// printRunRows prints a value as JSON, or else its table.
func (a *app) printRunRows(value any, rows [][]string, none string) {
	if len(rows) == 1 && !a.json {
		a.notef("%s", none)
	} else {
		a.printResult(value, strings.Join(table(rows...), "\n"))
	}
}

func (a *app) runNodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes [RUN]",
		Short: "List a run's lanes, or the waiting and quarantined ones of all runs",
		Args:  operands("[RUN]"),
	}
	var filter run.NodeFilter
	states := cmd.Flags().StringSlice("state", nil, "only lanes in one of these `states`")
	nameFlag(cmd, &filter.Step, "step", "only lanes of this `step`")
	countFlag(cmd, &filter.Generation, "generation", "", "the run as this generation (`number`) had it")
	runPageFlags(cmd, &filter.Page)
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		filter.Run, filter.State = optional(args, 0), asWords[run.State](*states)
		needsNobody := func(state run.State) bool { return state != run.StateWaiting && state != run.StateQuarantined }
		if filter.Run == "" && (filter.Generation != 0 || slices.ContainsFunc(filter.State, needsNobody)) {
			return usageError(cmd, errors.New("--generation, and a --state other than waiting or quarantined, need a RUN"))
		}
		page, err := runs.Nodes(a.ctx, filter)
		if err != nil {
			return err
		}
		first, none := 0, "nothing waits for a person"
		if filter.Run != "" {
			first, none = 1, "no such lanes"
		}
		rows := [][]string{[]string{"RUN", "LANE", "HOST", "STATE", "JOB", "DETAIL"}[first:]}
		for _, node := range page.Nodes {
			rows = append(rows, []string{node.Run, node.Label, runCell(node.Host), laneState(node), runCell(node.Job), marker.OneLine(node.Detail, 200)}[first:])
		}
		a.printRunRows(page, rows, none)
		a.mindNextPage(filter.Page, len(page.Nodes), page.Total)
		return nil
	})
	return cmd
}

func runCell(text string) string { return cmp.Or(marker.OneLine(text, 120), "-") }

func (a *app) runEventsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "events RUN", Short: "Print a run's history", Args: operands("RUN")}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the run has ended")
	after := cmd.Flags().Uint64("after", 0, "begin after the event with this `seq`")
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		emit := func(event store.Event) error {
			a.printResult(event, runEventLine(event))
			return nil
		}
		seq := int64(min(*after, math.MaxInt64))
		if *follow {
			return runs.FollowEvents(a.ctx, args[0], seq, emit)
		}
		events, err := runs.Events(a.ctx, args[0], seq, 0)
		for _, event := range events {
			err = emit(event)
		}
		return err
	})
	return cmd
}

func (a *app) runPlanCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan RUN", Short: "Print the plan as the run stored it", Args: operands("RUN")}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		path, text, err := runs.Source(a.ctx, args[0])
		if err == nil && a.json {
			a.printJSON(map[string]string{"path": path, "text": text})
		} else if err == nil {
			_, err = fmt.Fprint(a.stdout, text)
		}
		return err
	})
	return cmd
}

// fromDifference cuts a long common start off two texts, so that cells show where they differ.
func fromDifference(a, b string) (string, string) {
	const lead = 30
	first, second, common := []rune(a), []rune(b), 0
	for common < min(len(first), len(second)) && first[common] == second[common] {
		common++
	}
	if common <= 2*lead {
		return a, b
	}
	return "…" + string(first[common-lead:]), "…" + string(second[common-lead:])
}

func (a *app) runDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff RUN[@GENERATION] RUN[@GENERATION]",
		Short:   "Compare two runs, or two generations",
		Example: "  jobmon run diff RUN@1 RUN@3\n  jobmon run diff RUN FORK",
		Args:    operands("RUN", "RUN"),
	}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		first, firstErr := run.ParseRef(args[0])
		second, secondErr := run.ParseRef(args[1])
		if err := cmp.Or(firstErr, secondErr); err != nil {
			return err
		}
		diff, err := runs.Diff(a.ctx, first, second)
		if err != nil {
			return err
		}
		rows := [][]string{{"FACT", diff.A.String(), diff.B.String()}}
		for _, change := range diff.Changes {
			before, after := fromDifference(*cmp.Or(change.A, new("")), *cmp.Or(change.B, new("")))
			rows = append(rows, []string{runCell(change.Path), runCell(before), runCell(after)})
		}
		a.printRunRows(diff, rows, "no differences")
		return nil
	})
	return cmd
}
