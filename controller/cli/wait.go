package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait HOST [JOB]",
		Short: "Wait for a job's verdict",
		Long: `Wait for a job's verdict, through stalls, lost connections and restarts.

Statuses on the way go to standard error, and the last to standard output. The
exit code is that of status. Ctrl-C stops looking and never stops the job.`,
		Example: "  jobmon wait lab-3 && echo installed\n  jobmon wait @web upgrade --timeout 30m",
		Args:    operands("HOST", "[JOB]"),
	}
	var timeout time.Duration
	limitFlag(cmd.Flags(), &timeout, "timeout", 0, "stop after this long, with the status of that moment")
	parallel := parallelFlag(cmd.Flags())
	a.allowProbeFlag(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		end := time.Now().Add(timeout)
		return a.onFleet(args[0], *parallel, func(l *lane) error {
			if timeout > 0 {
				return l.verdict(l.host.FollowFor(a.ctx, optional(args, 1), time.Until(end), l.onTheWay()))
			}
			return l.verdict(l.host.Follow(a.ctx, optional(args, 1), l.onTheWay()))
		})
	}
	return cmd
}
