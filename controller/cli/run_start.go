package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/run"
	"jobmon/controller/run/plan"
)

func (a *app) runStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start PLAN",
		Short: "Start a run, print its id and stay until its outcome",
		Long: `Start a run, print its id and stay until its outcome, also while it waits for a
person. The exit code is 0 for done or no-op, and else 1. Ctrl-C stops no job.`,
		Example: "  jobmon run start lab.yaml --input hosts=@web --dry-run\n  jobmon run start lab.yaml --input hosts=@web --limit wall_clock=2h",
		Args:    operands("PLAN"),
	}
	request := run.Request{Origin: "cli", Inputs: pairsFlag(cmd, "input", "give the plan an input"), Limits: limitsFlag(cmd)}
	dryRun := cmd.Flags().Bool("dry-run", false, "print what would run, and touch no host and no database")
	detach := detachFlag(cmd)
	cmd.Flags().BoolVar(&a.noPrompt, "no-prompt", false, "never ask, also on a terminal")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		a.noPrompt = a.noPrompt || a.json
		api, err := a.controller()
		if err != nil {
			return err
		}
		p, err := plan.Read(args[0])
		if err == nil && a.interactive && !a.noPrompt {
			err = a.askInputs(api, p, request.Inputs)
		}
		if err != nil {
			return err
		}
		prepared, err := run.PreparePlan(api, p, request)
		if fault, ok := errors.AsType[*plan.InputError](err); ok && fault.Kind != "limit" && fault.Kind != "unknown" {
			return hintedError{err, fmt.Sprintf("give it with --input %s=%s", fault.Field, strings.ToUpper(fault.Kind))}
		} else if err != nil {
			return err
		} else if *dryRun {
			a.printResult(prepared, dryRunText(prepared))
			return nil
		}
		return a.beginRun(*detach, func(with runStarter) (*run.Status, error) { return with.Start(a.ctx, prepared) })
	}
	return cmd
}

// askInputs asks for each missing input, and again after a bad value.
func (a *app) askInputs(api *controller.Controller, p *plan.Plan, inputs map[string]string) error {
	place := plan.Place{Hosts: func(argument string) ([]string, error) {
		hosts, err := api.Hosts(argument)
		return make([]string, len(hosts)), err
	}}
	for _, name := range p.Missing(inputs) {
		input := p.Inputs[name]
		form := cmp.Or(strings.Join(input.Options, ", "), string(input.Type))
		if input.Type == plan.TypeSecret {
			form = "env:NAME, file:PATH or keychain:SERVICE/ACCOUNT"
		}
		question := strings.TrimPrefix(fmt.Sprintf("%s\n%s (%s): ", strings.TrimSpace(input.Description), name, form), "\n")
		for inputs[name] == "" {
			// Somebody may type the secret itself.
			text, err := prompter{a.ctx, a.console}.Ask(question, input.Type != plan.TypeSecret)
			if err != nil {
				return fmt.Errorf("ask for input %s: %w", name, err)
			}
			if _, err := input.Accept(text, place); err == nil {
				inputs[name] = text
			} else {
				a.complain(fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return nil
}

// A runStarter is a *run.Service, or a *run.Session that then drives the run.
type runStarter interface {
	Start(context.Context, *run.Prepared) (*run.Status, error)
	Fork(context.Context, string, run.Fork) (*run.Status, error)
}

func (a *app) beginRun(detach bool, begin func(runStarter) (*run.Status, error)) error {
	return a.onRuns(func(runs *run.Service) error {
		if detach {
			status, err := begin(runs)
			if err != nil {
				return err
			}
			a.printResult(status, status.ID)
			a.mindDriver(status)
			return nil
		}
		return a.inSession(runs, func(session *run.Session) error {
			status, err := begin(session)
			if err != nil {
				return err
			} else if a.json {
				a.notef("run %s started", status.ID)
			} else {
				a.printf("%s", status.ID)
			}
			return a.stayWithRun(session, status.ID)
		})
	})
}

func (a *app) runForkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork RUN[@GENERATION]",
		Short: "Start a new run from a generation of another",
		Long: `Start a new run from a generation of another, with the plan that it stored.

The fork repeats the steps that the generation ran (or those from --from), those
that did not succeed and those that read a changed input. The rest keep their results.`,
		Args: operands("RUN"),
	}
	fork := run.Fork{Origin: "cli", Inputs: pairsFlag(cmd, "input", "change an input"), Limits: limitsFlag(cmd)}
	nameFlag(cmd, &fork.From, "from", "repeat this `step` and its dependants")
	countFlag(cmd, &fork.Generation, "generation", "", "the generation's `number` (default: the latest)")
	detach := detachFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		ref, err := run.ParseRef(args[0])
		if err != nil {
			return err
		}
		if fork.Generation = cmp.Or(fork.Generation, ref.Generation); ref.Generation != 0 && ref.Generation != fork.Generation {
			return usageError(cmd, fmt.Errorf("%s and --generation %d name different generations", args[0], fork.Generation))
		}
		return a.beginRun(*detach, func(with runStarter) (*run.Status, error) { return with.Fork(a.ctx, ref.Run, fork) })
	}
	return cmd
}

func (a *app) runRerunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rerun RUN --from STEP",
		Short: "Repeat a step and its dependants in a new generation",
		Long:  "Say which steps are repeated and which are kept, then repeat them and stay until the outcome.",
		Args:  operands("RUN"),
	}
	rerun := run.Rerun{Limits: limitsFlag(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&rerun.From, "from", "", "the first `step` to repeat")
	flags.BoolVar(&rerun.FailedChecks, "failed-checks", false, "hand the checks that failed to the repeated steps")
	flags.StringVar(&rerun.Seed, "seed", "latest", "the `generation` that expressions read as seed: latest or best")
	flags.StringVar(&rerun.Note, "note", "", "hand this `text` to the repeated steps")
	dryRun, detach := flags.Bool("dry-run", false, "only show the preview"), detachFlag(cmd)
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		if rerun.From == "" {
			return usageError(cmd, errors.New("missing --from STEP"))
		}
		preview, err := runs.PreviewRerun(a.ctx, args[0], rerun)
		if err != nil {
			return err
		} else if *dryRun {
			a.printResult(preview, rerunPreviewText(preview))
			return nil
		}
		a.progressf("%s", rerunPreviewText(preview))
		if *detach {
			status, err := runs.Rerun(a.ctx, args[0], rerun)
			if err != nil {
				return err
			}
			return a.steered(runs, status)
		}
		return a.inSession(runs, func(session *run.Session) error {
			if _, err := session.Rerun(a.ctx, args[0], rerun); err != nil {
				return err
			}
			return a.stayWithRun(session, preview.Run)
		})
	})
	return cmd
}
