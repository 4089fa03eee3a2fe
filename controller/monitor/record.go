package monitor

import (
	"cmp"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
)

// A State is what a monitor is doing. The work's own standing is its status.
type State string

// The states. From Finished on, the watching has ended.
const (
	Watching   State = "watching"
	Waiting    State = "needs-approval"
	Acting     State = "acting"
	Finished   State = "finished"
	GaveUp     State = "gave-up"
	Exhausted  State = "exhausted"
	Canceled   State = "canceled"
	JobRemoved State = "removed"
)

const reasonRemoved = "removed"

// A record is one monitor, as the database keeps it.
type record struct {
	id      string
	created time.Time
	// due is when a daemon is next needed, or zero for never.
	due  time.Time
	Spec Spec
	memory
}

// memory is what a monitor must not forget in a restart.
type memory struct {
	Reading Reading   `json:"reading"`
	Checked time.Time `json:"checked,omitzero"`
	Pin     string    `json:"pin,omitempty"`
	// Timeout is a job's own time limit.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Reruns counts the attempts before this one.
	Reruns int `json:"reruns,omitempty"`
	attempt

	// Remedies says how each went that has fixed nothing so far.
	Remedies []string `json:"remedies,omitempty"`
	// Request waits for a person, or to be used. Act is the one in use.
	Request string `json:"request,omitempty"`
	Asked   int    `json:"asked,omitempty"`
	Act     *act   `json:"act,omitempty"`

	Ended   State     `json:"ended,omitempty"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Dismissed is true once a person has seen to the monitor.
	Dismissed bool      `json:"dismissed,omitempty"`
	Insisted  time.Time `json:"insisted,omitzero"`
	// Changes counts the history's entries for a change of status.
	Changes int `json:"changes,omitempty"`

	// Launched marks one of this controller's jobs, until it is removed.
	Launched bool   `json:"launched,omitempty"`
	Name     string `json:"name,omitempty"`
	// Quiet marks a monitor that only lists the job of another's action. That other speaks for it.
	Quiet bool `json:"quiet,omitempty"`
	// Doubtful is true until a job whose launch ended in doubt has been seen.
	Doubtful bool `json:"doubtful,omitempty"`
}

// attempt is the part of memory that begins anew with a rerun.
type attempt struct {
	Began time.Time `json:"began,omitzero"`
	// Clock, if later than Began, is where the deadlines count from.
	Clock    time.Time `json:"clock,omitzero"`
	Advanced time.Time `json:"advanced,omitzero"`
	// Tokens holds digests of the latest progress tokens.
	Tokens []uint32 `json:"tokens,omitempty"`
	// Blind is since when the source cannot be read.
	Blind time.Time `json:"blind,omitzero"`
	// Said holds the messages that have been sent.
	Said []string `json:"said,omitempty"`
	// Questions holds the latest of the work's own that have been announced.
	Questions []string `json:"questions,omitempty"`
	episode
}

// An episode is a stall or a verdict, and what is left to do about it.
type episode struct {
	Trigger controller.Verdict `json:"trigger,omitempty"`
	Since   time.Time          `json:"since,omitzero"`
	// Chores run unattended. Sequels need approval, and mend nothing.
	Chores  []Action `json:"chores,omitempty"`
	Sequels []Action `json:"sequels,omitempty"`
	// Judge is when the last remedy can be judged; a check after that clears it.
	Judge time.Time `json:"judge,omitzero"`
	// Earlier counts the remedies that came before a stall, and were for failures.
	Earlier int `json:"earlier,omitempty"`
	// Confirmed is when the work was last checked for the sake of an approval.
	Confirmed time.Time `json:"confirmed,omitzero"`
	// Declined is true if a person wants no remedy.
	Declined bool `json:"declined,omitempty"`
	// Consult is true while the model is yet to be asked, and Consulted from then to the next remedy.
	Consult   bool `json:"consult,omitempty"`
	Consulted bool `json:"consulted,omitempty"`
}

func newRecord(spec Spec) *record {
	spec.Every = cmp.Or(spec.Every, defaultEvery)
	return &record{id: store.NewID("m"), created: time.Now(), due: time.Now(), Spec: spec,
		Reading: Reading{Status: controller.Unknown, Reason: reasonUnchecked, Detail: "it has not been checked yet"}}
}

func (r *record) subject() *Subject {
	return &Subject{SourceSpec: r.Spec.Source, Pin: r.Pin, Insisted: r.Insisted}
}

// reference names the work within its host.
func (r *record) reference() string {
	if r.Spec.Source.Type == TypeJob {
		return cmp.Or(r.Pin, r.Spec.Source.Reference)
	}
	return shortReference(r.Spec.Source.Reference)
}

func (r *record) state() State {
	switch {
	case r.Act != nil:
		return Acting
	case r.Request != "":
		return Waiting
	}
	return cmp.Or(r.Ended, Watching)
}

// attention says why a person should look, or is "".
func (r *record) attention() string {
	switch state, status := r.state(), r.Reading.Status; {
	case r.Dismissed || state == JobRemoved || state == Acting:
	case state == Waiting || state == GaveUp || state == Exhausted:
		return string(state)
	case r.Reading.Question != "":
		return string(Waiting)
	case status == controller.Failed && !r.Reading.Canceled:
		return "failed"
	case status == controller.Stalled:
		return EventStalled
	case status == controller.Unknown && slices.Contains(r.Said, EventUnhealthy):
		return EventUnhealthy
	case !status.Settled() && slices.Contains(r.Said, EventSoftDeadline):
		return "late"
	}
	return ""
}

// The ranks order a list.
const (
	rankEnded = iota
	rankActive
	rankAttention
	rankWaiting
)

func (r *record) rank() int {
	switch attention := r.attention(); {
	case attention == string(Waiting):
		return rankWaiting
	case attention != "":
		return rankAttention
	case r.state() != r.Ended:
		return rankActive
	}
	return rankEnded
}

// lane names what the monitor's checks may have to wait for.
func (r *record) lane() string {
	source := &r.Spec.Source
	if source.Type == TypeProbe && source.Host == "local" {
		return addressOf(source.Reference)
	}
	return cmp.Or(source.Host, source.APIURL+string(source.CredentialRef), source.Type)
}
