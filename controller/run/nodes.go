package run

import (
	"cmp"
	"context"
	"slices"

	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A Node is a lane in a roster. A step that has no lanes has one, with lane -1.
type Node struct {
	Run        string    `json:"run"`
	Plan       string    `json:"plan"`
	Generation int       `json:"generation"`
	Step       string    `json:"step"`
	Kind       plan.Kind `json:"kind"`
	Host       string    `json:"host,omitempty"`
	// Label names the lane for a person.
	Label string `json:"label"`
	Lane
	// Job is the latest attempt's, and Status its verdict while it runs.
	Job    string `json:"job,omitempty"`
	Status string `json:"status,omitempty"`
	// Detail says how the lane stands, in a line.
	Detail string `json:"detail,omitempty"`
	// Outputs are what later steps read: the job's, with their amendments.
	Outputs  map[string]any `json:"outputs,omitempty"`
	Question *Question      `json:"question,omitempty"`
	Verbs    []Verb         `json:"verbs"`
}

func (s *state) node(lane *Lane) Node {
	of, attempt := lane.stage, lane.attempt()
	node := Node{
		Run: s.id, Plan: s.plan.Name, Generation: of.generation, Step: of.step.ID, Kind: of.step.Kind, Host: lane.host(), Label: lane.label(),
		Lane: *lane, Job: attempt.Job, Detail: lane.Reason, Outputs: lane.outputs(), Question: s.question(lane), Verbs: s.verbs(of, lane),
	}
	switch {
	case node.Question != nil:
		node.Detail = node.Question.Prompt
	case lane.State == StateRunning:
		node.Status, node.Detail = string(attempt.Status), cmp.Or(attempt.why(), withReason(attempt.Phase, attempt.Progress))
		if lane.Stop != "" {
			node.Detail = withReason("stopping", node.Detail)
		}
	}
	return node
}

// A NodeFilter picks nodes. An empty member picks all.
type NodeFilter struct {
	// Run is empty for the waiting and quarantined lanes of all runs.
	Run   string  `json:"run,omitempty"`
	Step  string  `json:"step,omitempty"`
	State []State `json:"state,omitempty"`
	// Generation is 0 for the latest.
	Generation int `json:"generation,omitempty"`
	Page
}

// Nodes is a page of a roster, in the order of the plan and of each source list.
type Nodes struct {
	Nodes []Node `json:"nodes"`
	// Total counts the nodes on all pages. Next is the next page's offset, or nil.
	Total int  `json:"total"`
	Next  *int `json:"next_offset"`
}

// Nodes returns a page of one run's roster, or of what needs a person in all runs.
func (v *Service) Nodes(ctx context.Context, f NodeFilter) (page *Nodes, err error) {
	if err := cmp.Or(f.check(), checkWords("state", f.State, States)); err != nil {
		return nil, err
	}
	err = v.store.Read(ctx, func(tx *store.Tx) error {
		page = &Nodes{Nodes: []Node{}}
		runs := []string{f.Run}
		if f.Run == "" {
			if runs, err = store.Select(tx, store.Itself[string],
				`SELECT id FROM runs WHERE id IN (SELECT run FROM run_nodes WHERE attention) AND status <> ? ORDER BY rowid DESC`, Canceled); err != nil {
				return err
			}
		}
		for _, run := range runs {
			s, err := load(tx, run)
			if err == nil {
				err = s.addNodes(page, f)
			}
			if err != nil {
				return err
			}
		}
		if next := f.Offset + len(page.Nodes); next < page.Total {
			page.Next = &next
		}
		return nil
	})
	return page, err
}

func (s *state) addNodes(page *Nodes, f NodeFilter) error {
	generation := len(s.Generations)
	if f.Run != "" {
		var err error
		if generation, err = s.generation(f.Generation); err == nil && f.Step != "" {
			_, err = s.plan.Find(f.Step)
		}
		if err != nil {
			return err
		}
	}
	onPage := func(step string, state State) bool {
		if f.Step != "" && f.Step != step || len(f.State) > 0 && !slices.Contains(f.State, state) ||
			f.Run == "" && state != StateWaiting && state != StateQuarantined {
			return false
		}
		page.Total++
		return page.Total > f.Offset && len(page.Nodes) < f.Limit
	}
	for _, step := range s.plan.Order {
		of := s.stageAt(step.ID, generation)
		if state := s.shownState(of); len(of.lanes) == 0 && onPage(step.ID, state) {
			page.Nodes = append(page.Nodes, Node{
				Run: s.id, Plan: s.plan.Name, Generation: of.generation, Step: step.ID, Kind: step.Kind, Label: step.ID,
				Index: stageRow, State: state, Reason: of.Reason, Paused: of.Paused, Detail: of.Reason, Verbs: s.verbs(of, nil),
			})
		}
		for _, lane := range of.lanes {
			if onPage(step.ID, lane.State) {
				page.Nodes = append(page.Nodes, s.node(lane))
			}
		}
	}
	return nil
}
