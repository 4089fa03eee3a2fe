package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/types"

	"jobmon/marker"
)

// maxIDLength lets a step's id be part of its jobs' ids.
const maxIDLength = 32

const maxAttempts = 100

type checker struct {
	*Plan
	// stored is true of the plan of a run that exists, which no newer rule may refuse.
	stored bool
	// scopes holds the names inside a lane (true) and outside one.
	scopes map[bool]types.Map
}

// At locates a fault at a path of keys within a step. It returns nil for nil.
func (p *Plan) At(step *Step, err error, path ...any) error {
	if err == nil {
		return nil
	}
	return p.file.At(fmt.Errorf("step %s: %w", step.ID, err), append([]any{"steps", slices.Index(p.Steps, step)}, path...)...)
}

func (c *checker) check() error {
	switch {
	case c.Name == "" || c.Name != marker.OneLine(c.Name, 100):
		return c.file.At(errors.New("the plan needs a name: one line of at most 100 bytes"), "name")
	case len(c.Steps) == 0 || len(c.Steps) > MaxSteps:
		return c.file.At(fmt.Errorf("the plan has %d steps, and needs 1 to %d", len(c.Steps), MaxSteps), "steps")
	case len(c.Inputs) > MaxInputs:
		return c.file.At(fmt.Errorf("the plan has %d inputs; the limit is %d", len(c.Inputs), MaxInputs), "inputs")
	}
	for _, name := range c.InputNames {
		c.Inputs[name] = cmp.Or(c.Inputs[name], &Input{})
		if err := cmp.Or(checkID(name), c.Inputs[name].check()); err != nil {
			return c.file.At(fmt.Errorf("input %s: %w", name, err), "inputs", name)
		}
	}
	for _, setting := range c.Limits.settings() {
		if err := new(Limits).set(setting.Name, setting.Value); err != nil {
			group, name, _ := strings.Cut(setting.Name, ".")
			return c.file.At(fmt.Errorf("limit %s: %w", setting.Name, err), "limits", group, name)
		}
	}
	c.scopes = map[bool]types.Map{true: c.names(true), false: c.names(false)}
	for _, pass := range []func(*Step) error{c.index, c.checkKind, c.link, c.sort} {
		for _, step := range c.Steps {
			if err := pass(step); err != nil {
				return err
			}
		}
	}
	for _, step := range c.Order {
		if err := cmp.Or(c.checkValues(step), c.checkTemplates(step)); err != nil {
			return err
		}
	}
	return nil
}

func checkID(id string) error {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if id == "" || len(id) > maxIDLength || !strings.Contains(letters, id[:1]) || strings.Trim(id, letters+"0123456789-_") != "" {
		return fmt.Errorf(`%.80q must begin with a letter, and be at most %d letters, digits, "-" and "_"`, id, maxIDLength)
	}
	return nil
}

// index sees that no two ids differ only in case: job ids are file names, whose case some hosts ignore.
func (c *checker) index(step *Step) error {
	at := slices.Index(c.Steps, step)
	if err := checkID(step.ID); err != nil {
		return c.file.At(fmt.Errorf("a step's id %w", err), "steps", at, "id")
	} else if slices.ContainsFunc(c.Steps[:at], func(earlier *Step) bool { return strings.EqualFold(earlier.ID, step.ID) }) {
		return c.At(step, errors.New("an earlier step has this id"), "id")
	}
	c.byID[step.ID] = step
	return nil
}

// keysOf returns the keys that a kind of step takes.
func keysOf(kind Kind) []string {
	keys := []string{"id", "needs", "if"}
	if kind != KindRoute {
		keys = append(keys, "each", "max_width", "strategy")
	}
	if kind.OnHost() {
		keys = append(keys, "host", "retry", "window")
	}
	switch kind {
	case KindJob:
		for field := range reflect.TypeFor[Launch]().Fields() {
			keys = append(keys, field.Tag.Get("yaml"))
		}
		return append(keys, "command", "review", "ready", "ready-timeout")
	case KindReady, KindReboot:
		keys = append(keys, "ready", "ready-timeout")
	case KindGate, KindApprove:
		keys = append(keys, "revise", "seed")
	}
	return append(keys, string(kind))
}

// checkKind refuses a key that would have no effect, since its author would
// believe in it.
func (c *checker) checkKind(step *Step) error {
	switch {
	case step.Command != nil:
		step.Kind = KindJob
	case step.Reboot:
		step.Kind = KindReboot
	case step.Gate != nil:
		step.Kind = KindGate
	case step.Route != nil:
		step.Kind = KindRoute
	case step.Ask != nil:
		step.Kind = KindAsk
	case step.Approve != nil:
		step.Kind = KindApprove
	case step.Ready != nil:
		step.Kind = KindReady
	default:
		return c.At(step, errors.New("it does nothing: give it a command, ready, reboot, gate, route, ask or approve"))
	}
	allowed, given := keysOf(step.Kind), c.file.Keys("steps", slices.Index(c.Steps, step))
	for _, key := range given {
		switch {
		case !slices.Contains(allowed, key):
			return c.At(step, fmt.Errorf("%s steps take no %s", step.Kind, key), key)
		case step.Each == nil && slices.Contains([]string{"each", "window", "max_width", "strategy"}, key):
			return c.At(step, fmt.Errorf("%s needs a list in each", key), key)
		case key == "window" && step.Window < 1, key == "max_width" && step.MaxWidth < 1:
			return c.At(step, fmt.Errorf("%s must be at least 1", key), key)
		case key == "review" && step.Review == nil, key == "if" && step.If == nil:
			return c.At(step, fmt.Errorf("%s is empty", key), key)
		}
	}
	return nil
}

// link makes each step that a route can choose need that route.
func (c *checker) link(step *Step) error {
	for i, id := range step.Needs {
		if c.byID[id] == nil {
			return c.At(step, c.unknownStep(id), "needs", i)
		}
	}
	if step.Kind == KindApprove && step.Revise == nil {
		step.Revise = slices.Clone(step.Needs)
	}
	for i, branch := range step.Route {
		if isLast := i == len(step.Route)-1; isLast != (branch.If == nil) {
			return c.At(step, errors.New("each branch needs an if, except the last, which is the default"), "route", i)
		}
		for _, id := range branch.To {
			target := c.byID[id]
			if target == nil {
				return c.At(step, c.unknownStep(id), "route", i, "to")
			}
			if target.Routes = append(target.Routes, step.ID); !slices.Contains(target.Needs, step.ID) {
				target.Needs = append(target.Needs, step.ID)
			}
		}
	}
	return nil
}

func (c *checker) sort(step *Step) error { return c.visit(step, nil) }

func (c *checker) visit(step *Step, trail []string) error {
	if start := slices.Index(trail, step.ID); start >= 0 {
		return c.At(step, fmt.Errorf("a cycle: %s", strings.Join(append(trail[start:], step.ID), " needs ")), "needs")
	} else if step.upstream != nil {
		return nil
	}
	upstream := map[string]bool{}
	for _, id := range step.Needs {
		if err := c.visit(c.byID[id], append(trail, step.ID)); err != nil {
			return err
		} else if upstream[id] {
			continue
		}
		upstream[id] = true
		for earlier := range c.byID[id].upstream {
			upstream[earlier] = true
		}
	}
	step.upstream = upstream
	c.Order = append(c.Order, step)
	return nil
}

func (c *checker) checkValues(step *Step) error {
	fault := func(key, format string, args ...any) error { return c.At(step, fmt.Errorf(format, args...), key) }
	for _, id := range step.Revise {
		if c.byID[id] == nil {
			return c.At(step, c.unknownStep(id), "revise")
		} else if !step.upstream[id] {
			return fault("revise", "step %s does not come before this one, so repeating it would change nothing", id)
		}
	}
	switch gate := step.Gate; {
	case step.Kind.OnHost() && step.Host == nil:
		return fault("id", "it needs a host; in a fan-out over hosts that is host: ${{ item }}")
	case step.MaxWidth > MaxWidth:
		return fault("max_width", "max_width can be at most %d", MaxWidth)
	case step.Attempts() < 1 || step.Attempts() > maxAttempts:
		return fault("retry", "retry needs attempts, from 1 to %d", maxAttempts)
	case step.Seed != "" && (step.Revise == nil || step.Seed != "latest" && step.Seed != "best"):
		return fault("seed", "seed is latest or best, and goes with revise")
	case step.Kind == KindRoute && len(step.Route) == 0:
		return fault("route", "the route has no branch")
	case gate != nil && len(gate.Checks) == 0 && gate.Score == nil:
		return fault("gate", "the gate needs checks or a score")
	case gate != nil && gate.MinScore != nil && gate.Score == nil:
		return fault("gate", "min_score needs a score probe")
	case gate != nil && gate.Advisory && (step.Revise != nil || step.Retry != nil):
		return fault("gate", "an advisory gate never fails, so revise and retry would have no effect")
	case step.Kind == KindAsk && step.Ask.Question == nil:
		return fault("ask", "ask needs a question")
	case step.Kind == KindAsk && (step.Ask.Type == TypeSecret || step.Ask.Type == TypeFile):
		return fault("ask", "a %s can only be an input", step.Ask.Type)
	case step.Kind == KindAsk:
		return c.At(step, step.Ask.check(), "ask")
	case step.Kind == KindJob && len(step.Command) == 0:
		return fault("command", "the command is empty")
	case step.Kind == KindJob && !c.stored:
		return c.At(step, step.checkLaunch())
	}
	return nil
}

// checkLaunch holds the options that no expression can change to a job's rules.
func (s *Step) checkLaunch() error {
	job := (&Work{Options: maps.Collect(s.FixedOptions)}).Job(false)
	spec := marker.Spec{
		ID: "j", Command: []string{s.Command[0].Text}, RunAs: job.RunAs, ProgressRegex: job.ProgressRegex,
		Grace: 1, StallAfter: 1, VerifyTimeout: 1, MaxAttempts: 1, Verify: make([]marker.Probe, len(s.Verify)),
		OnReboot: cmp.Or(job.OnReboot, marker.RebootFails),
	}
	for name := range s.Env {
		spec.Env = append(spec.Env, name+"=")
	}
	for name := range s.SecretEnv {
		spec.SecretNames = append(spec.SecretNames, name)
	}
	return spec.Validate()
}
