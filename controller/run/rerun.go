package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A Rerun repeats a step and its dependants in a new generation.
type Rerun struct {
	From string `json:"from"`
	// FailedChecks hands the checks that failed to the repeated steps.
	FailedChecks bool `json:"failed_checks,omitempty"`
	// Seed is latest, which is the default, or best.
	Seed   string            `json:"seed,omitempty"`
	Note   string            `json:"note,omitempty"`
	Limits map[string]string `json:"limits,omitempty"`
}

// A RerunPreview says what a rerun does.
type RerunPreview struct {
	Run        string   `json:"run"`
	Generation int      `json:"generation"`
	Seed       int      `json:"seed"`
	Repeats    []string `json:"repeats"`
	Keeps      []string `json:"keeps"`
	// Checks are those that it hands on.
	Checks []Check `json:"failed_checks"`
	// WaitsFor counts the running jobs of the repeated steps, which finish first.
	WaitsFor int `json:"waits_for"`
}

// PreviewRerun returns what Rerun would do, or its refusal, and changes nothing.
func (v *Service) PreviewRerun(ctx context.Context, run string, r Rerun) (preview *RerunPreview, err error) {
	err = v.view(ctx, run, func(_ *store.Tx, s *state) error {
		preview, err = s.rerun(r)
		return err
	})
	return preview, err
}

// Rerun opens the generation, also in a run that has ended, unless it was canceled.
func (v *Service) Rerun(ctx context.Context, run string, r Rerun) (*Status, error) {
	return v.change(ctx, run, func(_ *store.Tx, s *state) error {
		_, err := s.rerun(r)
		return err
	})
}

func (s *state) rerun(r Rerun) (*RerunPreview, error) {
	step, err := s.plan.Find(r.From)
	if err != nil {
		return nil, err
	} else if err := cmp.Or(s.refuse(VerbRerun, s.current(step.ID), nil), s.changeLimits(r.Limits), checkNote(r.Note)); err != nil {
		return nil, err
	}
	switch {
	case s.noMoreGenerations() != "":
		return nil, &RefusedError{s.noMoreGenerations(), "raise it with --limit generations=N"}
	case !slices.Contains([]string{"", "latest", "best"}, r.Seed):
		return nil, errors.New("the seed is latest or best")
	case r.Seed == "best" && s.best() == nil:
		return nil, &RefusedError{Reason: "no generation has a score, so none is the best"}
	}
	preview := &RerunPreview{Run: s.id, Keeps: []string{}}
	next, repeated := Generation{Origin: OriginRerun, From: []string{step.ID}, Seed: s.seedFor(r.Seed), Note: r.Note}, s.plan.From(step.ID)
	for _, stage := range s.currents() {
		if !slices.Contains(repeated, stage.step) {
			preview.Keeps = append(preview.Keeps, stage.step.ID)
			continue
		}
		preview.Repeats = append(preview.Repeats, stage.step.ID)
		if stage.step.Kind == plan.KindJob {
			preview.WaitsFor += stage.count().Running
		}
		if r.FailedChecks {
			next.Checks = append(next.Checks, failedChecks(stage)...)
		}
	}
	if r.FailedChecks && len(next.Checks) == 0 {
		return nil, &RefusedError{Reason: "no check has failed in step " + step.ID + " or its dependants"}
	}
	s.open(next)
	s.reopen()
	preview.Generation, preview.Seed, preview.Checks = s.latest().Number, next.Seed, append([]Check{}, s.latest().Checks...)
	return preview, nil
}
