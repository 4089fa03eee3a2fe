package monitor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"jobmon/controller"
)

// A Source reads one type of work, and changes nothing. An error makes the
// monitor UNKNOWN, except that Add refuses the spec for a *store.NotFoundError.
type Source interface {
	Observe(ctx context.Context, subject *Subject) (Reading, error)
}

// A LogSource is a Source with something for collect_logs: the end of the
// work's output, in named parts. The monitor removes secrets, and then cuts.
type LogSource interface {
	Logs(ctx context.Context, subject *Subject) ([]Log, error)
}

// A Log is the end of some output.
type Log struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A Subject is the work that a source is to read.
type Subject struct {
	SourceSpec
	// Pin is that of the last reading which had one.
	Pin string
	// Insisted is when a person last asked for another try.
	Insisted time.Time
}

// A Reading is how the work stands, by one look at it.
type Reading struct {
	Status controller.Verdict `json:"status"`
	Reason string             `json:"reason,omitempty"`
	// Detail says what is known, and Hint the next step.
	Detail   string `json:"detail,omitempty"`
	Hint     string `json:"hint,omitempty"`
	Phase    string `json:"phase,omitempty"`
	Progress string `json:"progress,omitempty"`
	// Began is by this machine's clock, and zero if the source does not know.
	Began time.Time `json:"began_at,omitzero"`
	// Canceled is true if a person ended the work.
	Canceled bool `json:"canceled,omitempty"`
	// Question is the id of a request of the work's own that waits for a person.
	Question string `json:"question,omitempty"`
	// Job is the classifier's whole answer, for a job.
	Job *controller.Status `json:"job,omitempty"`

	// Pin tells this very work from another under the same reference. A change
	// of it is a new attempt.
	Pin string `json:"-"`
	// Lasting is true for an UNKNOWN that only a person can end.
	Lasting bool `json:"-"`
	// Gone is true if the work has been deleted.
	Gone bool `json:"-"`

	// timed has the monitor call the work STALLED if Progress stands still.
	// Where the source knows when that last advanced, advanced says.
	timed    bool
	advanced time.Time
	// again is the longest that the next check should wait, if not zero.
	again time.Duration
	// timeout is the work's own time limit, if it is known to have one.
	timeout time.Duration
}

const reasonUnchecked = "unchecked"

func unreadable(err error) Reading {
	return Reading{Status: controller.Unknown, Reason: string(controller.ReasonUnreadable), Detail: err.Error(), Hint: controller.Hint(err)}
}

// change is the data of a "status" event.
func (r *Reading) change() map[string]string {
	return map[string]string{"status": string(r.Status), "reason": r.Reason}
}

// summary is the verdict with its reason and detail.
func (r *Reading) summary() string {
	text := string(r.Status)
	if r.Reason != "" {
		text += " (" + r.Reason + ")"
	}
	return strings.TrimSuffix(text+": "+r.Detail, ": ")
}

func (s *Service) observe(ctx context.Context, r *record) (Reading, error) {
	source := s.sources[r.Spec.Source.Type]
	if source == nil {
		return Reading{}, fmt.Errorf("this jobmon has no source of type %s", r.Spec.Source.Type)
	}
	return source.Observe(ctx, r.subject())
}

// look is observe with an error as a reading, and nothing in it that must not be kept.
func (s *Service) look(ctx context.Context, r *record) (Reading, error) {
	reading, err := s.observe(ctx, r)
	if err != nil {
		reading = unreadable(err)
	}
	s.scrubber(r).reading(&reading)
	return reading, err
}
