package monitor

import "time"

// nearShare is the share of a budget from which its end is near.
const nearShare = 0.8

// A Budget is how much of its time the work has used, in seconds.
type Budget struct {
	// Name is "timeout" for a job's own limit, and "deadline" for the monitor's hard one.
	Name  string  `json:"name"`
	Used  float64 `json:"used"`
	Limit float64 `json:"limit"`
	Near  bool    `json:"near"`
}

// An allowance is what a Budget can be worked out from at any later time.
type allowance struct {
	Name  string        `json:"name"`
	Limit time.Duration `json:"limit"`
	From  time.Time     `json:"from"`
	Until time.Time     `json:"until,omitzero"`
}

// allowance is nil for work with no limit.
func (r *record) allowance() *allowance {
	a := &allowance{Name: "deadline", Limit: time.Duration(r.Spec.Deadlines.Hard), From: r.start(), Until: r.EndedAt}
	if r.Timeout > 0 && !r.Began.IsZero() {
		a.Name, a.Limit, a.From = "timeout", r.Timeout, r.Began
	}
	switch job := r.Reading.Job; {
	case a.Limit == 0:
		return nil
	case job != nil && job.Status.Settled() && job.Elapsed != nil:
		a.Until = r.Began.Add(time.Duration(*job.Elapsed))
	case r.Trigger.Settled():
		a.Until = r.Since
	}
	return a
}

func (a *allowance) budget() *Budget {
	if a == nil {
		return nil
	}
	used := time.Since(a.From)
	if !a.Until.IsZero() {
		used = a.Until.Sub(a.From)
	}
	b := &Budget{Name: a.Name, Used: max(used, 0).Round(time.Second).Seconds(), Limit: a.Limit.Seconds()}
	b.Near = b.Used >= nearShare*b.Limit
	return b
}
