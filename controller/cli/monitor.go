package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"jobmon/controller/monitor"
	"jobmon/controller/store"
	"jobmon/internal/yamlfile"
)

func (a *app) monitorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Keep watching work after the terminal closes",
		Long: `Keep watching work after the terminal closes. "jobmon daemon" does the checking.

Every launch has a monitor. ID is a monitor's id, or that of the job it watches.`,
		Example: `  jobmon monitor add --file ci.yaml
  jobmon monitor list
  jobmon monitor show ID --history`,
		Args: operands(),
		RunE: func(cmd *cobra.Command, _ []string) error { return usageError(cmd, errors.New("missing command")) },
	}
	cmd.AddCommand(
		a.monitorAddCommand(), a.monitorListCommand(), a.monitorShowCommand(),
		a.monitorVerb("cancel ID", "Stop watching; the work is not touched", "no longer watching", func(ctx context.Context, s *monitor.Service, args []string) (monitor.Monitor, error) {
			return s.Cancel(ctx, args[0], userName())
		}),
		a.monitorVerb("retry ID", "Revive a monitor that is exhausted, gave up or cannot log in", "watching again", func(ctx context.Context, s *monitor.Service, args []string) (monitor.Monitor, error) {
			return s.Retry(ctx, args[0], userName())
		}),
		a.monitorVerb("approve ID REQUEST", "Let a request's action run, once", "approved", func(ctx context.Context, s *monitor.Service, args []string) (monitor.Monitor, error) {
			return s.Approve(ctx, args[0], args[1], userName())
		}),
		a.monitorVerb("reject ID REQUEST", "Decline a request's action", "rejected", func(ctx context.Context, s *monitor.Service, args []string) (monitor.Monitor, error) {
			return s.Reject(ctx, args[0], args[1], userName())
		}),
	)
	return cmd
}

// userName is for the history only, and proves nothing.
func userName() string { return cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"), "the user") }

func (a *app) monitorVerb(use, short, done string, do func(context.Context, *monitor.Service, []string) (monitor.Monitor, error)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: operands(strings.Fields(use)[1:]...), RunE: func(_ *cobra.Command, args []string) error {
		return a.withMonitors(nil, func(db *store.Store, monitors *monitor.Service) error {
			changed, err := do(a.ctx, monitors, args)
			if err != nil {
				return err
			}
			if a.json {
				a.printJSON(changed)
			} else {
				a.printf("%s: %s", changed.ID, done)
			}
			a.noteNoDaemon(db, !changed.NextCheck.IsZero())
			return nil
		})
	}}
}

func (a *app) noteNoDaemon(db *store.Store, needed bool) {
	if needed && !store.Present(db.Dir(), store.DaemonRole) {
		a.notef(`no daemon runs, so nothing is checked or done; "jobmon daemon install" starts one`)
	}
}

func (a *app) monitorAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add --file FILE",
		Short: "Check a spec, read its source once, and print the new monitor's id",
		Example: `  jobmon monitor add --file - <<END
  source: {type: github_actions, reference: octo/app/123, credential_ref: "file:~/github.token"}
  END`,
		Args: operands(),
	}
	path := cmd.Flags().StringP("file", "f", "", "the spec's `file`, or - for standard input")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return usageError(cmd, errors.New("missing --file"))
		}
		spec, err := readSpec(*path)
		if err != nil {
			return fmt.Errorf("read the spec: %w", err)
		}
		return a.withMonitors(nil, func(db *store.Store, monitors *monitor.Service) error {
			added, err := monitors.Add(a.ctx, *path, spec, filepath.Dir(*path))
			if err != nil {
				return err
			}
			if a.json {
				a.printJSON(added)
			} else {
				a.printf("%s", added.ID)
				a.progressf("%s: %s", added.Source, standing(&added.Summary))
			}
			if note := obstacleNote(monitor.ObstaclesTo(db.Dir(), &added.Spec)); note != "" {
				a.notef("%s", note)
			}
			// Nothing else reads it until a rerun is approved.
			if ref := added.Spec.Source.WriteCredentialRef; ref != "" && !strings.HasPrefix(string(ref), "env:") {
				if _, err := ref.Resolve(); err != nil {
					a.notef("a rerun would fail: %v", err)
				}
			}
			return nil
		})
	}
	return cmd
}

// readSpec reads just enough of a file that is too large for it to be refused.
func readSpec(path string) (content []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, yamlfile.MaxSize+1))
}
