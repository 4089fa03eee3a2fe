package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A Fork asks for a new run from a generation of another, with the same stored
// plan. It repeats From, whatever did not succeed, whatever reads a changed
// input, and their dependants; the other steps keep their results.
type Fork struct {
	// Generation is 0 for the latest.
	Generation int `json:"generation,omitempty"`
	// From defaults to the steps that the generation itself began with.
	From   string            `json:"from,omitempty"`
	Inputs map[string]string `json:"inputs,omitempty"`
	Limits map[string]string `json:"limits,omitempty"`
	// Dir and Origin are as in a Request.
	Dir    string `json:"-"`
	Origin string `json:"-"`
}

// Fork creates the new run, as Start does.
func (v *Service) Fork(ctx context.Context, run string, f Fork) (*Status, error) {
	return v.fork(ctx, nil, run, f)
}

func (v *Service) fork(ctx context.Context, in *Session, run string, f Fork) (*Status, error) {
	var parent *state
	if err := v.view(ctx, run, func(_ *store.Tx, s *state) error { parent = s; return nil }); err != nil {
		return nil, err
	}
	number, err := parent.generation(f.Generation)
	if err != nil {
		return nil, err
	}
	from := slices.Clone(parent.Generations[number-1].From)
	if f.From != "" {
		if _, err := parent.plan.Find(f.From); err != nil {
			return nil, err
		}
		from = []string{f.From}
	}
	prepared, err := v.prepareFork(parent, f)
	if err != nil {
		return nil, err
	}
	return v.create(ctx, in, func(tx *store.Tx) (*state, error) {
		s := prepared.fresh(tx.Now, &Ref{parent.id, number})
		for _, step := range s.plan.Order {
			old := parent.stageAt(step.ID, number)
			changed := slices.ContainsFunc(step.Inputs, func(name string) bool { return plan.Text(s.inputs[name]) != plan.Text(parent.inputs[name]) })
			if s.inherit(old); (changed || !old.State.clears()) && !slices.Contains(s.plan.From(from...), step) {
				from = append(from, step.ID)
			}
		}
		s.open(Generation{Origin: OriginFork, From: from})
		s.tell("run-started", "forked from generation %d of run %s", number, parent.id)
		s.advance(false)
		_, err := tx.Append(subject(parent.id), "forked", fmt.Sprintf("run %s was forked from generation %d", s.id, number),
			EventData{Generation: number, State: string(parent.Condition)})
		return s, err
	})
}

func (v *Service) prepareFork(parent *state, f Fork) (r *Prepared, err error) {
	p, given := parent.plan, map[string]string{}
	r = &Prepared{plan: p, origin: cmp.Or(f.Origin, "api"), hosts: &hostBook{v.api, maps.Clone(parent.hosts)}, groups: map[string][]string{}}
	maps.Copy(r.groups, parent.Groups)
	sources := map[string]plan.Source{}
	for _, input := range parent.Inputs {
		given[input.Name], sources[input.Name] = input.Value, input.Source
	}
	maps.Copy(given, f.Inputs)
	if r.Inputs, err = p.Bind(given, plan.Place{Dir: f.Dir, Hosts: r.hosts.expand}); err != nil {
		return nil, err
	}
	for i, input := range r.Inputs {
		if _, changed := f.Inputs[input.Name]; !changed {
			r.Inputs[i].Source = sources[input.Name]
		}
	}
	if r.Limits, err = p.Override(parent.Limits, f.Limits); err != nil {
		return nil, err
	}
	return r, r.preview()
}

// inherit copies another run's stage as generation 0. What was live there is not this run's.
func (s *state) inherit(old *stage) {
	copied := s.addStage(old.step, 0)
	*copied = *old
	copied.generation, copied.lanes, copied.Superseded, copied.Halted, copied.Paused = 0, nil, false, false, false
	if copied.State.live() {
		copied.State = StateNeverStarted
	}
	s.touch(copied)
	for _, original := range old.lanes {
		lane := *original
		if lane.stage, lane.Request = copied, ""; lane.State.live() {
			lane.State = StateNeverStarted
		}
		copied.lanes = append(copied.lanes, &lane)
		s.touchLane(&lane)
	}
}
