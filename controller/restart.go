package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"jobmon/controller/ledger"
	"jobmon/controller/link"
	"jobmon/marker"
	"jobmon/readiness"
	"jobmon/transport"
)

// askedLapses is when a restart that was asked for and never began is forgotten.
const askedLapses = 10 * time.Minute

// expectsRestart reports whether the job has asked for a restart, or is built
// to go through the one that has begun.
func expectsRestart(o *marker.Observation) bool {
	return o.Live() && (!o.State.Restart.IsZero() || o.ShuttingDown && o.Job.Spec.OnReboot != marker.RebootFails)
}

// restart tells whether a failure to read the host falls within a restart, and
// keeps track of how readiness advances in it.
func (h *Host) restart(e Evidence) *Restart {
	if e.Last == nil {
		return nil
	}
	outage := h.ledger.Outage()
	machine := e.Ladder.Machine
	shown := machine != nil && (machine.Restarting || machine.Running && machine.Uptime > 0 && machine.Uptime < e.LastAge)
	if outage == nil && !shown && !expectsRestart(e.Last) {
		return nil
	}
	passed := 0
	for _, step := range e.Ladder.Steps {
		if step.Outcome == readiness.Pass {
			passed++
		}
	}
	switch {
	case outage == nil:
		began := e.LastAge
		if shown {
			began = machine.Uptime
		}
		outage = &ledger.Outage{Boot: e.Last.Now.Boot, Steps: passed, Advanced: time.Now().Add(-began)}
		h.ledger.SetOutage(outage)
	case passed > outage.Steps:
		outage.Steps, outage.Advanced = passed, time.Now()
		h.ledger.SetOutage(outage)
	}
	return &Restart{Quiet: time.Since(outage.Advanced)}
}

// endOutage notes that the host has answered. Only a new boot ends a restart
// that was asked for: a host answers for a while before it goes down.
func (h *Host) endOutage(boot string) {
	outage := h.ledger.Outage()
	if outage != nil && (!outage.Asked || outage.Boot != boot || time.Since(outage.Advanced) > askedLapses) {
		h.ledger.EndOutage()
	}
}

var errGoingDown = &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: errors.New("the host is going down")}

// boot makes a round trip to the agent, and returns the host's boot id. A host
// that is going down is not ready, though it answers.
func (h *Host) boot(ctx context.Context) (string, error) {
	answer, err := h.once(ctx, &link.Call{Patience: replyPatience})
	switch {
	case err != nil && failureOf(err) == nil && ctx.Err() == nil:
		return "", &transport.Error{Kind: transport.Config, PortOpen: true, Err: err, Advice: Hint(err)}
	case err != nil:
		return "", err
	case answer.ShuttingDown:
		return "", errGoingDown
	}
	return answer.Now.Boot, nil
}

// Reboot restarts the host, and returns when a new boot is ready as Ready
// defines it. Only a changed boot id counts as a new boot.
func (h *Host) Reboot(ctx context.Context, options ReadyOptions) (Readiness, error) {
	if _, err := h.parseProbes(options.Probes); err != nil {
		return Readiness{}, err
	}
	answer, err := h.call(ctx, &link.Call{Patience: replyPatience})
	if err != nil {
		return Readiness{}, err
	}
	return h.RebootFrom(ctx, answer.Now.Boot, options)
}

// RebootFrom is Reboot for a host in a known boot. If that boot is over, it
// restarts nothing, so it is safe to repeat.
func (h *Host) RebootFrom(ctx context.Context, old string, options ReadyOptions) (Readiness, error) {
	probes, err := h.parseProbes(options.Probes)
	if err != nil {
		return Readiness{}, err
	}
	if h.loginName == readiness.LocalLogin {
		return Readiness{}, errors.New("jobmon cannot see its own machine through a restart")
	}
	h.ledger.SetOutage(&ledger.Outage{Boot: old, Asked: true, Advanced: time.Now()})
	request := &marker.RebootRequest{Boot: old}
	// Await may try several logins at once.
	var asking sync.Mutex
	accepted := false
	ask := func(ctx context.Context) error {
		return h.withSudo(&request.Credentials, func() error {
			_, err := h.once(ctx, &link.Call{Request: marker.Request{Reboot: request}, Patience: workPatience})
			accepted = err == nil
			return err
		})
	}
	target := h.target(options.Dir)
	target.Login = func(ctx context.Context) error {
		boot, err := h.boot(ctx)
		if err != nil || boot != old {
			return err
		}
		asking.Lock()
		defer asking.Unlock()
		// A reply lost on the way leaves open whether the request arrived.
		if !accepted {
			if err := ask(ctx); err != nil && failureOf(err) == nil && ctx.Err() == nil {
				h.ledger.EndOutage()
				return &transport.Error{Kind: transport.Config, PortOpen: true, Err: fmt.Errorf("cannot restart the host: %w", err), Advice: Hint(err)}
			}
		}
		return &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: errors.New("the host has not gone down yet")}
	}
	ready, err := h.await(ctx, target, probes, options.Report)
	if err == nil {
		h.endOutage(ready.Boot)
	}
	return ready, err
}
