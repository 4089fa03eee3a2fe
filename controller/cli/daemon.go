package cli

import (
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/link"
	"jobmon/controller/monitor"
	"jobmon/controller/monitor/service"
	"jobmon/controller/run"
	"jobmon/controller/store"
	"jobmon/internal/pause"
)

// termVariable shortens the leases, for tests that suspend many daemons.
const termVariable = "JOBMON_LEASE_TERM"

func (a *app) daemonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Check monitors and deliver their messages, until stopped",
		Long: `Check monitors and deliver their messages, until stopped.

Any number of daemons may run; no two act for one monitor. Stopping one stops no
job, and the next catches up.`,
		Example: "  jobmon daemon install",
		Args:    operands(),
	}
	options := controller.Options{Share: link.Lend}
	logPath := cmd.Flags().String("log", "", "append the log to this `file`, instead of standard error")
	cmd.Flags().StringVar(&options.ConfigDir, "config-dir", "", "the `directory` of config.yaml")
	cmd.Flags().StringVar(&options.StateDir, "state-dir", "", "the `directory` of the database")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		output := a.stderr
		if *logPath != "" {
			if output, err = service.LogFile(*logPath); err != nil {
				return err
			}
		}
		var handler slog.Handler = slog.NewTextHandler(output, nil)
		if a.json {
			handler = slog.NewJSONHandler(output, nil)
		}
		log := slog.New(handler)
		options.Notify = func(host, message string) { log.Info(message, "host", host) }
		// This controller asks nobody, also on a terminal.
		a.open.Do(func() { a.api, a.err = controller.New(options) })
		if err = a.serve(log); err != nil && *logPath != "" {
			log.Error("stopping", "error", err)
		}
		return err
	}
	cmd.AddCommand(a.installCommand(), a.uninstallCommand())
	return cmd
}

func (a *app) serve(log *slog.Logger) error {
	return a.withMonitors(log, func(db *store.Store, monitors *monitor.Service) error {
		if _, err := a.api.Config(); err != nil {
			return err
		}
		if err := monitor.PublishVariables(db.Dir()); err != nil {
			return err
		}
		term, _ := time.ParseDuration(os.Getenv(termVariable)) // zero is the default
		log.Info("the daemon has started", "version", Version, "pid", os.Getpid(), "state", db.Dir())
		return db.Serve(a.ctx, store.DaemonRole, max(term, 0), log, monitors, run.New(a.api, db).Worker(monitors.Pool()))
	})
}

func (a *app) installCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Run the daemon as a user service, now and at each login",
		Args:  operands(),
		RunE: func(*cobra.Command, []string) error {
			// A daemon that could not start is better refused here.
			return a.withMonitors(nil, func(db *store.Store, _ *monitor.Service) error {
				if _, err := a.api.Config(); err != nil {
					return err
				}
				program, err := os.Executable()
				if err != nil {
					return err
				}
				command := []string{program, "daemon", "--config-dir", a.api.Options().ConfigDir, "--state-dir", db.Dir()}
				installed, err := service.Install(service.Daemon{Command: command, StateDir: db.Dir()})
				if err != nil {
					return hintedError{err, `without a service manager, keep "jobmon daemon" running yourself`}
				}
				a.awaitDaemon(db.Dir(), installed.Log)
				if a.json {
					a.printJSON(installed)
				} else {
					a.printf("installed %s\nlog: %s", installed.File, installed.Log)
					a.hint(installed.Advice)
				}
				return nil
			})
		},
	}
}

func (a *app) awaitDaemon(stateDir, log string) {
	for giveUp := time.Now().Add(10 * time.Second); !store.Present(stateDir, store.DaemonRole) && pause.For(a.ctx, 20*time.Millisecond); {
		if time.Now().After(giveUp) {
			a.notef("the daemon has not started yet; see %s", log)
			return
		}
	}
}

func (a *app) uninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall",
		Short: "Stop and remove the user service; monitors are kept",
		Args:  operands(),
		RunE: func(*cobra.Command, []string) error {
			api, err := a.controller()
			if err != nil {
				return err
			}
			removed, err := service.Uninstall(api.Options().StateDir)
			switch {
			case err != nil:
			case a.json:
				a.printJSON(map[string]bool{"removed": removed})
			case removed:
				a.printf("removed the daemon's service")
			default:
				a.printf("no service was installed")
			}
			return err
		},
	}
}
