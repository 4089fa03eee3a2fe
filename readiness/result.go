package readiness

import (
	"context"
	"errors"
	"net"
	"strings"

	"jobmon/transport"
)

// An Outcome is a probe's answer.
type Outcome string

const (
	// Pass means that what was asked for is so.
	Pass Outcome = "pass"
	// No means that the probe looked, and it is not so.
	No Outcome = "no"
	// Unreadable means that the probe could not look. It is evidence of nothing.
	Unreadable Outcome = "unreadable"
)

// A Result is what one run of a probe found. Summary and Token may hold text
// from the host.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary,omitempty"`
	// Token is the progress token, or "" if there is none.
	Token string `json:"token,omitempty"`
	// Liveness is nil if it was not measured.
	Liveness *bool `json:"liveness,omitempty"`
}

const maxSummaryLength = 300

func passed(summary, token string) Result {
	return Result{Outcome: Pass, Summary: clip(summary), Token: token, Liveness: new(true)}
}

func saidNo(summary string) Result {
	return Result{Outcome: No, Summary: clip(summary), Liveness: new(false)}
}

func unreadable(err error) Result {
	return Result{Outcome: Unreadable, Summary: clip(err.Error())}
}

func clip(text string) string {
	if len(text) <= maxSummaryLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxSummaryLength], "") + "..."
}

// dialFailure judges a connection that was not made. Only a rejection says no:
// after a timeout, a failed look-up, a failed jump host or with no network on
// this machine, nothing has been seen.
func dialFailure(err error) Result {
	// A firewall's rejection is "no route to host". A jump host passes on only
	// the words, and its own failures begin with its name.
	text := strings.ToLower(asFailure(err).Error())
	rejected := strings.Contains(text, "no route to host") && !strings.HasPrefix(text, "jump host ")
	if rejected || errors.Is(err, transport.ErrRefused) {
		return saidNo(err.Error())
	}
	return unreadable(err)
}

// exchangeFailure judges a failure after the connection was made.
func exchangeFailure(err error) Result {
	if timedOut(err) || errors.Is(err, context.Canceled) {
		return unreadable(err)
	}
	return saidNo(err.Error())
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded) ||
		strings.Contains(err.Error(), "no answer") // a transport's own deadline
}

// asFailure returns the transport's account of an error. Any other
// error counts as a host that could not be reached.
func asFailure(err error) *transport.Error {
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		return failure
	}
	return &transport.Error{Kind: transport.Unreachable, Err: err}
}

func loginResult(name string, err error) Result {
	if err == nil {
		return passed(name+" login works", name+"-ready")
	}
	if failure := asFailure(err); failure.PortOpen && failure.Kind != transport.Config {
		return exchangeFailure(err)
	}
	return dialFailure(err)
}
