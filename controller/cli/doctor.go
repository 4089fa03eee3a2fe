package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller"
)

func (a *app) doctorCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "doctor HOST [flags] [-- COMMAND]",
		Short: "Say what a launch on a host would do, and what would stop it",
		Long: `Say what a launch on a host would do, and what would stop it.

It puts the agent on the host and changes nothing else. The exit code is 0 if a
launch would work, 2 if it would be refused, and 5 if the host cannot be read.`,
		Example: "  jobmon doctor lab-3\n  jobmon doctor lab-3 --sudo --on-reboot resume",
	}
	flags.addPlacement(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command, err := hostAndCommand(cmd, args)
		if err != nil {
			return err
		}
		job, err := flags.job(command)
		if err != nil {
			return err
		}
		return a.onHost(args[0], func(host *controller.Host) error {
			diagnosis, err := host.Doctor(a.ctx, job)
			if err != nil {
				return err
			}
			a.printDiagnosis(&diagnosis)
			switch {
			case !diagnosis.Reached:
				return exitError(exitUnknown)
			case !diagnosis.OK:
				return exitError(exitRefused)
			}
			return nil
		})
	}
	return cmd
}

func (c *console) printDiagnosis(d *controller.Diagnosis) {
	if c.json {
		c.printJSON(d)
		return
	}
	var rows [][]string
	add := func(label, format string, args ...any) {
		rows = append(rows, []string{label + ":", fmt.Sprintf(format, args...)})
	}
	addProblem := func(label string, problem controller.Problem) {
		if add(label, "%s", problem.Problem); problem.Hint != "" {
			add("  hint", "%s", problem.Hint)
		}
	}
	add("host", "%s", d.Host)
	for _, step := range d.Readiness {
		add("readiness", "%s: %s", step.Name, step.Outcome)
	}
	if d.Platform != "" {
		add("login", "%s on %s (%s)", d.User, d.Hostname, d.Platform)
		add("agent", "%s", d.Agent)
		add("jobs", "%s (%s free)", d.Root, byteSize(int64(*d.FreeBytes)))
	}
	if d.ClockAhead != nil && time.Duration(*d.ClockAhead).Abs() > time.Minute {
		add("clock", "%v ahead of this machine's; no verdict depends on that", time.Duration(*d.ClockAhead))
	}
	if d.Detach != "" {
		add("detach", "%s: %s", d.Detach, d.Why)
	}
	if d.NoResume != nil {
		addProblem("no resume", *d.NoResume)
	} else if d.Platform != "" {
		add("resume", "--on-reboot resume can be used")
	}
	for _, problem := range d.Problems {
		addProblem("problem", problem)
	}
	if d.OK {
		add("result", "a launch would work")
	} else {
		add("result", "a launch would not work")
	}
	c.printf("%s", strings.Join(table(rows...), "\n"))
}
