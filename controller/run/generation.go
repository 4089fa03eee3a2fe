package run

import (
	"fmt"
	"strings"

	"jobmon/controller/run/plan"
)

// maxFeedback keeps the failed checks within a Windows environment block.
const maxFeedback = 20

// open begins a generation, which repeats its From steps and their dependants.
func (s *state) open(next Generation) {
	next.Parent, next.Number, next.OpenedAt = len(s.Generations), len(s.Generations)+1, s.now
	next.Checks = next.Checks[:min(len(next.Checks), maxFeedback)]
	s.Generations = append(s.Generations, &next)
	for _, step := range s.plan.From(next.From...) {
		paused := false
		if old := s.stageAt(step.ID, next.Parent); old != nil {
			old.Superseded, paused = true, old.Paused
			s.touch(old)
			for _, lane := range old.lanes {
				if lane.State == StateQuarantined {
					s.touchLane(lane) // it no longer needs attention
				}
			}
		}
		added := s.addStage(step, next.Number)
		added.Paused = paused
		s.touch(added)
	}
	if next.Number > 1 {
		s.tell("generation", "generation %d (%s) repeats from %s", next.Number, strings.TrimSpace(next.Origin+" "+next.Step), strings.Join(next.From, ", "))
	}
}

// noMoreGenerations returns why no generation can be opened, or "".
func (s *state) noMoreGenerations() string {
	if len(s.Generations) < s.limits.Generations {
		return ""
	}
	return "the run has reached its limit of " + plural(s.limits.Generations, "generation")
}

// seedFor returns the generation that a new one is seeded from.
func (s *state) seedFor(choice string) int {
	if best := s.best(); choice == "best" && best != nil {
		return best.Number
	}
	return s.latest().Number
}

func (s *state) revisionsBy(gate string) (count int) {
	for _, generation := range s.Generations {
		if generation.Origin == OriginGate && generation.Step == gate {
			count++
		}
	}
	return count
}

// reviseAfterGate opens a generation if a check said no, which it did not in a
// gate that was canceled or could not be filled in.
func (s *state) reviseAfterGate(gate *stage) {
	step, checks, refusal := gate.step, failedChecks(gate), s.noMoreGenerations()
	if len(checks) == 0 {
		return
	}
	if s.revisionsBy(step.ID) >= s.limits.GateRevisions {
		refusal = "it has reached its limit of " + plural(s.limits.GateRevisions, "revision")
	}
	if refusal != "" {
		s.end(Exhausted, fmt.Sprintf("gate %s failed, and %s", step.ID, refusal))
		return
	}
	s.open(Generation{Origin: OriginGate, Step: step.ID, From: step.Revise, Seed: s.seedFor(step.Seed), Checks: checks})
}

// failedChecks returns what said no in the lanes of stages that have ended.
func failedChecks(stages ...*stage) (checks []Check) {
	for _, stage := range stages {
		for _, lane := range stage.lanes {
			if !lane.State.live() {
				checks = append(checks, failedOf(lane.attempt().Checks)...)
			}
		}
	}
	return checks
}

// score gives a gate the lowest score of its lanes, and the latest generation
// that of its last gate with one.
func (s *state) score(gate *stage) {
	if gate.step.Kind != plan.KindGate {
		return
	}
	gate.Score = nil
	for _, lane := range gate.lanes {
		if score := lane.attempt().Score; score != nil && (gate.Score == nil || *score < *gate.Score) {
			gate.Score = score
		}
	}
	for _, stage := range s.currents() {
		if stage.Score != nil {
			s.latest().Score = stage.Score
		}
	}
}
