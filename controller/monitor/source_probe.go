package monitor

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/readiness"
	"jobmon/transport"
)

func runsOnHost(text string) bool {
	probe, err := readiness.Parse(text)
	return err == nil && probe.OnHost()
}

// unreached is the reading of work on a host that could not be read.
func unreached(err error) Reading {
	reading := unreadable(err)
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		reading.Reason, reading.Lasting = string(failure.Kind), failure.Kind == transport.HostKey || failure.PasswordRejected
	}
	return reading
}

// runProbe gives an error if the probe needs a login that cannot be had.
func runProbe(ctx context.Context, line *hosts.Line, subject *Subject, text string) (readiness.Result, error) {
	probe, err := readiness.Parse(text)
	if err != nil {
		return readiness.Result{}, err
	}
	asksForLogin := probe.Kind == readiness.KindSSH || probe.Kind == readiness.KindWSMan
	if probe.OnHost() || asksForLogin {
		if err := line.Reach(ctx, subject.Insisted); err != nil {
			return readiness.Result{}, err
		}
	}
	return line.Probe(ctx, text, subject.Dir)
}

// probeSource waits for a probe to pass. A no means "not yet", and never a failure.
type probeSource struct{ pool *hosts.Pool }

func (s probeSource) Observe(ctx context.Context, subject *Subject) (Reading, error) {
	var result readiness.Result
	if err := s.pool.Use(ctx, subject.Access, func(line *hosts.Line) (err error) {
		result, err = runProbe(ctx, line, subject, subject.Reference)
		return err
	}); err != nil {
		return unreached(err), nil
	}
	reading := Reading{Status: controller.Working, Detail: result.Summary, Progress: result.Token, timed: true}
	text, whole := tokenText(subject, result.Token)
	passed := result.Outcome == readiness.Pass
	switch {
	case result.Outcome == readiness.Unreadable:
		return unreadable(errors.New(result.Summary)), nil
	case !whole && (subject.FailedWhen != "" || passed && subject.DoneWhen != ""):
		reading = unreadable(errors.New("the probe's token is too long to be matched against done_when or failed_when"))
		reading.Hint = "have the probe give at most 120 bytes, for instance with tail or grep"
	case matches(subject.FailedWhen, text):
		reading.Status, reading.Reason = controller.Failed, "failed_when"
	case passed && (subject.DoneWhen == "" || matches(subject.DoneWhen, text)):
		reading.Status = controller.Done
	}
	return reading, nil
}

// tokenDigest matches what a command's probe adds to a token that it put on one line, or cut.
var tokenDigest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`…? #[0-9a-f]{12}$`) })

// tokenText returns a token without its digest, and whether that is all of it.
func tokenText(subject *Subject, token string) (text string, whole bool) {
	// A long JSON value is replaced by its hash, which looks like a value that is one.
	if strings.HasPrefix(strings.ToLower(subject.Reference), "http") {
		return token, !strings.HasPrefix(token, "sha256:") || strings.Contains(subject.DoneWhen+subject.FailedWhen, "sha256")
	}
	digest := tokenDigest().FindString(token)
	return strings.TrimSuffix(token, digest), !strings.HasPrefix(digest, "…")
}

func matches(pattern, token string) bool {
	if pattern == "" {
		return false
	}
	matched, _ := regexp.MatchString(`^(?:`+pattern+`)$`, token) // the spec's check compiled it
	return matched
}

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
	text, err := tokenOf(ctx, line, "cmd:cat '"+subject.ExitFile+"'")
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
