package cli

import "github.com/spf13/cobra"

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status HOST [JOB]",
		Short: "Say how a job stands",
		Long: `Say how a job stands, within 20 seconds whatever the network does.

The exit code is the verdict: 0 DONE, 1 FAILED, 3 WORKING, 4 STALLED, 5 UNKNOWN.`,
		Example: "  jobmon status lab-3\n  jobmon status @web upgrade --json",
		Args:    operands("HOST", "[JOB]"),
	}
	parallel := parallelFlag(cmd.Flags())
	a.allowProbeFlag(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.onFleet(args[0], *parallel, func(l *lane) error {
			return l.verdict(l.host.Status(a.ctx, optional(args, 1)))
		})
	}
	return cmd
}
