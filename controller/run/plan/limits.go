package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobmon/marker"
)

// limitKeys is the limits section as written. Its tags are the one table of limits.
type limitKeys struct {
	Generations   string            `yaml:"generations"    kind:"number"   default:"10"   doc:"The most generations of a run."`
	GateRevisions string            `yaml:"gate_revisions" kind:"number"   default:"3"    doc:"The most generations that one gate may open."`
	WallClock     string            `yaml:"wall_clock"     kind:"duration" default:"0"    doc:"How long the run may take, not counting pauses and waits for a person; 0 is no limit."`
	NoProgress    string            `yaml:"no_progress"    kind:"duration" default:"0"    doc:"How long the run may go without progress; 0 is no limit."`
	Window        string            `yaml:"window"         kind:"number"   default:"64"   doc:"How many lanes of a step work at once."`
	OnBudget      string            `yaml:"on_budget"      kind:"enum"     default:"stop" doc:"What an exceeded budget does." enum:"stop,pause,warn"`
	Budgets       map[string]string `yaml:"budgets"        kind:"number"   doc:"The most that jobs may report with ::jobmon count."`
	Prices        map[string]string `yaml:"prices"         kind:"number"   doc:"The price of one unit of a counter. Cost is only shown."`
}

// settings returns the limits that the plan sets.
func (k limitKeys) settings() (settings []Setting) {
	for field, value := range reflect.ValueOf(k).Fields() {
		name := field.Tag.Get("yaml")
		if group, isGroup := value.Interface().(map[string]string); isGroup {
			for _, counter := range slices.Sorted(maps.Keys(group)) {
				settings = append(settings, Setting{name + "." + counter, group[counter], SourcePlan})
			}
		} else if value.String() != "" {
			settings = append(settings, Setting{name, value.String(), SourcePlan})
		}
	}
	return settings
}

// The policies for a budget exceeded.
const (
	BudgetStops  = "stop"
	BudgetPauses = "pause"
	BudgetWarns  = "warn"
)

// Limits are the limits in force.
type Limits struct {
	Generations, GateRevisions int
	WallClock, NoProgress      time.Duration
	Window                     int
	// windowIsSet is false for jobmon's default, which a step may exceed.
	windowIsSet     bool
	OnBudget        string
	Budgets, Prices map[string]float64
}

func (l *Limits) set(name, text string) (err error) {
	whole := func(least, most int) int {
		number, problem := strconv.Atoi(text)
		if problem != nil || number < least || number > most {
			err = fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return number
	}
	amount := func(into *map[string]float64, counter string) {
		if *into == nil {
			*into = map[string]float64{}
		}
		if (*into)[counter], err = ParseNumber(text); err == nil && ((*into)[counter] < 0 || (*into)[counter] > 1<<53) {
			err = errors.New("it must be from 0 to 2^53")
		} else if err == nil {
			err = marker.ValidateName("counter", counter)
		}
	}
	switch group, counter, _ := strings.Cut(name, "."); {
	case name == "generations":
		l.Generations = whole(1, 1000)
	case name == "gate_revisions":
		l.GateRevisions = whole(0, 1000)
	case name == "window":
		l.Window = whole(1, MaxWidth)
	case name == "wall_clock":
		l.WallClock, err = marker.ParseDuration(text)
	case name == "no_progress":
		l.NoProgress, err = marker.ParseDuration(text)
	case name == "on_budget":
		if l.OnBudget = text; text != BudgetStops && text != BudgetPauses && text != BudgetWarns {
			err = errors.New("it must be stop, pause or warn")
		}
	case group == "budgets":
		amount(&l.Budgets, counter)
	case group == "prices":
		amount(&l.Prices, counter)
	default:
		err = errors.New("there is no such limit: use generations, gate_revisions, wall_clock, no_progress, window, on_budget, budgets.NAME or prices.NAME")
	}
	return err
}

// WindowOf returns how many lanes of a step work at once.
func (l Limits) WindowOf(step *Step) int {
	if step.Window == 0 || l.windowIsSet && l.Window < step.Window {
		return l.Window
	}
	return step.Window
}

// LimitsOf reads checked settings.
func LimitsOf(settings []Setting) (limits Limits) {
	for _, setting := range settings {
		_ = limits.set(setting.Name, setting.Value) // Override and Read have checked them
		limits.windowIsSet = limits.windowIsSet || setting.Name == "window" && setting.Source != SourceDefault
	}
	return limits
}

// A Limit describes a limit for a form, with the value that it has unless the
// run overrides it.
type Limit struct {
	Setting
	// Kind is number, duration or enum.
	Kind        string   `json:"kind"`
	Options     []string `json:"options,omitempty"`
	Description string   `json:"description"`
}

// DescribeLimits returns jobmon's limits as the plan sets them.
func (p *Plan) DescribeLimits() (limits []Limit) {
	own := p.Limits.settings()
	for field := range reflect.TypeFor[limitKeys]().Fields() {
		name, tag := field.Tag.Get("yaml"), field.Tag
		limit := Limit{Setting{name, tag.Get("default"), SourceDefault}, tag.Get("kind"), enumOf(tag), tag.Get("doc")}
		for _, setting := range own {
			if setting.Name == name {
				limit.Setting = setting
			} else if strings.HasPrefix(setting.Name, name+".") {
				limits = append(limits, Limit{setting, limit.Kind, nil, limit.Description})
			}
		}
		if limit.Value != "" {
			limits = append(limits, limit)
		}
	}
	return limits
}

func enumOf(tag reflect.StructTag) []string {
	return strings.FieldsFunc(tag.Get("enum"), func(r rune) bool { return r == ',' })
}

// Override returns settings with the given limits in force. Nil settings are the
// plan's own. Its error is an *InputError.
func (p *Plan) Override(settings []Setting, given map[string]string) ([]Setting, error) {
	if settings = slices.Clone(settings); settings == nil {
		for _, limit := range p.DescribeLimits() {
			settings = append(settings, limit.Setting)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		setting := Setting{name, given[name], SourceRun}
		if err := new(Limits).set(name, setting.Value); err != nil {
			return nil, &InputError{Plan: p.Name, Field: name, Kind: "limit", Value: &setting.Value, Origin: SourceRun, Reason: err.Error()}
		}
		if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Name == name }); i >= 0 {
			settings[i] = setting
		} else {
			settings = append(settings, setting)
		}
	}
	return settings, nil
}
