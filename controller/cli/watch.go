package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"jobmon/controller"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch HOST [JOB]",
		Short: "Print a status line at intervals, or hold a job to requirements",
		Long: `Print a status line at intervals until the verdict, with some plain facts:
whether the command's process is up, the minutes since its last output or the
last change in a --repo, and those repositories' dirty files and commits.

With --for it is an acceptance check. It prints JSON Lines samples and a final
report, and exits 0, or 1 if a requirement broke or the job failed.`,
		Example: `  jobmon watch lab-3 --every 1m --repo src --status-file watch.log
  jobmon watch lab-3 soak --for 1h --require-running --require-progress --progress-timeout 10m`,
		Args: operands("HOST", "[JOB]"),
	}
	var options controller.WatchOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	durationFlag(flags, &options.Every, "every", 0, "time between samples (default 5m, or a tenth of --for)")
	once := flags.Bool("once", false, "take one sample, and exit as status does")
	flags.StringArrayVar(&options.Repos, "repo", nil, "a `directory` of the host to measure, relative to the job's")
	statusFile := flags.String("status-file", "", "also append each line to this `file`")
	durationFlag(flags, &options.For, "for", 0, "watch for this long, as an acceptance check")
	flags.BoolVar(&options.RequireRunning, "require-running", false, "the job must be seen running throughout")
	flags.BoolVar(&options.RequireProgress, "require-progress", false, "the job must make progress")
	durationFlag(flags, &options.ProgressTimeout, "progress-timeout", 0, "the longest time without progress (default: --for, or the job's threshold if less)")
	a.allowProbeFlag(flags)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		switch checks := options.For > 0; {
		case *once && checks:
			return usageError(cmd, errors.New("--once and --for exclude each other"))
		case !checks && (options.RequireRunning || options.RequireProgress):
			return usageError(cmd, errors.New("a requirement needs --for"))
		case options.ProgressTimeout > 0 && !options.RequireProgress:
			return usageError(cmd, errors.New("--progress-timeout needs --require-progress"))
		}
		w := &watchPrinter{console: a.console, asJSON: a.json || options.For > 0, path: *statusFile}
		if err := w.appendToFile(""); err != nil {
			return err
		}
		return a.onHost(args[0], func(host *controller.Host) error { return a.watch(host, optional(args, 1), options, *once, w) })
	}
	return cmd
}

func (a *app) watch(host *controller.Host, job string, options controller.WatchOptions, once bool, w *watchPrinter) error {
	if once {
		sample, err := host.Sample(a.ctx, job, options.Repos)
		if err == nil {
			err = w.sample(sample)
		}
		if err != nil {
			return err
		}
		return exitWith(verdictCode(sample.Status.Status))
	}
	report, err := host.Watch(a.ctx, job, options, w.sample)
	if err != nil {
		return err
	} else if options.For == 0 {
		return exitWith(verdictCode(report.Last.Status.Status))
	}
	err = w.line(toJSON(struct {
		Type string `json:"type"`
		controller.WatchReport
	}{"report", report}))
	for _, broken := range report.Broken {
		a.notef("%s: %s", host.Name(), broken)
	}
	if err == nil && !report.Passed {
		return exitError(exitFailed)
	}
	return err
}

type watchPrinter struct {
	*console
	asJSON bool
	path   string
	// said holds what was explained already.
	said map[string]bool
}

func (w *watchPrinter) sample(sample controller.Sample) error {
	if w.asJSON {
		return w.line(toJSON(struct {
			Type string `json:"type"`
			controller.Sample
		}{"sample", sample}))
	}
	err := w.line(sample.Line())
	saying := map[string]bool{}
	say := func(key, text string) {
		if saying[key] = true; !w.said[key] {
			w.progressf("%s", text)
		}
	}
	if sample.Reason != "" {
		say(string(sample.Reason), "reason: "+reasonOf(&sample.Status))
	}
	for _, problem := range sample.Problems {
		say(string(problem), "not measured: "+string(problem))
	}
	w.said = saying
	return err
}

func (w *watchPrinter) line(text string) error {
	w.printf("%s", text)
	return w.appendToFile(text + "\n")
}

// appendToFile opens the file anew each time, so that it can be rotated.
func (w *watchPrinter) appendToFile(text string) error {
	if w.path == "" {
		return nil
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("--status-file: %w", err)
	}
	return nil
}
