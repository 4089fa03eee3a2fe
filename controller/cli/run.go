package cli

import (
	"github.com/spf13/cobra"

	"jobmon/controller/run"
	"jobmon/controller/run/plan"
)

// onRuns opens the database and its runs for as long as do runs.
func (a *app) onRuns(do func(*run.Service) error) error {
	db, err := a.store()
	if err != nil {
		return err
	}
	defer db.Close()
	return do(run.New(a.api, db))
}

// withRuns makes a command's RunE.
func (a *app) withRuns(do func(runs *run.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		return a.onRuns(func(runs *run.Service) error { return do(runs, args) })
	}
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a plan of steps across hosts",
		Long: `Run a plan of steps across hosts. A run outlives the process that drives it:
"jobmon daemon" or "jobmon run attach" goes on where that stopped.

RUN is a run's id, or a unique prefix of one.`,
		Example: `  jobmon run start lab.yaml --input hosts=@web
  jobmon run status RUN
  jobmon run approve RUN`,
		Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.runStartCommand(), a.runAttachCommand(), a.runStatusCommand(), a.runListCommand(), a.runNodesCommand(), a.runEventsCommand(),
		a.runPlanCommand(), a.runRerunCommand(), a.runForkCommand(), a.runDiffCommand(), a.runRemoveCommand(),
		&cobra.Command{
			Use: "schema", Short: "Print the JSON Schema of a plan file, for editors", Args: operands(),
			RunE: func(*cobra.Command, []string) error {
				_, err := a.stdout.Write(plan.Schema())
				return err
			},
		},
	)
	cmd.AddCommand(a.runControlCommands()...)
	cmd.AddCommand(a.runAnswerCommands()...)
	return cmd
}

// printResult prints a value as JSON, or else the text.
func (a *app) printResult(value any, text string) {
	if a.json {
		a.printJSON(value)
	} else {
		a.printf("%s", text)
	}
}
