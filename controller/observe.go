package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"jobmon/controller/ledger"
	"jobmon/controller/link"
	"jobmon/internal/pause"
	"jobmon/marker"
	"jobmon/readiness"
	"jobmon/transport"
)

// A status has 20 seconds in all: these for the host and the probes, and the
// rest for explaining a failure and for ending the connection.
const (
	statusPatience  = 15 * time.Second
	explainPatience = 2 * time.Second
	// statusRetries covers a connection that died while it lay idle, or a
	// server that shed one.
	statusRetries = 2
	// ladderFresh is how long a ladder is shown beside a host that keeps answering.
	ladderFresh = 5 * time.Second
)

// Status says how a job stands now, within 20 seconds whatever the network
// does. The job is an id, a name, a unique id prefix, or "" for the newest.
// A host that cannot be read gives a status, not an error.
func (h *Host) Status(ctx context.Context, job string) (Status, error) {
	evidence, err := h.Evidence(ctx, job)
	if err != nil {
		return Status{}, err
	}
	return Classify(evidence), nil
}

// Evidence gathers what Status classifies.
func (h *Host) Evidence(ctx context.Context, job string) (Evidence, error) {
	bounded, stop := h.controller.within(ctx, statusPatience)
	defer stop()
	view := h.view(job)
	o, err := view.read(bounded, "", 0)
	for try := 0; try < statusRetries && wasCut(err) && pause.For(bounded, time.Duration(try)*200*time.Millisecond); try++ {
		// A try that runs out of time knows less than the one before.
		if again, againErr := view.read(bounded, "", 0); againErr == nil || bounded.Err() == nil {
			o, err = again, againErr
		}
	}
	if ctx.Err() != nil {
		return Evidence{}, context.Cause(ctx)
	}
	if err != nil {
		return view.unread(ctx, err, nil)
	}
	if due := h.due(bounded, o); due.any() {
		if sampled := h.sample(bounded, o, due); sampled != nil && sampled.Job.Spec.ID == o.Job.Spec.ID {
			o = sampled
			view.remember(o)
		}
	}
	return view.evidence(bounded, o), nil
}

// Unread is Evidence for a job whose host has just failed with that error. It
// tries no login, and given a ladder it touches nothing.
func (h *Host) Unread(ctx context.Context, job string, cause error, ladder *readiness.Ladder) (Evidence, error) {
	return h.view(job).unread(ctx, cause, ladder)
}

func wasCut(err error) bool {
	failure := failureOf(err)
	return mayPass(err) && failure != nil && failure.PortOpen
}

// A view is one caller's look at one job, over time. Once the reference has
// led to a job, the view stays with that job.
type view struct {
	host *Host
	ref  string
	// id is set once the host has named the job.
	id string
	// last is the last sighting, from the ledger at first.
	last       *ledger.Sighting
	remembered time.Time
	// ladder was climbed at climbed, on the present connection.
	ladder  readiness.Ladder
	climbed time.Time
}

func (h *Host) view(ref string) *view { return &view{host: h, ref: ref, last: h.ledger.Find(ref)} }

// request asks for the job once its cursor is no longer after, or the wait is over.
func (v *view) request(after string, wait time.Duration) *link.Call {
	request := &marker.ObserveRequest{Job: cmp.Or(v.id, v.ref), Exact: v.id != "", After: after, Wait: wait}
	if v.last != nil {
		request.Expect, request.ExpectStarted = v.last.Observation.Job.Spec.ID, v.last.Observation.State.Started.Wall
	}
	return &link.Call{Request: marker.Request{Observe: request}, Patience: wait + replyPatience}
}

func (v *view) read(ctx context.Context, after string, wait time.Duration) (*marker.Observation, error) {
	return v.take(v.host.once(ctx, v.request(after, wait)))
}

// find is read for a command that needs the job and not its status, and so
// goes on trying after a cut.
func (v *view) find(ctx context.Context) (*marker.Observation, error) {
	return v.take(v.host.call(ctx, v.request("", 0)))
}

func (v *view) take(answer *link.Answer, err error) (*marker.Observation, error) {
	if err != nil {
		return nil, err
	}
	o := answer.Observation
	if v.id == "" && (v.ref == "" || v.ref == o.Job.Spec.Name) {
		// Each age is by one clock.
		if meant := v.host.ledger.Unstarted(v.ref); meant != nil && meant.ID != o.Job.Spec.ID && o.Now.Since(o.State.Started) > time.Since(meant.At) {
			return nil, marker.Refusef("the last launch, job %s, never started on this host", meant.ID).WithCode(marker.CodeNoSuchJob).
				WithHint("repeat it with --id %s; the job before it is %s", meant.ID, o.Job.Spec.ID)
		}
		v.host.ledger.SetNewest(v.ref, o.Job.Spec.ID)
	}
	v.id = o.Job.Spec.ID
	v.remember(o)
	return o, nil
}

// remember keeps the ledger up to date, without writing for each new token.
func (v *view) remember(o *marker.Observation) {
	if o.Damage != "" {
		return
	}
	before := v.last
	v.last = &ledger.Sighting{At: time.Now(), Observation: o}
	if before == nil || time.Since(v.remembered) > time.Second || before.Observation.Supervised != o.Supervised ||
		!o.Live() || expectsRestart(o) {
		v.remembered = time.Now()
		v.host.ledger.Saw(o)
	}
	v.host.endOutage(o.Now.Boot)
}

// evidence completes an observation.
func (v *view) evidence(ctx context.Context, o *marker.Observation) Evidence {
	h := v.host
	// A verdict does not wait for a hypervisor.
	if v.climbed.IsZero() || o.Live() && time.Since(v.climbed) > ladderFresh {
		if v.ladder, v.climbed = h.ladderOf(ctx, o), time.Now(); v.ladder.Ready {
			h.ledger.Climbed(o.Now.Boot, v.ladder.Steps)
		}
	}
	return Evidence{Host: h.Name(), Observation: o, Ladder: v.ladder, Withheld: h.due(ctx, o).withheld, At: time.Now()}
}

// unread turns a failure to read the job into evidence. It returns an error
// where the fault is the question's: no such job, or bad settings. The ladder
// may be nil.
func (v *view) unread(ctx context.Context, err error, ladder *readiness.Ladder) (Evidence, error) {
	h := v.host
	v.climbed = time.Time{}
	e := Evidence{Host: h.Name(), Failure: Failure{Detail: err.Error(), Hint: Hint(err)}}
	if v.last != nil {
		e.Last, e.LastAge = v.last.Observation, max(0, time.Since(v.last.At))
	}
	switch failure := failureOf(err); {
	case marker.HasCode(err, marker.CodeMissing) && e.Last != nil:
		e.Failure.Reason, e.Failure.Lasting = ReasonMissing, true
		e.Failure.Hint = fmt.Sprintf(`the host may have been reverted or rebuilt, or its name may have led to another machine; "jobmon rm %s %s" forgets this job and no other`,
			h.Name(), e.Last.Job.Spec.ID)
		e.Ladder = h.ladderOf(ctx, nil)
	case failure == nil && (v.id == "" || marker.HasCode(err, marker.CodeNoSuchJob)), failure != nil && failure.Kind == transport.Config:
		return e, err
	case failure == nil:
		e.Failure.Reason, e.Failure.Lasting = ReasonUnreadable, !mayPass(err)
	default:
		e.Failure.Reason, e.Failure.Lasting = Text(failure.Kind), failure.Lasting()
		if ladder == nil {
			explaining, stop := context.WithTimeout(ctx, explainPatience)
			defer stop()
			ladder = new(readiness.Explain(explaining, h.target(""), err))
		}
		e.Ladder = *ladder
		e.Restart = h.restart(e)
	}
	e.At = time.Now()
	return e, nil
}
