package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/store"
)

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [HOST]",
		Aliases: []string{"ls"},
		Short:   "List a host's jobs, or this controller's on all hosts, newest first",
		Args:    operands("[HOST]"),
	}
	limit := cmd.Flags().UintP("limit", "n", 0, fmt.Sprintf("list only the newest `N` jobs of each host; with no HOST, %d in all unless given", storedPage))
	parallel := parallelFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			if !cmd.Flags().Changed("limit") {
				*limit = storedPage
			}
			return a.listLaunched(int(*limit))
		}
		f, err := a.fleet(args[0])
		if err != nil {
			return err
		}
		lists, errs := make([][]controller.Status, len(f.hosts)), make([]error, len(f.hosts))
		controller.Each(f.hosts, int(*parallel), func(i int, host *controller.Host, _ func()) {
			lists[i], errs[i] = host.List(a.ctx, int(*limit))
		})
		statuses := []controller.Status{}
		for i, list := range lists {
			if statuses = append(statuses, list...); errs[i] == nil {
				continue
			}
			err := f.hosts[i].Named(errs[i])
			if !f.many {
				return err
			}
			if errorCode(err) != exitInterrupted {
				a.complain(err)
			}
		}
		a.printJobs(statuses, f.many)
		return mostUrgent(errs)
	}
	return cmd
}

// listLaunched asks the hosts about every job that is not known to have ended.
func (a *app) listLaunched(limit int) error {
	a.noPrompt = true
	return a.withMonitors(nil, func(_ *store.Store, monitors *monitor.Service) error {
		jobs, err := monitors.Jobs(a.ctx, monitor.Filter{Limit: limit}, true)
		if err != nil {
			return err
		}
		defer a.noteRest(len(jobs.Items), jobs.Total)
		if a.json {
			a.printJSON(jobs.Items)
			return nil
		}
		var statuses []controller.Status
		for _, job := range jobs.Items {
			statuses = append(statuses, job.Status)
		}
		a.printJobs(statuses, true)
		return nil
	})
}

func (c *console) printJobs(statuses []controller.Status, withHost bool) {
	if c.json {
		c.printJSON(statuses)
		return
	}
	if len(statuses) == 0 {
		c.notef("no jobs")
		return
	}
	first := 1
	if withHost {
		first = 0
	}
	rows := [][]string{[]string{"HOST", "JOB", "NAME", "STATUS", "STARTED (UTC)", "ELAPSED", "PHASE", "PROGRESS"}[first:]}
	for _, s := range statuses {
		started, name := "?", "-"
		if s.StartedAt != nil {
			started = s.StartedAt.Format("2006-01-02 15:04")
		}
		if s.Name != "" {
			name = s.Name.Field()
		}
		rows = append(rows, []string{s.Host, s.Job.Field(), name, s.Summary(), started, s.Elapsed.String(), s.Phase.Field(), s.Progress.Field()}[first:])
	}
	c.printf("%s", strings.Join(table(rows...), "\n"))
}
