package cli

import (
	"github.com/spf13/cobra"

	"jobmon/controller"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rm HOST JOB",
		Short: "Remove what jobmon keeps of a finished job",
		Long: `Remove a finished job's log, its records, and those of its uploads that are
unchanged. Files that the job made or changed are kept, and named.`,
		Args: operands("HOST", "JOB"),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.onHost(args[0], func(host *controller.Host) error {
				removed, err := host.Remove(a.ctx, args[1])
				if err != nil {
					return err
				}
				a.unmonitor(host, removed.Job)
				switch {
				case a.json:
					a.printJSON(removed)
					return nil
				case removed.Missing:
					a.printf("forgot %s, which was no longer on the host", removed.Job)
				default:
					a.printf("removed %s", removed.Job)
				}
				for _, path := range removed.Kept {
					a.printf("kept %s", path)
				}
				return nil
			})
		},
	}
}
