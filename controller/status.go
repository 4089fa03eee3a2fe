package controller

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobmon/controller/logtext"
	"jobmon/marker"
	"jobmon/readiness"
)

// A Verdict is how a job stands.
type Verdict string

const (
	Working Verdict = "WORKING"
	Stalled Verdict = "STALLED"
	Done    Verdict = "DONE"
	Failed  Verdict = "FAILED"
	Unknown Verdict = "UNKNOWN"
)

// Settled reports whether the verdict can never change.
func (v Verdict) Settled() bool { return v == Done || v == Failed }

// The reasons that the classifier adds to those of a result (marker.Reason).
const (
	ReasonRestarting  Text = "restarting"
	ReasonUnreachable Text = "unreachable"
	ReasonAuth        Text = "auth"
	ReasonHostKey     Text = "host-key"
	ReasonMissing     Text = "missing"
	ReasonUnreadable  Text = "unreadable"
	ReasonVerify      Text = "verify"
	ReasonRebooted    Text = "rebooted"
	ReasonCanceled    Text = "canceled"
	ReasonLost        Text = "lost"
	ReasonNoProgress  Text = "no-progress"
)

// Text is a string for which "" means not measured: "?" in a status line and
// null in JSON.
type Text string

func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(t))
}

// Seconds is a duration that JSON shows in whole seconds.
type Seconds time.Duration

func (s Seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, int64(time.Duration(s)/time.Second), 10), nil
}

func (s *Seconds) UnmarshalJSON(data []byte) error {
	var seconds int64
	err := json.Unmarshal(data, &seconds)
	*s = Seconds(time.Duration(seconds) * time.Second)
	return err
}

// String gives at most two units, as in 40s, 12m and 3h05m; nil is "?".
func (s *Seconds) String() string {
	if s == nil {
		return "?"
	}
	switch d := time.Duration(*s); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/(24*time.Hour), d%(24*time.Hour)/time.Hour)
	}
}

// Ago is String for an age.
func (s *Seconds) Ago() string {
	if s == nil {
		return "?"
	}
	return s.String() + " ago"
}

// Status is a verdict with its evidence. A nil member was not measured. Text
// that came from the host holds no control character.
type Status struct {
	Host   string  `json:"host"`
	Job    Text    `json:"job"`
	Name   Text    `json:"name"`
	Status Verdict `json:"status"`
	Reason Text    `json:"reason"`
	// Detail says the reason in words, and Hint the next step.
	Detail   Text    `json:"detail"`
	Hint     Text    `json:"hint,omitempty"`
	ExitCode *uint32 `json:"exit_code"`
	Signal   Text    `json:"signal"`
	// Survivors counts the processes that a cancel or a timeout could not end.
	Survivors int `json:"survivors,omitempty"`

	Phase    Text `json:"phase"`
	Progress Text `json:"progress"`
	// Confidence is "low" where output stands in for progress, else "high".
	Confidence Text  `json:"confidence"`
	Liveness   *bool `json:"liveness"`
	Target     Text  `json:"target"`
	Next       Text  `json:"next"`

	// CheckedAt is by the controller's clock; all else is by the host's.
	CheckedAt     time.Time  `json:"checked_at"`
	StartedAt     *time.Time `json:"started_at"`
	EndedAt       *time.Time `json:"ended_at"`
	Elapsed       *Seconds   `json:"elapsed_s"`
	LastProgress  *Seconds   `json:"last_progress_s"`
	LastHeartbeat *Seconds   `json:"last_heartbeat_s"`
	// StallAfter is the threshold in force.
	StallAfter *Seconds `json:"stall_after_s"`

	Epoch   *int `json:"epoch"`
	Attempt *int `json:"attempt"`
	Detach  Text `json:"detach"`

	Readiness []readiness.Step `json:"readiness,omitempty"`
	// Probe is the progress probe's latest reading, and Verify each verify probe's.
	Probe   *ProbeStatus       `json:"probe,omitempty"`
	Verify  []ProbeStatus      `json:"verify,omitempty"`
	Cleanup Text               `json:"cleanup,omitempty"`
	Outputs map[string]string  `json:"outputs,omitempty"`
	Counts  map[string]float64 `json:"counts,omitempty"`
	// DroppedBytes counts the output that the host's disk had no room for.
	DroppedBytes int64 `json:"dropped_bytes,omitempty"`
	// Log is the log's path on the host. Tail is set for STALLED and FAILED.
	Log  Text           `json:"log,omitempty"`
	Tail []logtext.Line `json:"tail,omitempty"`
	// LastKnown is set when the job cannot be read and once could.
	LastKnown *LastKnown `json:"last_known,omitempty"`

	// Final is true if waiting cannot change the status: it is settled, or
	// UNKNOWN for a reason that needs a person.
	Final bool `json:"final"`
}

// ProbeStatus is how one probe stands. Its outcome is null before its first try.
type ProbeStatus struct {
	Probe   Text `json:"probe"`
	Outcome Text `json:"outcome"`
	Summary Text `json:"summary"`
}

// LastKnown is how a job stood when it was last read.
type LastKnown struct {
	Status   Verdict  `json:"status"`
	Reason   Text     `json:"reason"`
	Phase    Text     `json:"phase"`
	Progress Text     `json:"progress"`
	Age      *Seconds `json:"age_s"`
}

// clean makes a host's text fit for one line of any terminal or page.
func clean(text string) Text { return Text(strings.TrimSpace(marker.OneLine(text, 1200))) }

// Field returns the text as a value of the status line, which it cannot break.
func (t Text) Field() string {
	if t == "" {
		return "?"
	}
	return strings.NewReplacer("|", "/", "status=", "status:").Replace(marker.OneLine(string(t), 200))
}

// Summary returns the verdict with its reason, as in "FAILED (exit)".
func (s *Status) Summary() string {
	if s.Reason == "" {
		return string(s.Status)
	}
	return fmt.Sprintf("%s (%s)", s.Status, s.Reason)
}

// Line returns the status line.
func (s *Status) Line() string {
	liveness := "?"
	if s.Liveness != nil {
		liveness = strconv.FormatBool(*s.Liveness)
	}
	return fmt.Sprintf("[%s] elapsed=%s | phase=%s | last-progress=%s | progress=%s | last-heartbeat=%s | liveness=%s | target=%s | status=%s | next=%s",
		s.CheckedAt.UTC().Format("2006-01-02 15:04 UTC"), s.Elapsed, s.Phase.Field(), s.LastProgress.Ago(), s.Progress.Field(),
		s.LastHeartbeat.Ago(), liveness, s.Target.Field(), s.Status, s.Next.Field())
}
