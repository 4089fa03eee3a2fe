package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A status shows at most so many lanes of a step, and questions. Nodes has the rest.
const (
	shownLanes     = 20
	shownQuestions = 50
)

// A Summary is a run's row in a list.
type Summary struct {
	ID     string    `json:"id"`
	Plan   string    `json:"plan"`
	Status Condition `json:"status"`
	// Completion is partial once a step has met its threshold with gaps, complete
	// for a run that succeeded with none, and else null.
	Completion controller.Text `json:"completion_state"`
	Reason     controller.Text `json:"reason"`
	Origin     string          `json:"origin"`
	ForkedFrom *Ref            `json:"forked_from,omitempty"`
	Generation int             `json:"generation"`
	StepsDone  int             `json:"steps_done"`
	StepsTotal int             `json:"steps_total"`
	// Budget is the budget or wall clock that is most used up, if there is one.
	Budget *Meter `json:"budget,omitempty"`
	// Stopping counts the jobs that are still to be stopped.
	Stopping    int       `json:"stopping"`
	CreatedAt   time.Time `json:"created_at"`
	CompletedAt time.Time `json:"completed_at,omitzero"`
}

// Outcome is the status in words, which never hide that it is partial.
func (s Summary) Outcome() string {
	if s.Completion == Partial {
		return string(s.Status) + " (partial)"
	}
	return string(s.Status)
}

// Status is a run in detail.
type Status struct {
	Summary
	Path        string `json:"path"`
	Description string `json:"description,omitempty"`
	// Driven is true if a process holds the run's lease, and Busy if it needs one to.
	Driven bool `json:"driven"`
	Busy   bool `json:"busy"`
	// Pausing is true while the claimed work of a paused run finishes.
	Pausing bool `json:"pausing,omitempty"`
	// Verbs are those that are valid now for the whole run.
	Verbs []Verb `json:"verbs"`

	Steps []StepStatus `json:"steps"`
	// Requests holds the first open questions, and Waiting counts them all.
	Requests []Question `json:"requests"`
	Waiting  int        `json:"waiting"`

	Generations []Generation `json:"generations"`
	// Best is the number of the best scored generation, if one has a score.
	Best  *int  `json:"best_generation"`
	Forks []Ref `json:"forks"`

	Inputs []plan.Setting `json:"inputs"`
	Limits []plan.Setting `json:"limits"`
	Meters []Meter        `json:"meters"`
	// Cost sums the counters that have a price.
	Cost    *float64 `json:"cost"`
	Monitor string   `json:"monitor,omitempty"`
	// Seq is the event from which to follow.
	Seq int64 `json:"seq"`
}

// StepStatus is a step as the latest generation has it.
type StepStatus struct {
	ID    string    `json:"id"`
	Kind  plan.Kind `json:"kind"`
	Needs []string  `json:"needs,omitempty"`
	// Generation is the one that it ran in; 0 if a fork took it over.
	Generation int             `json:"generation"`
	State      State           `json:"state"`
	Reason     string          `json:"reason,omitempty"`
	Completion controller.Text `json:"completion_state"`
	Paused     bool            `json:"paused,omitempty"`
	// Strategy is set if the step fans out.
	Strategy  string     `json:"strategy,omitempty"`
	Counts    LaneCounts `json:"counts"`
	Score     *float64   `json:"score,omitempty"`
	Route     []string   `json:"route,omitempty"`
	StartedAt time.Time  `json:"started_at,omitzero"`
	EndedAt   time.Time  `json:"ended_at,omitzero"`
	Verbs     []Verb     `json:"verbs"`
	// Lanes holds all of a narrow step's, and of a wide one those most worth a look.
	Lanes []Node `json:"lanes"`
}

// Status says how a run stands, from the store alone.
func (v *Service) Status(ctx context.Context, run string) (status *Status, err error) {
	err = v.view(ctx, run, func(tx *store.Tx, s *state) error {
		status, err = s.status(tx)
		return err
	})
	return status, err
}

func (s *state) summary() Summary {
	summary := Summary{
		ID: s.id, Plan: s.plan.Name, Status: s.Condition, Reason: controller.Text(s.Reason), Origin: s.Origin, ForkedFrom: s.ForkedFrom,
		Generation: len(s.Generations), StepsTotal: len(s.plan.Order), CreatedAt: s.CreatedAt, CompletedAt: s.CompletedAt,
	}
	if s.Condition.Succeeded() {
		summary.Completion = Complete
	}
	for _, stage := range s.currents() {
		if stage.State.clears() {
			summary.StepsDone++
		}
		if stage.Partial || stage.Before != "" {
			summary.Completion = Partial
		}
	}
	for lane := range s.running {
		if lane.Stop != "" {
			summary.Stopping++
		}
	}
	for _, m := range s.counterMeters() {
		summary.weigh(m)
	}
	summary.weigh(s.meter(s.now, s.limits.WallClock))
	return summary
}

// weigh makes a meter the summary's budget, if no other is as used up.
func (s *Summary) weigh(m Meter) {
	if most := s.Budget; m.Limit != nil && (most == nil || m.Used**most.Limit > most.Used**m.Limit) {
		s.Budget = &m
	}
}

// A storedSummary lets a list read the wall clock, which runs between writes.
type storedSummary struct {
	Summary
	Clock     clock         `json:"clock"`
	WallClock time.Duration `json:"wall_clock"`
}

func (s *state) status(tx *store.Tx) (status *Status, err error) {
	status = &Status{
		Summary: s.summary(), Path: s.Path, Description: s.plan.Description, Busy: s.Busy, Pausing: s.Condition == Paused && len(s.running) > 0,
		Verbs: s.verbs(nil, nil), Requests: []Question{}, Inputs: s.Inputs, Limits: s.Limits, Meters: s.meters(), Monitor: s.Monitor,
	}
	for _, generation := range s.Generations {
		status.Generations = append(status.Generations, *generation)
	}
	if best := s.best(); best != nil {
		status.Best = new(best.Number)
	}
	for _, m := range status.Meters {
		if m.Cost != nil {
			status.Cost = new(*cmp.Or(status.Cost, new(0.0)) + *m.Cost)
		}
	}
	for _, stage := range s.currents() {
		step := s.stepStatus(stage)
		status.Steps, status.Waiting = append(status.Steps, step), status.Waiting+step.Counts.Waiting
		for _, lane := range stage.lanes {
			if lane.State == StateWaiting && len(status.Requests) < shownQuestions {
				status.Requests = append(status.Requests, *s.question(lane))
			}
		}
	}
	if status.Driven, err = tx.Leased(subject(s.id)); err != nil {
		return nil, err
	}
	if status.Seq, err = tx.LastSeq(); err != nil {
		return nil, err
	}
	status.Forks, err = store.Select(tx, func(r *Ref) []any { return []any{&r.Run, &r.Generation} },
		`SELECT id, summary ->> '$.forked_from.generation' FROM runs WHERE forked_from = ? ORDER BY rowid`, s.id)
	return status, err
}

func (s *state) stepStatus(of *stage) StepStatus {
	step := StepStatus{
		ID: of.step.ID, Kind: of.step.Kind, Needs: of.step.Needs, Generation: of.generation, State: s.shownState(of), Reason: of.Reason,
		Paused: of.Paused, Counts: of.count(), Score: of.Score, Route: of.Route, StartedAt: of.StartedAt, EndedAt: of.EndedAt,
		Verbs: s.verbs(of, nil), Lanes: []Node{},
	}
	if of.step.Each != nil {
		step.Strategy = of.step.Strategy.String()
	}
	if of.Before != "" {
		step.Reason = strings.TrimPrefix(step.Reason+"; it began before all lanes of "+of.Before+" had succeeded", "; ")
	}
	if of.Partial || of.Before != "" {
		step.Completion = Partial
	} else if of.State == StateSucceeded {
		step.Completion = Complete
	}
	if old := s.stageAt(step.ID, of.generation-1); old != nil && old.State == StateRunning {
		step.Reason = oneLine("the jobs of generation %d finish first", old.generation)
	}
	shown := of.lanes
	if len(shown) > shownLanes {
		shown = nil
		for urgency := 4; urgency > 0; urgency-- {
			for _, lane := range of.lanes {
				if len(shown) < shownLanes && lane.urgency() == urgency {
					shown = append(shown, lane)
				}
			}
		}
		slices.SortFunc(shown, func(a, b *Lane) int { return a.Index - b.Index })
	}
	for _, lane := range shown {
		step.Lanes = append(step.Lanes, s.node(lane))
	}
	return step
}

// shownState tells apart what the stored state does not need to.
func (s *state) shownState(of *stage) State {
	if of.State == StatePending && s.Condition.Ended() {
		return StateNeverStarted
	} else if counts := of.count(); of.State == StateRunning && counts.Waiting > 0 && counts.Running == 0 {
		return StateWaiting
	}
	return of.State
}

// urgency is how much a lane is worth a look, from 0 to 4. A stall comes first, since no count tells of it.
func (l *Lane) urgency() int {
	switch {
	case l.State == StateRunning && l.attempt().Status == controller.Stalled:
		return 4
	case l.State == StateFailed || l.State == StateQuarantined || l.State == StateRejected:
		return 3
	case l.State == StateWaiting || l.Paused || l.State == StateRunning && l.attempt().Status != controller.Working:
		return 2
	case l.State == StateRunning || len(l.Amendments) > 0 || len(failedOf(l.attempt().Checks)) > 0:
		return 1
	}
	return 0
}
