package run

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// ParseRef reads RUN or RUN@GENERATION.
func ParseRef(text string) (Ref, error) {
	run, number, has := strings.Cut(text, "@")
	generation, err := strconv.Atoi(number)
	if has && (err != nil || generation < 1) {
		return Ref{}, fmt.Errorf("%q is not RUN or RUN@GENERATION, with a generation from 1", text)
	}
	return Ref{run, generation}, nil
}

func (r Ref) String() string { return fmt.Sprintf("%s@%d", r.Run, r.Generation) }

// A Diff holds the differences between two generations, of one run or of two.
type Diff struct {
	A       Ref      `json:"a"`
	B       Ref      `json:"b"`
	Changes []Change `json:"changes"`
}

// A Change is one fact that differs. A side that lacks it is nil.
type Change struct {
	// Path names the fact, as in steps.build[0].outputs.version.
	Path string  `json:"path"`
	A    *string `json:"a"`
	B    *string `json:"b"`
}

// Diff compares plans, inputs, limits, scores, and each lane's work and results.
func (v *Service) Diff(ctx context.Context, a, b Ref) (*Diff, error) {
	diff := &Diff{A: a, B: b, Changes: []Change{}}
	var sides [2]facts
	for i, ref := range []*Ref{&diff.A, &diff.B} {
		err := v.view(ctx, ref.Run, func(_ *store.Tx, s *state) (err error) {
			if ref.Generation, err = s.generation(ref.Generation); err == nil {
				ref.Run, sides[i] = s.id, s.facts(ref.Generation)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	seen := map[string]bool{}
	for _, path := range slices.Concat(sides[0].paths, sides[1].paths) {
		if a, b := sides[0].values[path], sides[1].values[path]; !seen[path] && (a == nil || b == nil || *a != *b) {
			diff.Changes, seen[path] = append(diff.Changes, Change{path, a, b}), true
		}
	}
	return diff, nil
}

type facts struct {
	paths  []string
	values map[string]*string
}

func (f *facts) add(path string, value any) {
	if text := plan.Text(value); text != "null" {
		f.paths, f.values[path] = append(f.paths, path), &text
	}
}

func addAll[Value any](f *facts, prefix string, values map[string]Value) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f.add(prefix+key, values[key])
	}
}

func (s *state) facts(generation int) facts {
	f := facts{values: map[string]*string{}}
	f.add("plan", fmt.Sprintf("%s (%.4x)", s.plan.Name, sha256.Sum256([]byte(s.Source))))
	for _, input := range s.Inputs {
		f.add("inputs."+input.Name, input.Value)
	}
	for _, limit := range s.Limits {
		f.add("limits."+limit.Name, limit.Value)
	}
	f.add("score", orNil(s.Generations[generation-1].Score))
	for _, step := range s.plan.Order {
		stage, path := s.stageAt(step.ID, generation), "steps."+step.ID
		f.add(path+".state", string(stage.State))
		f.add(path+".route", stage.Route)
		for _, lane := range stage.lanes {
			path, attempt := path, lane.attempt()
			if step.Each != nil {
				path = fmt.Sprintf("%s[%d]", path, lane.Index)
				f.add(path+".item", plan.FromJSON(lane.Item))
				f.add(path+".state", string(lane.State))
			}
			if lane.host() != "" {
				f.add(path+".host", lane.host())
				f.add(path+".command", lane.Work.Command)
			}
			f.add(path+".answer", lane.read()["answer"])
			f.add(path+".score", orNil(attempt.Score))
			addAll(&f, path+".outputs.", lane.outputs())
			addAll(&f, path+".counts.", attempt.Counts)
			for i, check := range attempt.Checks {
				f.add(fmt.Sprintf("%s.checks[%d].passed", path, i), check.Passed)
			}
		}
	}
	return f
}
