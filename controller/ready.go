package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"jobmon/controller/ledger"
	"jobmon/marker"
	"jobmon/readiness"
	"jobmon/transport"
)

// reprovePatience bounds the proving of a job's --ready probes in a new boot.
const reprovePatience = 3 * time.Second

// ReadyOptions say what to wait for beyond a login and the host's own probes.
type ReadyOptions struct {
	Probes []string
	// Dir is where local commands run; "" is the working directory.
	Dir string
	// Report is told of each climb. It may be nil.
	Report func(Readiness)
}

// Readiness is how far a host is ready, in one boot.
type Readiness struct {
	Host  string `json:"host"`
	Ready bool   `json:"ready"`
	// Step is the last step that passed.
	Step   Text `json:"step"`
	Target Text `json:"target"`
	// Detail says what stands in the way.
	Detail Text             `json:"detail"`
	Boot   string           `json:"boot,omitempty"`
	Steps  []readiness.Step `json:"steps"`
}

func (h *Host) readinessOf(ladder readiness.Ladder) Readiness {
	r := Readiness{
		Host: h.Name(), Ready: ladder.Ready, Step: clean(ladder.Highest()), Target: clean(Target(ladder)),
		Boot: string(clean(ladder.Boot)), Steps: cleanSteps(ladder.Steps),
	}
	if ladder.Err != nil {
		r.Detail = clean(ladder.Err.Error())
	} else if count := len(r.Steps); count > 0 && !ladder.Ready {
		last := r.Steps[count-1]
		r.Detail = Text(last.Name + " " + describeReading(marker.Reading{Outcome: marker.Outcome(last.Outcome), Summary: last.Summary}))
	}
	return r
}

// NotAfter returns the error for a host that got no further than this in time.
func (r Readiness) NotAfter(limit time.Duration) error {
	return &transport.Error{Kind: transport.Unreachable, Err: fmt.Errorf("not ready after %s; last step passed: %s; %s",
		seconds(limit), cmp.Or(r.Step, "none"), cmp.Or(r.Detail, "no answer"))}
}

// Ready waits until the VM runs, a login works and the probes pass, all in one
// boot. When the context ends first, it returns how far the host got, with the
// context's cause.
func (h *Host) Ready(ctx context.Context, options ReadyOptions) (Readiness, error) {
	probes, err := h.parseProbes(options.Probes)
	if err != nil {
		return Readiness{}, err
	}
	return h.await(ctx, h.target(options.Dir), probes, options.Report)
}

func (h *Host) await(ctx context.Context, target readiness.Target, probes []readiness.Probe, report func(Readiness)) (Readiness, error) {
	ladder, err := readiness.Await(ctx, target, slices.Concat(h.ready, probes), func(ladder readiness.Ladder) {
		if report != nil {
			report(h.readinessOf(ladder))
		}
	})
	return h.readinessOf(ladder), err
}

// ladderOf climbs the ladder of a host that has just answered, which proves the
// login. The steps that a live job's launch waited for are proved once in each boot.
func (h *Host) ladderOf(ctx context.Context, o *marker.Observation) readiness.Ladder {
	launch := &ledger.Launch{}
	if o != nil && o.Live() {
		launch = h.ledger.Launch(o.Job.Spec.ID)
	}
	target := h.target(launch.Dir)
	target.Login, target.Boot = func(context.Context) error { return nil }, nil
	ctx, stop := context.WithTimeout(ctx, reprovePatience)
	defer stop()
	if len(launch.Ready) > 0 && launch.ReadyBoot != o.Now.Boot {
		probes, _ := h.parseProbes(launch.Ready)
		ladder := readiness.Climb(ctx, target, probes)
		if ladder.Ready {
			launch.ReadyBoot = o.Now.Boot
			h.ledger.SetLaunch(o.Job.Spec.ID, launch)
		}
		return ladder
	}
	ladder := readiness.Climb(ctx, target, nil)
	for _, name := range launch.Ready {
		if ladder.Ready {
			ladder.Steps = append(ladder.Steps, readiness.Step{Name: name, Outcome: readiness.Pass, Summary: "passed earlier in this boot"})
		}
	}
	return ladder
}
