package cli

import "github.com/spf13/cobra"

func (a *app) rmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm HOST JOB",
		Short: "Remove what jobmon keeps of a finished job",
		Long: `Remove a finished job's log, its records, and those of its uploads that are
unchanged. Files that the job made or changed are kept, and named.`,
		Args: operands("HOST", "JOB"),
	}
	parallel := parallelFlag(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.onFleet(args[0], *parallel, func(l *lane) error { return a.remove(l, args[1]) })
	}
	return cmd
}

func (a *app) remove(l *lane, job string) error {
	removed, err := l.host.Remove(a.ctx, job)
	if err != nil {
		return err
	}
	a.unmonitor(l.host, removed.Job)
	if a.json {
		a.printJSON(removed)
		return nil
	}
	prefix := ""
	if l.many {
		prefix = removed.Host + ": "
	}
	switch {
	case l.tabled:
		l.setRow("removed", "", "", "", removed.Job)
	case removed.Missing:
		a.printf("%sforgot %s, which was no longer on the host", prefix, removed.Job)
	default:
		a.printf("%sremoved %s", prefix, removed.Job)
	}
	for _, path := range removed.Kept {
		a.printf("%skept %s", prefix, path)
	}
	return nil
}
