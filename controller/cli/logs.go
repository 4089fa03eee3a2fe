package cli

import (
	"bufio"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/logtext"
	"jobmon/marker"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs HOST [JOB]",
		Short: "Show a job's log",
		Long: `Show a job's log: its output with timestamps, and jobmon's markers.

With --raw, the job's standard output and standard error come back on the same
streams, byte for byte. The exit code says whether the log was read, not how the
job went.`,
		Example: "  jobmon logs lab-3 -f\n  jobmon logs lab-3 dump --raw > dump.sql",
		Args:    operands("HOST", "[JOB]"),
	}
	options := controller.LogOptions{Reuse: true}
	flags := cmd.Flags()
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on until the verdict")
	last := flags.UintP("lines", "n", 0, "begin with the last `N` lines")
	raw := flags.Bool("raw", false, "give back only the job's output, unchanged")
	heartbeats := flags.Bool("heartbeats", false, "show heartbeat records too")
	a.allowProbeFlag(flags)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *raw && a.json {
			return usageError(cmd, errors.New("--raw and --json exclude each other"))
		}
		if options.Raw = *raw; flags.Changed("lines") {
			options.Last = new(int(min(*last, 1<<31-1)))
		}
		printer := a.newLogPrinter(*raw, *heartbeats, options.Follow)
		// With --raw, standard error is the job's.
		if !*raw {
			options.Report = a.noteOutages()
		}
		return a.onHost(args[0], func(host *controller.Host) error {
			status, err := host.Logs(a.ctx, optional(args, 1), options, printer.print)
			if flushErr := printer.end(); err != nil || flushErr != nil {
				return errors.Join(err, flushErr)
			}
			if options.Follow && status.Status == controller.Unknown {
				a.progressf("%s", lineFor(&status))
				a.hint(string(status.Hint))
				return exitError(exitUnknown)
			}
			if status.DroppedBytes > 0 && *raw {
				a.notef("%s: %d bytes are missing: the host's disk was full", host.Name(), status.DroppedBytes)
			}
			if options.Follow && !*raw && (status.Reason == controller.ReasonLost || status.Reason == controller.ReasonRebooted) {
				a.progressf("%s", lineFor(&status))
			}
			return nil
		})
	}
	return cmd
}

// noteOutages says once that the host is gone, and once that it is back.
func (c *console) noteOutages() func(controller.Status) {
	gone := false
	return func(status controller.Status) {
		if unread := status.Liveness == nil; unread && !gone && !status.Final {
			c.notef("%s: %s; still trying", status.Host, reasonOf(&status))
		} else if !unread && gone {
			c.notef("%s: connected again", status.Host)
		}
		gone = status.Liveness == nil
	}
}

type logPrinter struct {
	// Raw output has no buffer, so that the streams keep their order where they share a terminal.
	rawOut, rawErr io.Writer
	stdout         *bufio.Writer
	// lines is nil for raw output.
	lines  *logtext.Reader
	follow bool
}

func (c *console) newLogPrinter(raw, heartbeats, follow bool) *logPrinter {
	p := &logPrinter{rawOut: c.stdout, rawErr: c.stderr, stdout: bufio.NewWriterSize(c.stdout, 256<<10), follow: follow}
	if !raw {
		// A Writer keeps its first error for Flush.
		p.lines = &logtext.Reader{Heartbeats: heartbeats, Emit: func(line logtext.Line) {
			if c.json {
				_, _ = p.stdout.Write(line.AppendJSON(p.stdout.AvailableBuffer()))
			} else {
				_, _ = p.stdout.Write(line.AppendTo(p.stdout.AvailableBuffer()))
			}
		}}
	}
	return p
}

func (p *logPrinter) print(chunk controller.Chunk) error {
	if p.lines != nil {
		p.lines.CodePage = chunk.CodePage
		p.lines.Read(chunk.Records)
		if p.follow && chunk.Next >= chunk.Size {
			p.lines.Flush(false)
		}
		return p.stdout.Flush()
	}
	for source, output := range chunk.Raw.Runs() {
		to := p.rawOut
		if source == marker.Stderr {
			to = p.rawErr
		}
		if _, err := to.Write(output); err != nil {
			return err
		}
	}
	return nil
}

func (p *logPrinter) end() error {
	if p.lines != nil {
		p.lines.Flush(true)
	}
	return p.stdout.Flush()
}
