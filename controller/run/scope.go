package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"jobmon/controller/run/plan"
	"jobmon/readiness"
)

// A result is a stage as expressions see it.
type result struct {
	whole map[string]any
	// byItem holds each lane's own fields, by its item.
	byItem map[string]map[string]any
}

// read returns the result of a stage, which may be nil.
func (s *stage) read() *result {
	if s == nil {
		s = &stage{State: StateNeverStarted, step: &plan.Step{}}
	}
	if s.result != nil {
		return s.result
	}
	r := &result{byItem: map[string]map[string]any{}}
	lanes, succeeded, failed, counts, passed := []any{}, []any{}, []any{}, map[string]any{}, 0
	for _, lane := range s.lanes {
		own := lane.read()
		if lanes = append(lanes, own); lane.State == StateSucceeded {
			succeeded = append(succeeded, own["item"])
		} else {
			failed = append(failed, own["item"])
		}
		if own["passed"] == true {
			passed++
		}
		if r.byItem[string(lane.Item)] == nil {
			r.byItem[string(lane.Item)] = own
		}
		for name, count := range lane.attempt().Counts {
			sum, _ := counts[name].(float64)
			counts[name] = sum + count
		}
	}
	route := []any{}
	for _, id := range s.Route {
		route = append(route, id)
	}
	r.whole = map[string]any{
		"status": string(s.State), "partial": s.Partial, "lanes": lanes, "succeeded": succeeded, "failed": failed,
		"passed": s.State == StateSucceeded && passed >= s.step.Strategy.Needed(len(lanes)),
		"counts": counts, "score": orNil(s.Score), "route": route, "outputs": map[string]any{}, "answer": nil,
	}
	if len(s.lanes) == 1 {
		r.byItem[""] = r.byItem[string(s.lanes[0].Item)]
	}
	s.result = r
	return r
}

// as returns the stage as a reader with that item, or none, sees it. One with an
// item never gets another item's outputs, however few lanes there are.
func (r *result) as(item json.RawMessage) map[string]any {
	own := r.byItem[string(item)]
	if own == nil && len(r.byItem) == 1 {
		own = r.byItem[""] // the step does not fan out
	}
	if own == nil {
		return r.whole
	}
	seen := maps.Clone(r.whole)
	seen["outputs"], seen["answer"] = own["outputs"], own["answer"]
	return seen
}

func (l *Lane) read() map[string]any {
	own := map[string]any{
		"index": l.Index, "item": plan.FromJSON(l.Item), "host": l.host(), "status": string(l.State), "outputs": l.outputs(),
		"passed": l.State == StateSucceeded && len(failedOf(l.attempt().Checks)) == 0, "score": orNil(l.attempt().Score), "answer": nil,
	}
	if ask := l.stage.step.Ask; l.Answer != nil && l.Answer.Value != nil && ask != nil {
		own["answer"] = ask.Value(*l.Answer.Value)
	}
	return own
}

func failedOf(checks []Check) []Check {
	return slices.DeleteFunc(slices.Clone(checks), func(check Check) bool { return check.Passed })
}

func orNil(number *float64) any {
	if number == nil {
		return nil
	}
	return *number
}

// generationOf returns the generation that a stage works in. One that a fork
// took over works in the first.
func (s *state) generationOf(of *stage) *Generation { return s.Generations[max(of.generation, 1)-1] }

// scope returns what a stage's expressions read. The lane may be nil.
func (s *state) scope(of *stage, lane *Lane) plan.Scope {
	names := map[string]any{"inputs": s.inputs}
	var item json.RawMessage
	if lane != nil {
		item, names["item"], names["index"] = lane.Item, plan.FromJSON(lane.Item), lane.Index
	}
	if !of.step.Late {
		return plan.Scope{Names: names, Lanes: len(of.lanes)}
	}
	generation := s.generationOf(of)
	steps, seed := map[string]any{}, map[string]any{}
	for _, id := range of.step.Reads {
		steps[id], seed[id] = s.current(id).read().as(item), s.stageAt(id, generation.Seed).read().as(item)
	}
	best := map[string]any{}
	if found := s.best(); found != nil {
		best["generation"], best["score"] = found.Number, *found.Score
	}
	names["steps"], names["seed"], names["best"] = steps, seed, best
	names["run"] = map[string]any{"id": s.id, "generation": generation.Number}
	names["feedback"] = map[string]any{
		"origin": generation.Origin, "note": generation.Note,
		"checks": plan.FromJSON([]byte(plan.Text(append([]Check{}, generation.Checks...)))),
	}
	return plan.Scope{Names: names, Lanes: len(of.lanes)}
}

// fill fills a step in for a lane, and holds it to the run's hosts.
func (s *state) fill(lane *Lane) (*plan.Work, error) {
	step := lane.stage.step
	work, err := step.Fill(s.scope(lane.stage, lane))
	if err != nil || !step.Kind.OnHost() {
		return work, err
	}
	switch host, named := s.hosts[work.Host]; {
	case !named:
		return nil, fmt.Errorf("host %.80q is not one that the plan, an input or an answer names", work.Host)
	case host.Address == readiness.LocalLogin && (step.Host.Untrusted() || step.Dir.Untrusted()):
		return nil, errors.New("what a host reports may not send work to this machine, nor choose its directory here")
	}
	if generation := s.generationOf(lane.stage); step.Kind == plan.KindJob {
		// The plan's own variables come last, and win.
		env := []string{"JOBMON_RUN=" + s.id, "JOBMON_GENERATION=" + strconv.Itoa(generation.Number)}
		if generation.Note != "" {
			env = append(env, "JOBMON_FEEDBACK="+generation.Note)
		}
		if len(generation.Checks) > 0 {
			env = append(env, "JOBMON_FAILED_CHECKS="+plan.Text(generation.Checks))
		}
		work.Env = append(env, work.Env...)
	}
	return work, nil
}
