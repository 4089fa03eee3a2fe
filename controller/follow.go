package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"jobmon/internal/pause"
	"jobmon/marker"
	"jobmon/readiness"
	"jobmon/transport"
)

const (
	// longestPoll is the longest time between two statuses of a host that answers.
	longestPoll = 15 * time.Second
	// A host refuses logins for a while as it goes down, and for longer as it
	// comes up. Neither is a verdict on the credentials.
	refusalsGoingDown = 10 * time.Second
	refusalsComingUp  = 90 * time.Second
)

// Wait is Follow with nobody to tell.
func (h *Host) Wait(ctx context.Context, job string) (Status, error) {
	return h.Follow(ctx, job, func(Status) {})
}

// Follow passes each new status to report until one is Final, which it returns.
// The host pushes its news. Follow goes on through stalls and lost connections,
// and reads the job's controller-side probes meanwhile. When the context ends,
// it returns the last status, if there was one, with the context's cause.
func (h *Host) Follow(ctx context.Context, job string, report func(Status)) (Status, error) {
	return h.view(job).follow(ctx, report)
}

type follower struct {
	*view
	report func(Status)
	status Status
	// refusals is how long logins may be refused before that is final.
	refusals time.Duration
	// observations holds the latest, for the sampling of probes.
	observations chan *marker.Observation
}

func (v *view) follow(ctx context.Context, report func(Status)) (Status, error) {
	f := &follower{view: v, report: report, observations: make(chan *marker.Observation, 1)}
	// Whatever keeps a job that is known to exist from being read is UNKNOWN.
	if v.last != nil && v.last.Observation.Job.Spec.ID == v.ref {
		v.id = v.ref
	}
	sampling, stop := context.WithCancel(ctx)
	var sampler sync.WaitGroup
	sampler.Go(func() { v.host.keepSampling(sampling, f.observations) })
	defer sampler.Wait()
	defer stop()

	for after, wait, drops := "", time.Duration(0), 0; !f.status.Final; {
		o, err := v.read(ctx, after, wait)
		if ctx.Err() != nil {
			return f.status, context.Cause(ctx)
		}
		f.offer(o)
		if err == nil {
			f.tell(v.evidence(ctx, o))
			after, wait, drops, f.refusals = o.Cursor, untilChange(o), 0, refusalsGoingDown
			continue
		}
		// One cut of a working connection is mended before anyone is told.
		if drops++; after != "" && mayPass(err) {
			after = ""
			continue
		}
		after = ""
		if !pause.For(ctx, min(time.Duration(drops-1)*100*time.Millisecond, 2*time.Second)) {
			return f.status, context.Cause(ctx)
		}
		if err := f.outlast(ctx, err); err != nil {
			return f.status, err
		}
	}
	return f.status, nil
}

func (f *follower) tell(e Evidence) {
	f.status = Classify(e)
	f.report(f.status)
}

func (f *follower) offer(o *marker.Observation) {
	select {
	case <-f.observations:
	default:
	}
	f.observations <- o
}

// untilChange returns when the mere passing of time could change the status.
func untilChange(o *marker.Observation) time.Duration {
	threshold := o.State.Phase.Threshold(&o.Job.Spec)
	if !o.Supervised {
		return min(max(threshold/8, 200*time.Millisecond), longestPoll)
	}
	if left := threshold - quietTime(o); left >= 0 {
		return min(left+50*time.Millisecond, longestPoll)
	}
	return longestPoll
}

var errRefusedTooLong = errors.New("logins were refused for too long")

// outlast reports a failure, and climbs the ladder until the host is back or
// the status is Final.
func (f *follower) outlast(ctx context.Context, cause error) error {
	climbing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var refused *time.Timer
	var last Evidence
	var problem error
	note := func(cause error, ladder *readiness.Ladder) {
		if last, problem = f.unread(ctx, cause, ladder); problem != nil {
			stop(problem)
			return
		}
		switch isAuth := last.Failure.Reason == ReasonAuth && last.Restart == nil; {
		case isAuth && f.refusals == 0:
			last.Failure.Lasting = true
		case isAuth && refused == nil:
			refused = time.AfterFunc(f.refusals, func() { stop(errRefusedTooLong) })
		case !isAuth:
			if f.refusals = refusalsComingUp; refused != nil {
				refused.Stop()
				refused = nil
			}
		}
		f.tell(last)
	}
	if note(cause, nil); problem != nil || f.status.Final {
		return problem
	}
	_, _ = readiness.Await(climbing, f.host.target(""), nil, func(ladder readiness.Ladder) {
		if ladder.Err != nil && !errors.Is(ladder.Err, readiness.ErrRestarted) {
			note(ladder.Err, &ladder)
		}
	})
	if refused != nil {
		refused.Stop()
	}
	if errors.Is(context.Cause(climbing), errRefusedTooLong) {
		last.Failure.Lasting, last.At = true, time.Now()
		f.tell(last)
	}
	if problem == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return problem
}

// FollowFor is Follow with a time limit, at which it returns the status of that
// moment and no error.
func (h *Host) FollowFor(ctx context.Context, job string, limit time.Duration, report func(Status)) (Status, error) {
	// Even the shortest limit leaves time for a first answer.
	const lastLook = 2 * time.Second
	timeUp := &transport.Error{Kind: transport.Unreachable, Err: errors.New("no answer before the time limit")}
	limited, stop := context.WithTimeoutCause(ctx, limit, timeUp)
	defer stop()
	view := h.view(job)
	status, err := view.follow(limited, report)
	if !errors.Is(err, timeUp) || status.Status != "" && !h.link.Connected() {
		if errors.Is(err, timeUp) {
			err = nil
		}
		return status, err
	}
	look, stop := context.WithTimeoutCause(ctx, lastLook, timeUp)
	defer stop()
	var evidence Evidence
	if o, err := view.read(look, "", 0); err == nil {
		evidence = view.evidence(look, o)
	} else if evidence, err = view.unread(ctx, err, nil); err != nil {
		return status, err
	}
	return Classify(evidence), context.Cause(ctx)
}
