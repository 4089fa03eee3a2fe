package monitor

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/readiness"
)

// processSource follows a process that jobmon did not start. Its pin is the
// process's identity, a line end, and the exit file as it was before the end.
type processSource struct{ pool *hosts.Pool }

func (s processSource) Observe(ctx context.Context, subject *Subject) (reading Reading, err error) {
	if err := s.pool.Use(ctx, subject.Access, func(line *hosts.Line) (err error) {
		reading, err = observeProcess(ctx, line, subject)
		return err
	}); err != nil {
		return unreached(err), nil
	}
	return reading, nil
}

func observeProcess(ctx context.Context, line *hosts.Line, subject *Subject) (Reading, error) {
	pid, err := strconv.Atoi(subject.Reference)
	if err == nil {
		err = line.Reach(ctx, subject.Insisted)
	}
	if err != nil {
		return Reading{}, err
	}
	reading := Reading{Status: controller.Working, Detail: fmt.Sprintf("process %d runs", pid), Pin: subject.Pin}
	identity, oldExitFile, _ := strings.Cut(subject.Pin, "\n")
	// This comes before the look at the process, so that it cannot be the process's own.
	if subject.Pin == "" && subject.ExitFile != "" {
		if oldExitFile, err = tokenOf(ctx, line, "file:"+subject.ExitFile); err != nil {
			return Reading{}, err
		}
	}
	process, err := line.Process(ctx, pid)
	if err != nil {
		return Reading{}, err
	}
	found := fmt.Sprint(process.Exists, " ", process.Boot, " ", process.Start)
	if subject.Pin == "" {
		identity, reading.Pin = found, found+"\n"+oldExitFile
	}
	if !process.Exists || found != identity {
		return afterProcess(ctx, line, subject, reading.Pin, oldExitFile)
	}
	if reading.Began = time.Now().Add(-process.Age); subject.Progress != "" {
		if result, err := runProbe(ctx, line, subject, subject.Progress); err == nil && result.Outcome != readiness.Unreadable {
			reading.Progress, reading.timed = result.Token, true
		} else {
			reading.Detail += "; its progress could not be read"
		}
	}
	return reading, nil
}

// afterProcess believes an exit file only if it was written since the watching began.
func afterProcess(ctx context.Context, line *hosts.Line, subject *Subject, pin, oldExitFile string) (Reading, error) {
	reading := Reading{
		Status: controller.Unknown, Reason: "gone", Pin: pin, Lasting: subject.ExitFile == "",
		Detail: "process " + subject.Reference + " is gone, and left no exit record", Hint: "look at its results yourself, then cancel the monitor",
	}
	if subject.ExitFile == "" {
		return reading, nil
	}
	if version, err := tokenOf(ctx, line, "file:"+subject.ExitFile); err != nil || version == oldExitFile {
		if version != "" {
			reading.Detail += ": " + subject.ExitFile + " is older than the monitor"
		}
		return reading, err
	}
	text, err := tokenOf(ctx, line, "cmd:cat "+quotedPath(subject.ExitFile))
	code, malformed := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil || malformed != nil:
		reading.Detail += ": " + subject.ExitFile + " holds no exit code"
		return reading, err
	case code == 0:
		return Reading{Status: controller.Done, Detail: "exit 0", Pin: pin}, nil
	}
	return Reading{Status: controller.Failed, Reason: "exit", Detail: fmt.Sprint("exit ", code), Pin: pin}, nil
}

// quotedPath is for sh and PowerShell alike. The spec's check leaves no quote in the path.
func quotedPath(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return "~/'" + rest + "'"
	}
	return "'" + path + "'"
}

// tokenOf returns "" if the probe says no.
func tokenOf(ctx context.Context, line *hosts.Line, probe string) (string, error) {
	result, err := line.Probe(ctx, probe, "")
	if err == nil && result.Outcome == readiness.Unreadable {
		err = errors.New(result.Summary)
	}
	if result.Outcome != readiness.Pass {
		return "", err
	}
	return result.Token, err
}
