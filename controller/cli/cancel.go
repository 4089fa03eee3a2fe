package cli

import (
	"github.com/spf13/cobra"

	"jobmon/controller"
)

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel HOST JOB",
		Short: "End a job and all that it started",
		Long: `End a job and all that it started: TERM, the job's grace period, then KILL.

The job becomes FAILED with the reason canceled. One that had already ended keeps
its verdict. Either way the exit code is 0, unless processes outlive the ending
(2) or the job cannot be read (5).`,
		Args: operands("HOST", "JOB"),
	}
	parallel := parallelFlag(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.onFleet(args[0], *parallel, func(l *lane) error {
			status, err := l.host.Cancel(a.ctx, args[1])
			if err != nil {
				return err
			}
			l.finish(&status)
			if status.Status == controller.Unknown {
				return exitError(exitUnknown)
			}
			if status.Reason != controller.ReasonCanceled && !l.many {
				a.notef("%s: job %s had already ended", status.Host, status.Job)
			}
			return nil
		})
	}
	return cmd
}
