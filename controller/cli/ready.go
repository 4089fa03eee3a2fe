package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller"
)

// readyFunc is Host.Ready or Host.Reboot.
type readyFunc func(*controller.Host, context.Context, controller.ReadyOptions) (controller.Readiness, error)

func (a *app) readyCommand() *cobra.Command {
	return a.readinessCommand((*controller.Host).Ready, &cobra.Command{
		Use:   "ready HOST [PROBE...]",
		Short: "Wait until a host can be used",
		Long: `Wait until a host's VM runs, its port is open, a login works and each probe
passes, all in one boot. At the timeout the exit code is 5, and the last step
that passed is named.`,
		Example: "  jobmon ready lab-3\n  jobmon ready @web 'cmd:cloud-init status --wait' tcp:443 --timeout 15m",
	})
}

func (a *app) readinessCommand(await readyFunc, cmd *cobra.Command) *cobra.Command {
	var timeout time.Duration
	limitFlag(cmd.Flags(), &timeout, "timeout", controller.DefaultReadyTimeout, "give up after this long")
	parallel := parallelFlag(cmd.Flags())
	cmd.Args = operands("HOST", "[PROBE...]")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.onFleet(args[0], *parallel, func(l *lane) error {
			ctx, stop := a.ctx, func() {}
			if timeout > 0 {
				ctx, stop = context.WithTimeout(ctx, timeout)
			}
			defer stop()
			ready, err := await(l.host, ctx, controller.ReadyOptions{Probes: args[1:], Report: l.onReadiness()})
			if err != nil && a.ctx.Err() == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				err = ready.NotAfter(timeout)
			} else if err != nil {
				return err
			}
			ready.Host = l.host.Name()
			l.finishReadiness(ready)
			if err != nil {
				a.complain(l.host.Named(err))
				return exitError(exitUnknown)
			}
			return nil
		})
	}
	return cmd
}

// onReadiness shows each change in what a host is waiting for.
func (l *lane) onReadiness() func(controller.Readiness) {
	var last controller.Readiness
	var shown time.Time
	return func(now controller.Readiness) {
		if now.Ready {
			return
		}
		l.yield()
		if shown.IsZero() || now.Target != last.Target || now.Detail != last.Detail && time.Since(shown) > 5*time.Second {
			last, shown = now, time.Now()
			l.step("waiting", "passed "+string(cmp.Or(now.Target, "nothing"))+"; "+string(now.Detail))
		}
	}
}

func (l *lane) finishReadiness(ready controller.Readiness) {
	state := "ready"
	if !ready.Ready {
		state = "not ready"
	}
	switch step := string(cmp.Or(ready.Step, "none")); {
	case l.json:
		l.printJSON(ready)
	case l.tabled:
		l.setRow(state, "", step, "", string(ready.Detail))
	default:
		l.printf("%s: %s; last step passed: %s", ready.Host, state, step)
	}
}
