package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"time"

	"jobmon/agent/capture"
	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// maxOutput is where a command's output counts as endless.
const maxOutput = 1 << 20

// printed is what a command printed, and how it ended.
type printed struct {
	Stdout, Stderr string
	Exit           proc.Exit
}

// collect runs a command for its output. When the context ends or the output
// passes 1 MiB, the command's tree is killed and the error says why. So is
// whatever it leaves running: a probe is read-only.
func collect(ctx context.Context, args []string, place Place) (printed, error) {
	ctx, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	var stdout, stderr strings.Builder
	into := map[marker.Source]*strings.Builder{marker.Stdout: &stdout, marker.Stderr: &stderr}
	command, err := capture.Start(proc.Start, proc.Command{Args: args, Dir: place.Dir, Env: place.Env}, capture.Sink{
		Secrets: place.Secrets,
		Line:    func([]byte) {},
		Output: func(source marker.Source, piece []byte) {
			if source = source.Plain(); into[source].Len()+len(piece) > maxOutput {
				cut(fmt.Errorf("it printed more than %d MiB", maxOutput>>20))
			} else {
				into[source].Write(piece)
			}
		},
	})
	if err != nil {
		return printed{}, err
	}
	defer command.Release()
	select {
	case <-command.Done:
	case <-ctx.Done():
		command.End(0)
		command.Settle(0)
		return printed{}, context.Cause(ctx)
	}
	if !command.Settle(100 * time.Millisecond) {
		command.End(0)
	}
	return printed{Stdout: host.Decode(stdout.String()), Stderr: host.Decode(stderr.String()), Exit: command.Exit}, context.Cause(ctx)
}

func command(ctx context.Context, line string, place Place) marker.Reading {
	output, err := collect(ctx, proc.Shell(line), place)
	if err != nil {
		return unreadable(err)
	}
	stdout := strings.TrimSpace(strings.TrimPrefix(output.Stdout, "\ufeff"))
	reading := marker.Reading{Outcome: marker.Pass, Summary: lastLine(stdout), Token: stdout}
	readFields(stdout, &reading)
	if output.Exit == (proc.Exit{}) {
		reading.Summary = cmp.Or(reading.Summary, "exit 0")
		// PowerShell's tests, such as Test-Path, say no by printing it.
		if runtime.GOOS == "windows" && lastLine(stdout) == "False" {
			reading.Outcome = marker.No
		}
		return reading
	}
	reading.Outcome = marker.No
	// A probe that something killed has said nothing.
	if proc.CouldNotStart(output.Exit) || output.Exit.Signal != "" {
		reading.Outcome = marker.Unreadable
	}
	ended := output.Exit.String()
	if said := cmp.Or(lastLine(output.Stderr), reading.Summary); said != "" {
		ended += ": " + said
	}
	reading.Summary = ended
	return reading
}

// readFields takes the reading from output that is a JSON object with any of
// the three fields. Its token is then the progress field alone, so that a
// changing summary is not progress.
func readFields(stdout string, reading *marker.Reading) {
	var fields struct {
		Summary  json.RawMessage `json:"summary"`
		Liveness *bool           `json:"liveness"`
		Progress json.RawMessage `json:"progress"`
	}
	_ = json.Unmarshal([]byte(stdout), &fields) // other output sets no field
	if fields.Summary == nil && fields.Liveness == nil && fields.Progress == nil {
		return
	}
	text := func(value json.RawMessage) (s string) {
		if json.Unmarshal(value, &s) != nil {
			return string(value)
		}
		return s
	}
	reading.Summary, reading.Liveness, reading.Token = text(fields.Summary), fields.Liveness, text(fields.Progress)
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
