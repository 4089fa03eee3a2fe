package monitor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"jobmon/controller"
	"jobmon/controller/monitor/advice"
)

// maxAdviceLogs is how much output a model sees.
const maxAdviceLogs = 8 << 10

// choices are what a model may name. Parameters come only from the spec.
func (r *record) choices() map[string]Action {
	choices := map[string]Action{ActionNotify: {Type: ActionNotify}, ActionCollectLogs: {Type: ActionCollectLogs}}
	if r.Trigger == controller.Failed && r.Spec.Source.canRerun() == nil {
		choices[ActionRerun] = Action{Type: ActionRerun}
	}
	for _, remedy := range slices.Backward(r.remedies()) {
		choices[remedy.Type] = remedy
	}
	return choices
}

func (s *Service) consult(ctx context.Context, r *record) outcome {
	advisor := s.settings().Advisor
	if !advisor.Enabled {
		return func(*turn) {}
	}
	scrub, choices := s.scrubber(r), r.choices()
	if r.Spec.Source.Type == TypeJob && s.refusesRerun(ctx, r) != nil {
		delete(choices, ActionRerun)
	}
	logs, _ := s.logs(ctx, r, maxAdviceLogs) // the model can do without
	facts := map[string]any{"source_type": r.Spec.Source.Type, "attempt": r.Reruns + 1, "logs": logs}
	for key, text := range map[string]string{
		"status": r.Reading.summary(), "phase": r.Reading.Phase, "progress": r.Reading.Progress, "remedies_tried": fmt.Sprintf("%q", r.Remedies),
	} {
		facts[key] = scrub.output(text, 2*maxDetail)
	}
	answer, err := advice.Ask(ctx, advisor, facts, slices.Sorted(maps.Keys(choices)))
	if err != nil {
		return func(t *turn) { t.note(eventNoAdvice, scrub.line(err.Error()), nil) }
	}
	reason := scrub.line(answer.Reason)
	return func(t *turn) {
		t.note(eventAdvice, answer.Action+": "+reason, nil)
		if action, named := choices[answer.Action]; named {
			if action.Type == ActionNotify {
				action.Message = "the model says: " + reason
			}
			t.ask(Proposal{Action: action, Remedy: action.remedies(t.Trigger), Advised: true}, ", as a model advises")
		}
	}
}
