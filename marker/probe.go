package marker

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// A Probe is a parsed probe. Text is how the user wrote it.
type Probe struct {
	Text string `json:"text"`
	Kind string `json:"kind"`
	Arg  string `json:"arg,omitempty"`
	// OnHost is true if the agent runs the probe, false if a controller does.
	OnHost bool `json:"on_host,omitempty"`
}

// Outcome is a probe's answer.
type Outcome string

const (
	Pass       Outcome = "pass"
	No         Outcome = "no"
	Unreadable Outcome = "unreadable"
)

// A Reading is the result of one try of a probe.
type Reading struct {
	Outcome  Outcome `json:"outcome"`
	Summary  string  `json:"summary,omitempty"`
	Token    string  `json:"token,omitempty"`
	Liveness *bool   `json:"liveness,omitempty"`
}

// ShortToken returns a token that fits a status line, and differs from another
// exactly when the given ones do.
func ShortToken(token string) string {
	const limit = 120
	short := OneLine(token, limit)
	if len(token) <= limit && short == token {
		return token
	}
	sum := sha256.Sum256([]byte(token))
	return fmt.Sprintf("%s #%x", short, sum[:6])
}

// A Check is how one verify probe stands.
type Check struct {
	Reading
	FirstTry Stamp `json:"first_try,omitzero"`
	// Closed is true once the probe has passed, or was tried at or past the
	// verify timeout. Its reading never changes after that.
	Closed bool `json:"closed,omitempty"`
}

// Checks holds one Check for each of a spec's verify probes.
type Checks []Check

// Deciding returns the index of the check that tells how verification stands,
// and whether it is over. It is over when one probe has said no for good, or
// all are closed; it has passed if the deciding check has.
func (c Checks) Deciding() (index int, over bool) {
	weight := func(check Check) int {
		switch {
		case check.Closed && check.Outcome == No:
			return 3
		case !check.Closed:
			return 2
		case check.Outcome != Pass:
			return 1
		}
		return 0
	}
	for i := range c {
		if weight(c[i]) > weight(c[index]) {
			index = i
		}
	}
	return index, len(c) > 0 && c[index].Closed
}

// SampleEvery is how often a progress probe is read, given the stall threshold
// in force: often enough that a stall is never an artefact of sampling.
func SampleEvery(threshold time.Duration) time.Duration {
	return min(max(threshold/8, 100*time.Millisecond), 10*time.Second)
}

// VerifyPause is the wait after a verify probe's tries so far: short while a
// service may just be coming up, longer later.
func VerifyPause(tries int, timeout time.Duration) time.Duration {
	return min(100*time.Millisecond<<min(tries, 10), 2*time.Second, timeout/4)
}
