package controller

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"jobmon/agent/probe"
	"jobmon/agent/proc"
	"jobmon/controller/link"
	"jobmon/marker"
	"jobmon/readiness"
)

// parseProbes refuses a probe that is malformed or can never pass on this host.
func (h *Host) parseProbes(texts []string) (probes []readiness.Probe, err error) {
	for _, text := range texts {
		parsed, err := readiness.Parse(text)
		if err == nil {
			err = parsed.Check(h.loginName, h.machine != nil)
		}
		if err != nil {
			return nil, err
		}
		probes = append(probes, parsed)
	}
	return probes, nil
}

func specProbe(p readiness.Probe) marker.Probe {
	return marker.Probe{Text: p.Text, Kind: p.Kind, Arg: p.Arg, OnHost: p.OnHost()}
}

// Probe runs a probe once, on the user's word. A local command runs in dir, or
// for "" in the working directory.
func (h *Host) Probe(ctx context.Context, text, dir string) (readiness.Result, error) {
	probes, err := h.parseProbes([]string{text})
	if err != nil {
		return readiness.Result{}, err
	}
	return probes[0].Run(ctx, h.target(dir)), nil
}

// target is the host as probes see it. Local commands run in dir.
func (h *Host) target(dir string) readiness.Target {
	return readiness.Target{
		Endpoint:  h.endpoint,
		LoginName: h.loginName,
		Machine:   h.machine,
		Boot:      h.boot,
		Login: func(ctx context.Context) error {
			_, err := h.boot(ctx)
			return err
		},
		Command: func(ctx context.Context, p readiness.Probe) readiness.Result {
			reading := h.runCommand(ctx, specProbe(p), dir)
			return readiness.Result{Outcome: readiness.Outcome(reading.Outcome), Summary: reading.Summary, Token: reading.Token, Liveness: reading.Liveness}
		},
	}
}

func (h *Host) runCommand(ctx context.Context, p marker.Probe, dir string) marker.Reading {
	if !p.OnHost {
		if dir == "" {
			dir, _ = os.Getwd()
		}
		env := proc.Env(os.Environ()).Without(PasswordVariable, SudoPasswordVariable).With("JOBMON_HOST=" + h.Name())
		return probe.Run(ctx, p, probe.Place{Dir: dir, Env: env})
	}
	answer, err := h.once(ctx, &link.Call{Request: marker.Request{Probe: &marker.ProbeRequest{Probe: p}}, Patience: probe.Timeout + replyPatience})
	if err != nil {
		return marker.Reading{Outcome: marker.Unreadable, Summary: err.Error()}
	}
	return *answer.Reading
}

// dueProbes are the controller-side probes that a job needs read now.
type dueProbes struct {
	progress *readiness.Probe
	verify   map[int]readiness.Probe
	// withheld are those that only the host vouches for.
	withheld []string
	dir      string
}

func (d dueProbes) any() bool { return d.progress != nil || len(d.verify) > 0 }

// due takes the spec as the host's word, which is not enough to make this
// machine run a command or reach another address.
func (h *Host) due(ctx context.Context, o *marker.Observation) (due dueProbes) {
	spec := &o.Job.Spec
	if !o.Live() || o.Rebooted() || spec.Progress == nil && len(spec.Verify) == 0 {
		return due
	}
	launch := h.ledger.Launch(spec.ID)
	due.dir, due.verify = launch.Dir, map[int]readiness.Probe{}
	allow := func(p marker.Probe) (readiness.Probe, bool) {
		parsed, err := readiness.Parse(p.Text)
		if err == nil && (slices.Contains(launch.Probes, p.Text) || slices.Contains(h.controller.options.AllowProbes, p.Text)) {
			return parsed, true
		}
		name, _, addressErr := h.endpoint.Address(ctx)
		if cmp.Or(err, addressErr) == nil && parsed.StaysOn(name) && parsed.Check(h.loginName, h.machine != nil) == nil {
			return parsed, true
		}
		due.withheld = append(due.withheld, p.Text)
		return parsed, false
	}
	if p := spec.Progress; p != nil && !p.OnHost && o.Supervised && o.Result == nil {
		if parsed, ok := allow(*p); ok {
			due.progress = &parsed
		}
	}
	for i, check := range o.State.Checks[:min(len(o.State.Checks), len(spec.Verify))] {
		if p := spec.Verify[i]; !p.OnHost && !check.Closed {
			if parsed, ok := allow(p); ok {
				due.verify[i] = parsed
			}
		}
	}
	return due
}

// sample reads the due probes and stores the readings on the host, where every
// controller finds them. It returns the observation after that, or nil.
func (h *Host) sample(ctx context.Context, o *marker.Observation, due dueProbes) *marker.Observation {
	request := &marker.ControlRequest{Job: o.Job.Spec.ID, Boot: o.Now.Boot, Checks: map[int]marker.Reading{}}
	read := func(p readiness.Probe) marker.Reading {
		result := p.Run(ctx, h.target(due.dir))
		return marker.Reading{
			Outcome: marker.Outcome(result.Outcome), Liveness: result.Liveness,
			Summary: marker.OneLine(result.Summary, 200), Token: marker.ShortToken(result.Token),
		}
	}
	var reading sync.WaitGroup
	var mu sync.Mutex
	if due.progress != nil {
		reading.Go(func() { request.Sample = new(read(*due.progress)) })
	}
	for i, p := range due.verify {
		reading.Go(func() {
			got := read(p)
			mu.Lock()
			defer mu.Unlock()
			request.Checks[i] = got
		})
	}
	reading.Wait()
	if ctx.Err() != nil {
		return nil // a probe that we cut short has said nothing
	}
	answer, err := h.once(ctx, &link.Call{Request: marker.Request{Control: request}, Patience: replyPatience})
	if err != nil {
		return nil
	}
	return answer.Observation
}

// keepSampling samples the latest observation's probes at their own pace, until
// the context ends. The host pushes what follows from the readings.
func (h *Host) keepSampling(ctx context.Context, observations <-chan *marker.Observation) {
	var o *marker.Observation
	var last time.Time
	var next <-chan time.Time
	for tries := 0; ; {
		select {
		case <-ctx.Done():
			return
		case o = <-observations:
		case <-next:
		}
		next = nil
		if o == nil {
			continue
		}
		due := h.due(ctx, o)
		if !due.any() {
			continue
		}
		every := marker.SampleEvery(o.State.Phase.Threshold(&o.Job.Spec))
		if len(due.verify) > 0 {
			every = marker.VerifyPause(tries, o.Job.Spec.VerifyTimeout)
		}
		if time.Since(last) >= every {
			o, last = cmp.Or(h.sample(ctx, o, due), o), time.Now()
			tries += min(1, len(due.verify))
		}
		next = time.After(every - time.Since(last))
	}
}
