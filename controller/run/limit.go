package run

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"jobmon/controller/run/plan"
	"jobmon/internal/yamlfile"
)

// runClock starts or stops the wall clock. It stands still while the run only
// waits for a person, since a question never expires.
func (s *state) runClock(working bool) {
	if working && s.Since.IsZero() {
		s.Since, s.ProgressAt = s.now, s.now
	} else if !working && !s.Since.IsZero() {
		s.Spent, s.Since = s.spent(), time.Time{}
	}
}

// A clock has Spent on it, and runs from Since unless that is zero.
type clock struct {
	Spent time.Duration `json:"spent,omitempty"`
	Since time.Time     `json:"since,omitzero"`
}

func (c clock) at(now time.Time) time.Duration {
	if c.Since.IsZero() {
		return c.Spent
	}
	return c.Spent + max(0, now.Sub(c.Since))
}

func (s *state) spent() time.Duration { return s.at(s.now) }

func (s *state) overdue() bool { return s.limits.WallClock > 0 && s.spent() >= s.limits.WallClock }

func (s *state) quiet() time.Duration {
	if s.Since.IsZero() {
		return 0
	}
	return max(0, s.now.Sub(s.ProgressAt))
}

// nextDeadline returns when a limit of time would next be reached, or zero.
func (s *state) nextDeadline() (next time.Time) {
	if s.Since.IsZero() {
		return next
	}
	if limit := s.limits.WallClock; limit > 0 {
		next = s.Since.Add(limit - s.Spent)
	}
	if limit := s.limits.NoProgress; limit > 0 {
		next = earliest(next, s.ProgressAt.Add(limit))
	}
	return next
}

// applyDeadlines ends a run that has passed a limit of time. Only a driver that
// has looked at the hosts can say so.
func (s *state) applyDeadlines() {
	switch limit := s.limits.NoProgress; {
	case s.Since.IsZero():
		return
	case s.overdue():
		s.end(Exhausted, s.overdueReason())
	case limit > 0 && s.quiet() >= limit:
		s.end(Stalled, "nothing has made progress for "+yamlfile.Duration(limit).String())
	default:
		return
	}
	s.conclude()
}

func (s *state) overdueReason() string {
	return "the run has used its wall clock of " + yamlfile.Duration(s.limits.WallClock).String()
}

// exceeded returns the counters that are past their budgets.
func (s *state) exceeded() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.limits.Budgets)), func(name string) bool { return s.Counts[name] <= s.limits.Budgets[name] })
}

func (s *state) budgetReason(name string) string {
	return fmt.Sprintf("%s is at %s, past its budget of %s", name, plan.Text(s.Counts[name]), plan.Text(s.limits.Budgets[name]))
}

func (s *state) applyBudgets() {
	for _, name := range s.exceeded() {
		if !slices.Contains(s.Warned, name) {
			s.Warned = append(s.Warned, name)
			s.tell("budget-exceeded", "%s", s.budgetReason(name))
		}
		switch s.limits.OnBudget {
		case plan.BudgetStops:
			s.end(Exhausted, s.budgetReason(name))
			return
		case plan.BudgetPauses:
			s.Hold = s.budgetReason(name)
		}
	}
}

// changeLimits puts a person's limits in force, and refuses to go on if the run
// would stop again at once.
func (s *state) changeLimits(given map[string]string) error {
	settings, err := s.plan.Override(s.Limits, given)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		was := "unset"
		if i := slices.IndexFunc(s.Limits, func(old plan.Setting) bool { return old.Name == name }); i >= 0 {
			was = fmt.Sprintf("%s (%s)", s.Limits[i].Value, s.Limits[i].Source)
		}
		s.tell("limit-changed", "%s is now %s; it was %s", name, given[name], was)
	}
	if _, changed := given["no_progress"]; changed {
		s.ProgressAt = s.now // nobody may have looked for progress so far
	}
	s.setLimits(settings)
	over := s.exceeded()
	s.Warned = slices.DeleteFunc(s.Warned, func(name string) bool { return !slices.Contains(over, name) })
	if len(over) > 0 && s.limits.OnBudget != plan.BudgetWarns {
		return &RefusedError{s.budgetReason(over[0]), "raise it with --limit budgets." + over[0] + "=N"}
	} else if s.overdue() {
		return &RefusedError{s.overdueReason(), "raise it with --limit wall_clock=DURATION"}
	}
	return nil
}
