package monitor

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/readiness"
	"jobmon/transport"
)

func runsOnController(text string) bool {
	probe, err := readiness.Parse(text)
	return err != nil || !probe.OnHost()
}

// unreached is the reading of work on a host that could not be read.
func unreached(err error) Reading {
	reading := unreadable(err)
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		reading.Reason, reading.Lasting = string(failure.Kind), failure.Lasting()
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

// wholeToken compiles a pattern so that it must match all of a token.
func wholeToken(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

// matches also tries the token with single spaces, since a CRLF or a blank line becomes several.
func matches(pattern, token string) bool {
	if pattern == "" {
		return false
	}
	whole, err := wholeToken(pattern)
	return err == nil && (whole.MatchString(token) || whole.MatchString(strings.Join(strings.Fields(token), " ")))
}
