// Package run drives provisioning runs: a plan's steps across hosts.
//
// All that is known of a run is in the store. One function, advance, takes that
// state to the next and touches nothing outside it. A driver holds the run's
// lease, keeps one worker going for each lane that the state says is running,
// and feeds their reports back. So a fresh start, a resume and a takeover after
// a crash are the same code.
package run

import (
	"encoding/json"
	"time"

	"jobmon/controller"
	"jobmon/controller/run/plan"
)

// A Condition is how a run stands.
type Condition string

// The conditions of a live run, and the outcomes.
const (
	Running       Condition = "running"
	Paused        Condition = "paused"
	NeedsApproval Condition = "needs-approval"

	Done      Condition = "done"
	NoOp      Condition = "no-op"
	Failed    Condition = "failed"
	Blocked   Condition = "blocked"
	Canceled  Condition = "canceled"
	Stalled   Condition = "stalled"
	Exhausted Condition = "exhausted"
)

// Conditions lists them all.
var Conditions = []Condition{Running, Paused, NeedsApproval, Done, NoOp, Failed, Blocked, Canceled, Stalled, Exhausted}

// Ended reports whether the condition is an outcome.
func (c Condition) Ended() bool { return c != Running && c != Paused && c != NeedsApproval }

// Succeeded reports whether the run did all that it had to.
func (c Condition) Succeeded() bool { return c == Done || c == NoOp }

// The values of completion_state.
const (
	Complete controller.Text = "complete"
	Partial  controller.Text = "partial"
)

// A State is how a step or a lane stands.
type State string

// The states. Only steps are skipped or not taken.
const (
	StatePending      State = "pending"
	StateRunning      State = "running"
	StateWaiting      State = "waiting"
	StateSucceeded    State = "succeeded"
	StateFailed       State = "failed"
	StateQuarantined  State = "quarantined"
	StateRejected     State = "rejected"
	StateCanceled     State = "canceled"
	StateByStrategy   State = "canceled-by-strategy"
	StateNeverStarted State = "never-started"
	StateSkipped      State = "skipped"
	StateNotTaken     State = "not-taken"
)

// States lists them all.
var States = []State{
	StatePending, StateRunning, StateWaiting, StateSucceeded, StateFailed, StateQuarantined,
	StateRejected, StateCanceled, StateByStrategy, StateNeverStarted, StateSkipped, StateNotTaken,
}

func (s State) live() bool { return s == StatePending || s == StateRunning || s == StateWaiting }

// clears reports whether a step in this state lets its dependants begin.
func (s State) clears() bool { return s == StateSucceeded || s == StateSkipped || s == StateNotTaken }

// A Stop says why a lane is being stopped. The running lanes that have one are
// the queue of jobs to cancel.
type Stop string

const (
	stopCancel   Stop = "cancel"
	stopStrategy Stop = "strategy"
	stopPause    Stop = "pause"
	stopRunEnded Stop = "run-ended"
)

// A Lane is one item's part in a step.
type Lane struct {
	Index int `json:"lane"`
	// Item is nil in a step that does not fan out.
	Item   json.RawMessage `json:"item,omitempty"`
	State  State           `json:"state"`
	Reason string          `json:"reason,omitempty"`
	Paused bool            `json:"paused,omitempty"`
	Stop   Stop            `json:"stop,omitempty"`

	Work *plan.Work `json:"work,omitempty"`
	// Request is the id of the open question, and Asked counts those so far.
	Request string `json:"request,omitempty"`
	Asked   int    `json:"asked,omitempty"`
	// Answer is a person's; with one, a job's Work has passed its review.
	Answer *Answer `json:"answer,omitempty"`

	Attempts []*Attempt `json:"attempts,omitempty"`
	// Failures counts the attempts that failed since the lane was last queued.
	Failures  int       `json:"failures,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Amendments stand over the outputs of the attempt that they name.
	Amendments []Amendment `json:"amendments,omitempty"`

	stage *stage
}

// An Attempt is one try of a lane.
type Attempt struct {
	// Job is stored before the launch, so that a repeat starts nothing twice.
	Job       string    `json:"job,omitempty"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Findings
}

// Findings are all that a worker has learnt of an attempt.
type Findings struct {
	// Held is true while no launch can have been sent, and Launched once the
	// job is known to have started.
	Held     bool `json:"held,omitempty"`
	Launched bool `json:"launched,omitempty"`
	// Boot is the boot that a reboot step ends.
	Boot string `json:"boot,omitempty"`

	Status   controller.Verdict `json:"status,omitempty"`
	Reason   string             `json:"reason,omitempty"`
	Detail   string             `json:"detail,omitempty"`
	Hint     string             `json:"hint,omitempty"`
	Phase    string             `json:"phase,omitempty"`
	Progress string             `json:"progress,omitempty"`
	// Tail holds a failed job's last lines.
	Tail []string `json:"tail,omitempty"`

	Outputs map[string]string  `json:"outputs,omitempty"`
	Counts  map[string]float64 `json:"counts,omitempty"`
	Checks  []Check            `json:"checks,omitempty"`
	Score   *float64           `json:"score,omitempty"`
}

// A Check is the answer of a gate's probe, or of a job's verify probe.
type Check struct {
	Host    string `json:"host"`
	Probe   string `json:"probe"`
	Passed  bool   `json:"passed"`
	Summary string `json:"summary"`
}

// An Amendment is a person's correction of an output. The original stays.
type Amendment struct {
	Attempt  int       `json:"attempt"`
	Key      string    `json:"key"`
	Value    string    `json:"value"`
	Original *string   `json:"original"`
	Reason   string    `json:"reason"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
}

// The origins of a generation.
const (
	OriginStart   = "start"
	OriginFork    = "fork"
	OriginGate    = "gate"
	OriginChanges = "changes"
	OriginRerun   = "rerun"
)

// A Generation is one round of a run. It repeats some steps, and keeps the rest
// from its parent.
type Generation struct {
	Number int    `json:"number"`
	Origin string `json:"origin"`
	// Step is the gate or approval that opened it.
	Step string `json:"step,omitempty"`
	// Parent is the generation before, and Seed the one that expressions read
	// as seed. In a fork, 0 is the generation that it came from.
	Parent int `json:"parent"`
	Seed   int `json:"seed"`
	// From holds the steps that it repeats with their dependants.
	From     []string  `json:"from,omitempty"`
	Note     string    `json:"note,omitempty"`
	Checks   []Check   `json:"failed_checks,omitempty"`
	Score    *float64  `json:"score"`
	OpenedAt time.Time `json:"opened_at"`
}

// A Ref names a generation of a run; 0 is the latest.
type Ref struct {
	Run        string `json:"run"`
	Generation int    `json:"generation"`
}

// A definition is what a run was started with. It never changes.
type definition struct {
	Path   string         `json:"path"`
	Source string         `json:"source"`
	Inputs []plan.Setting `json:"inputs"`
	// Groups holds, by step, the hosts that its each stood for.
	Groups     map[string][]string `json:"groups,omitempty"`
	Origin     string              `json:"origin"`
	ForkedFrom *Ref                `json:"forked_from,omitempty"`
	CreatedAt  time.Time           `json:"created_at"`
	// AgentSocket is the user's SSH agent, for a daemon.
	AgentSocket string `json:"agent_socket,omitempty"`
}

// A head is a run's own changing state.
type head struct {
	Condition   Condition `json:"condition"`
	Reason      string    `json:"reason,omitempty"`
	CompletedAt time.Time `json:"completed_at,omitzero"`
	// Hold says why the run as a whole is paused.
	Hold string `json:"hold,omitempty"`
	Busy bool   `json:"busy,omitempty"`
	// Reopened counts the times that it went on after an outcome.
	Reopened int    `json:"reopened,omitempty"`
	Monitor  string `json:"monitor,omitempty"`

	Limits      []plan.Setting     `json:"limits"`
	Generations []*Generation      `json:"generations"`
	Counts      map[string]float64 `json:"counts,omitempty"`
	// Warned holds the budgets whose passing has been told.
	Warned []string `json:"warned,omitempty"`
	clock
	ProgressAt time.Time `json:"progress_at"`
}

// A stage is a step in one generation.
type stage struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// Partial is true if it met its threshold with gaps.
	Partial bool `json:"partial,omitempty"`
	// Before names a step whose gaps a requeue has filled since this one began.
	Before string `json:"before,omitempty"`
	// Superseded is true once a later generation repeats the step.
	Superseded bool `json:"superseded,omitempty"`
	// Halted is true if the run's end cut it short.
	Halted    bool      `json:"halted,omitempty"`
	Score     *float64  `json:"score,omitempty"`
	Route     []string  `json:"route,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`

	step       *plan.Step
	generation int
	lanes      []*Lane
	// result is kept for expressions until the stage next changes.
	result *result
}

// LaneCounts counts a step's lanes. Failed includes Quarantined, and Running
// includes Unknown and Stopping.
type LaneCounts struct {
	Total              int `json:"total"`
	Succeeded          int `json:"succeeded"`
	Failed             int `json:"failed"`
	CanceledByStrategy int `json:"canceled_by_strategy"`
	NeverStarted       int `json:"never_started"`
	Canceled           int `json:"canceled"`
	Pending            int `json:"pending"`
	Running            int `json:"running"`
	Waiting            int `json:"waiting"`
	Quarantined        int `json:"quarantined"`
	Unknown            int `json:"unknown"`
	Stopping           int `json:"stopping"`
}

func (s *stage) count() (c LaneCounts) {
	c.Total = len(s.lanes)
	for _, lane := range s.lanes {
		switch lane.State {
		case StateSucceeded:
			c.Succeeded++
		case StateQuarantined:
			c.Quarantined++
			c.Failed++
		case StateFailed, StateRejected:
			c.Failed++
		case StateByStrategy:
			c.CanceledByStrategy++
		case StateNeverStarted:
			c.NeverStarted++
		case StateCanceled:
			c.Canceled++
		case StatePending:
			c.Pending++
		case StateWaiting:
			c.Waiting++
		default:
			c.Running++
			if lane.unknown() {
				c.Unknown++
			}
			if lane.Stop != "" {
				c.Stopping++
			}
		}
	}
	return c
}

// attempt returns the latest attempt, or an empty one.
func (l *Lane) attempt() *Attempt {
	if len(l.Attempts) == 0 {
		return &Attempt{}
	}
	return l.Attempts[len(l.Attempts)-1]
}

func (l *Lane) unknown() bool {
	return l.State == StateRunning && l.attempt().Status == controller.Unknown
}

// holdsUp reports whether the lane keeps its step from ending. One that is to
// be stopped for good on a host that cannot be read stays in the queue, and does not.
func (l *Lane) holdsUp() bool {
	return l.State.live() && (l.Stop == "" || l.Stop == stopPause || !l.unknown())
}

func (l *Lane) host() string {
	if l.Work == nil {
		return ""
	}
	return l.Work.Host
}

// outputs returns the latest attempt's outputs, with their amendments.
func (l *Lane) outputs() map[string]any {
	outputs := map[string]any{}
	for key, value := range l.attempt().Outputs {
		outputs[key] = value
	}
	for _, amendment := range l.Amendments {
		if amendment.Attempt == len(l.Attempts) {
			outputs[amendment.Key] = amendment.Value
		}
	}
	return outputs
}
