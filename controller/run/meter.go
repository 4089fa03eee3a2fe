package run

import (
	"maps"
	"slices"
	"time"
)

// A Meter is how much of something a run has used. Times are in seconds.
type Meter struct {
	// Name is that of the limit; for a counter it is budgets.NAME.
	Name string  `json:"name"`
	Used float64 `json:"used"`
	// Limit is nil if there is none.
	Limit *float64 `json:"limit"`
	// Near is true from four fifths of the limit.
	Near bool `json:"near"`
	// Cost is derived from a counter's price, and caps nothing.
	Cost *float64 `json:"cost,omitempty"`
}

func meter(name string, used, limit float64, limited bool) Meter {
	m := Meter{Name: name, Used: used}
	if limited {
		m.Limit, m.Near = &limit, used > 0 && used >= 0.8*limit
	}
	return m
}

func (s *state) meters() []Meter {
	revisions, l := 0, s.limits
	for _, step := range s.plan.Order {
		revisions = max(revisions, s.revisionsBy(step.ID))
	}
	return append([]Meter{
		meter("generations", float64(len(s.Generations)), float64(l.Generations), true),
		meter("gate_revisions", float64(revisions), float64(l.GateRevisions), true),
		s.meter(s.now, l.WallClock),
		meter("no_progress", s.quiet().Truncate(time.Second).Seconds(), l.NoProgress.Seconds(), l.NoProgress > 0),
	}, s.counterMeters()...)
}

func (s *state) counterMeters() (meters []Meter) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.Counts)), maps.Keys(s.limits.Budgets))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		budget, limited := s.limits.Budgets[name]
		m := meter("budgets."+name, s.Counts[name], budget, limited)
		if price, priced := s.limits.Prices[name]; priced {
			m.Cost = new(price * m.Used)
		}
		meters = append(meters, m)
	}
	return meters
}

func (c clock) meter(now time.Time, limit time.Duration) Meter {
	return meter("wall_clock", c.at(now).Truncate(time.Second).Seconds(), limit.Seconds(), limit > 0)
}
