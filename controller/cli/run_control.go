package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller/run"
)

// stopPatience is how long a verb that ends a run stays for its jobs to stop.
const stopPatience = 30 * time.Second

// steered prints how a run stands after a verb. If that ended it, its jobs are stopped first.
func (a *app) steered(runs *run.Service, status *run.Status) (err error) {
	ended := status.Status.Ended()
	if ended && status.Busy {
		if status, err = a.awaitStop(runs, status); err != nil {
			return err
		}
	}
	if a.printResult(status, runHeadline(status)); ended {
		a.mindStopping(status)
	} else {
		a.mindDriver(status)
	}
	return nil
}

// awaitStop works off the jobs that a run's end has left to stop, as far as
// their hosts answer. Ctrl-C ends only the waiting.
func (a *app) awaitStop(runs *run.Service, ended *run.Status) (*run.Status, error) {
	ctx, stop := context.WithTimeout(a.ctx, stopPatience)
	defer stop()
	slow := time.AfterFunc(time.Second, func() {
		a.notef("run %s is %s; waiting up to %s for its jobs to stop (%d)", ended.ID, ended.Status, stopPatience, ended.Stopping)
		a.hint("Ctrl-C ends the wait, and the request to stop them is kept")
	})
	defer slow.Stop()
	if err := a.inSession(runs, func(session *run.Session) error {
		_, err := session.Attach(ctx, ended.ID, nil)
		return err
	}); err != nil && ctx.Err() == nil {
		return nil, err
	}
	return runs.Status(context.WithoutCancel(ctx), ended.ID)
}

func (a *app) runControlCommands() []*cobra.Command {
	var c run.Control
	verb := func(verb run.Verb, short string, names ...string) *cobra.Command {
		cmd := &cobra.Command{Use: string(verb) + " " + strings.Join(names, " "), Short: short, Args: operands(names...)}
		lane := laneFlag(cmd)
		cmd.Flags().StringVar(&c.Reason, "reason", "", "say why, for the run's history")
		var limits map[string]string
		if verb == run.VerbResume || verb == run.VerbRequeue {
			limits = limitsFlag(cmd)
		}
		cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
			c.Step, c.Lane, c.Limits, c.By = optional(args, 1), lane(), limits, userName()
			var isPair bool
			if c.Key, c.Value, isPair = strings.Cut(optional(args, 2), "="); verb == run.VerbAmend && !isPair {
				return usageError(cmd, errors.New("an amendment is written KEY=VALUE"))
			}
			status, err := runs.Control(a.ctx, args[0], verb, c)
			if err != nil {
				return err
			}
			return a.steered(runs, status)
		})
		return cmd
	}
	pause := verb(run.VerbPause, "Start nothing new in a run, step or lane; claimed work finishes", "RUN", "[STEP]")
	pause.Flags().BoolVar(&c.Cancel, "cancel", false, "stop the step's running jobs, which start again on resume")
	cancel := verb(run.VerbCancel, "End a run for good, or a step or lane, and stop its jobs", "RUN", "[STEP]")
	countFlag(cancel, &c.Generation, "generation", "", "the step of this earlier generation (`number`)")
	return []*cobra.Command{
		pause, cancel,
		verb(run.VerbResume, "Go on after a pause, or after a limit has ended the run", "RUN", "[STEP]"),
		verb(run.VerbRequeue, "Give a failed, quarantined or canceled step or lane fresh attempts", "RUN", "STEP"),
		verb(run.VerbAmend, "Correct an output while the run is parked; the original stays", "RUN", "STEP", "KEY=VALUE"),
	}
}

func (a *app) runAnswerCommands() []*cobra.Command {
	verb := func(decision run.Decision, tail, short string) *cobra.Command {
		cmd := &cobra.Command{
			Use: string(decision) + " RUN [QUESTION]" + tail, Short: short,
			Long: short + ".\n\nQUESTION is a question's id or its step, and may be left out if only one is open.",
		}
		lane, reply := laneFlag(cmd), run.Reply{Decision: decision}
		usage := "say why, for the run's history"
		if decision == run.DecideChanges {
			usage = "hand this `text` to the repeated steps"
		}
		cmd.Flags().StringVar(&reply.Note, "note", "", usage)
		useDefault := new(bool)
		if decision == run.DecideAnswer {
			cmd.Flags().BoolVar(useDefault, "default", false, "take the question's default, and give no VALUE")
		}
		cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
			if dash := cmd.ArgsLenAtDash(); decision == run.DecideEdit && dash < 0 {
				return usageError(cmd, errors.New("missing -- COMMAND"))
			} else if decision == run.DecideEdit {
				args, reply.Command = args[:dash], args[dash:]
			} else if last := len(args) - 1; decision == run.DecideAnswer && !*useDefault {
				if last < 1 {
					return usageError(cmd, errors.New("missing RUN or VALUE"))
				}
				args, reply.Value = args[:last], &args[last]
			}
			if err := operands("RUN", "[QUESTION]")(cmd, args); err != nil {
				return err
			}
			reply.Request, reply.Lane, reply.By = optional(args, 1), lane(), userName()
			status, err := runs.Answer(a.ctx, args[0], reply)
			if err != nil {
				return err
			}
			return a.steered(runs, status)
		})
		return cmd
	}
	return []*cobra.Command{
		verb(run.DecideApprove, "", "Approve a step, or the command under review"),
		verb(run.DecideChanges, "", "Send the work back, in a new generation"),
		verb(run.DecideReject, "", "Reject a step, which ends the run blocked"),
		verb(run.DecideEdit, " -- COMMAND [ARG...]", "Approve another command in place of the one under review"),
		verb(run.DecideAnswer, " VALUE", "Answer a question"),
	}
}

func (a *app) runRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rm RUN", Short: "Delete a run that has ended; its jobs stay on their hosts", Args: operands("RUN")}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		id, err := runs.Remove(a.ctx, args[0])
		if err == nil && a.json {
			a.printJSON(map[string]string{"id": id})
		}
		return err
	})
	return cmd
}
