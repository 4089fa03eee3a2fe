package run

import (
	"fmt"
	"slices"
	"time"

	"jobmon/controller/config"
	"jobmon/controller/run/plan"
	"jobmon/marker"
)

// A state is a run in memory, with the changes that are not yet stored.
type state struct {
	id      string
	version int64
	definition
	head
	plan   *plan.Plan
	inputs map[string]any
	limits plan.Limits
	// hosts are the only ones that the run may touch.
	hosts map[string]config.Host
	// stages holds each step's stages, oldest first.
	stages  map[string][]*stage
	running map[*Lane]bool

	// now is the time of the change under way.
	now     time.Time
	changes changes
	// storedHead is the head as it was last read or written.
	storedHead string
}

type changes struct {
	stages map[*stage]bool
	lanes  map[*Lane]bool
	hosts  []string
	events []event
}

func newState(id string, d definition, p *plan.Plan) *state {
	s := &state{
		id: id, definition: d, plan: p, inputs: p.Values(d.Inputs),
		hosts: map[string]config.Host{}, stages: map[string][]*stage{}, running: map[*Lane]bool{},
	}
	s.forgetChanges()
	return s
}

func (s *state) forgetChanges() {
	s.changes = changes{stages: map[*stage]bool{}, lanes: map[*Lane]bool{}}
}

func (s *state) setLimits(settings []plan.Setting) {
	s.Limits, s.limits = settings, plan.LimitsOf(settings)
}

func (s *state) pin(name string, settings config.Host) {
	if _, pinned := s.hosts[name]; !pinned {
		s.hosts[name] = settings
		s.changes.hosts = append(s.changes.hosts, name)
	}
}

func (s *state) latest() *Generation { return s.Generations[len(s.Generations)-1] }

// best returns the first generation with the highest score, or nil.
func (s *state) best() (best *Generation) {
	for _, generation := range s.Generations {
		if generation.Score != nil && (best == nil || *generation.Score > *best.Score) {
			best = generation
		}
	}
	return best
}

// stageAt returns a step's stage as a generation has it, or nil.
func (s *state) stageAt(id string, generation int) *stage {
	for _, stage := range slices.Backward(s.stages[id]) {
		if stage.generation <= generation {
			return stage
		}
	}
	return nil
}

func (s *state) current(id string) *stage { return s.stages[id][len(s.stages[id])-1] }

// currents returns the latest stage of each step, in order.
func (s *state) currents() []*stage {
	stages := make([]*stage, len(s.plan.Order))
	for i, step := range s.plan.Order {
		stages[i] = s.current(step.ID)
	}
	return stages
}

func (s *state) addStage(step *plan.Step, generation int) *stage {
	added := &stage{State: StatePending, step: step, generation: generation}
	s.stages[step.ID] = append(s.stages[step.ID], added)
	return added
}

// touch marks a stage as changed, and touchLane a lane.
func (s *state) touch(changed *stage) { s.changes.stages[changed], changed.result = true, nil }

func (s *state) touchLane(lane *Lane) {
	s.changes.lanes[lane] = true
	s.index(lane)
}

func (s *state) index(lane *Lane) {
	if lane.stage.result = nil; lane.State == StateRunning {
		s.running[lane] = true
	} else {
		delete(s.running, lane)
	}
}

// oneLine makes text from a host, a plan or a person safe to show.
func oneLine(format string, args ...any) string {
	return marker.OneLine(fmt.Sprintf(format, args...), 1000)
}

// label names a lane in a message.
func (l *Lane) label() string {
	if l.Item == nil {
		return l.stage.step.ID
	}
	return fmt.Sprintf("%s[%d] (%s)", l.stage.step.ID, l.Index, marker.OneLine(plan.Text(plan.FromJSON(l.Item)), 60))
}

// withReason joins a word and its reason, if there is one.
func withReason[Word ~string](word Word, reason string) string {
	if word == "" || reason == "" {
		return string(word) + reason
	}
	return string(word) + ": " + reason
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
