package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobmon/controller/run"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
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
			err = a.askInputs(p, request.Inputs)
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
			a.printDryRun(prepared)
			return nil
		}
		return a.beginRun(*detach, func(with runStarter) (*run.Status, error) { return with.Start(a.ctx, prepared) })
	}
	return cmd
}

func detachFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("detach", false, "leave the run to the daemon, and return at once")
}

// askInputs asks for each missing input, and again after a bad value.
func (a *app) askInputs(p *plan.Plan, inputs map[string]string) error {
	api, err := a.controller()
	if err != nil {
		return err
	}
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
			} else if a.json {
				a.printJSON(status)
			} else {
				a.printf("%s", status.ID)
			}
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

func (a *app) inSession(runs *run.Service, do func(*run.Session) error) error {
	session, err := runs.Join(a.ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return do(session)
}

// mindDriver says so if a run has work that nobody will do.
func (a *app) mindDriver(status *run.Status) {
	if status.Busy && !status.Driven && !store.Present(a.api.Options().StateDir, store.DaemonRole) {
		a.notef("no process drives run %s, so it stands still", status.ID)
		a.hint(fmt.Sprintf(`run "jobmon run attach %s", or start "jobmon daemon"`, status.ID))
	}
}

// stayWithRun shows a run until its outcome, and ends with its exit code.
func (a *app) stayWithRun(session *run.Session, id string) error {
	asked := ""
	status, err := session.Attach(a.ctx, id, func(status *run.Status, events []store.Event) {
		if a.live {
			a.show(runBoard(status)...)
			return
		}
		for _, event := range events {
			a.progressf("%s", runEventLine(event))
		}
		if len(status.Requests) > 0 && status.Requests[0].ID != asked {
			asked = status.Requests[0].ID
			a.hint(howToAnswer(status, status.Requests[0]))
		}
	})
	if a.show(); a.ctx.Err() != nil {
		a.notef("stopped driving run %s; that stops no job", id)
		a.hint(fmt.Sprintf(`"jobmon daemon" or "jobmon run attach %s" goes on with it`, id))
		return exitError(exitInterrupted)
	} else if err != nil {
		return err
	}
	a.printRun(status)
	a.mindStopping(status)
	if !status.Status.Succeeded() {
		return exitError(exitFailed)
	}
	return nil
}

func (a *app) mindStopping(status *run.Status) {
	if status.Stopping > 0 {
		a.notef("jobs still to be stopped: %d; the request is kept until their hosts answer", status.Stopping)
		a.hint(fmt.Sprintf(`"jobmon daemon" keeps trying, and "jobmon run attach %s" tries again`, status.ID))
	}
}

func (a *app) attachRun(runs *run.Service, id string) error {
	return a.inSession(runs, func(session *run.Session) error { return a.stayWithRun(session, id) })
}

func (a *app) runAttachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach RUN",
		Short: "Stay with a run until its outcome, and drive it if nobody else does",
		Args:  operands("RUN"),
	}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error { return a.attachRun(runs, args[0]) })
	return cmd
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
	cmd.Flags().StringVar(&fork.From, "from", "", "repeat this `step` and its dependants")
	cmd.Flags().IntVar(&fork.Generation, "generation", 0, "the generation's `number` (default: the latest)")
	detach := detachFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		ref, err := run.ParseRef(args[0])
		if err != nil {
			return err
		}
		fork.Generation = cmp.Or(ref.Generation, fork.Generation)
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
		} else if *dryRun && a.json {
			a.printJSON(preview)
			return nil
		} else if *dryRun {
			a.printf("%s", rerunPreviewText(preview))
			return nil
		}
		a.progressf("%s", rerunPreviewText(preview))
		if *detach {
			return a.steered(runs.Rerun(a.ctx, args[0], rerun))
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
