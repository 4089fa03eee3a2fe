package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"jobmon/controller/store"
)

// watchEvery is the least time between two statuses of a session.
const watchEvery = 100 * time.Millisecond

// A Session lets this process drive a run, with its own environment and
// terminal. It is for one run, and one goroutine.
type Session struct {
	service *Service
	holder  *store.Holder
	lease   *store.Lease
	// created is true if the run began in this session, which then tells of it from its start.
	created bool
}

// Join opens a session. Close it to hand the run on.
func (v *Service) Join(ctx context.Context) (*Session, error) {
	holder, err := v.store.Join(ctx, Kind, 0)
	return &Session{service: v, holder: holder}, err
}

// Close gives up the lease. No job is touched.
func (in *Session) Close() {
	if in.holder != nil {
		in.holder.Leave()
	}
}

// Start is Service.Start, except that no daemon can take the run before Attach does.
func (in *Session) Start(ctx context.Context, prepared *Prepared) (*Status, error) {
	return in.service.create(ctx, in, prepared.started)
}

// Fork is to Service.Fork as Start is to Service.Start.
func (in *Session) Fork(ctx context.Context, run string, f Fork) (*Status, error) {
	return in.service.fork(ctx, in, run, f)
}

// Rerun is Service.Rerun, and takes the run's lease with it if that is free.
func (in *Session) Rerun(ctx context.Context, run string, r Rerun) (*Status, error) {
	return in.service.change(ctx, run, func(tx *store.Tx, s *state) (err error) {
		if _, err = s.rerun(r); err != nil {
			return err
		}
		if in.lease, err = tx.Acquire(in.holder, subject(s.id)); errors.Is(err, store.ErrHeld) {
			return nil
		}
		return err
	})
}

// settled reports whether a run has its outcome, and every job that can be
// stopped now has been.
func (s *state) settled() bool {
	for lane := range s.running {
		if lane.holdsUp() {
			return false
		}
	}
	return s.Condition.Ended()
}

// blind reports whether a lane is UNKNOWN, which it may not be to a process with
// other credentials.
func (s *state) blind() bool {
	for lane := range s.running {
		if lane.unknown() {
			return true
		}
	}
	return false
}

// Attach stays with a run until its outcome, and drives it whenever no other
// process does. Once, it takes the run from a driver to which a lane is UNKNOWN.
// Each change is passed to report, which may be nil, with the events since the last.
func (in *Session) Attach(ctx context.Context, run string, report func(*Status, []store.Event)) (*Status, error) {
	v := in.service
	var s *state
	var seq int64
	if err := v.view(ctx, run, func(tx *store.Tx, loaded *state) (err error) {
		if s = loaded; !in.created {
			seq, err = tx.LastSeq()
		}
		return err
	}); err != nil {
		return nil, err
	}
	// The jobs that were out of reach get another try before the session ends.
	retrying := s.Condition.Ended() && s.Busy
	id := s.id

	ctx, stop := context.WithCancelCause(ctx)
	var driving sync.WaitGroup
	defer driving.Wait()
	defer stop(nil)
	blind, finished := make(chan struct{}, 1), make(chan struct{}, 1)
	driving.Go(func() {
		if err := in.keepDriving(ctx, id, blind, finished); err != nil {
			stop(err)
		}
	})
	patience := time.After(firstLook)
	for {
		changed := v.store.Changed()
		var status *Status
		var events []store.Event
		if err := v.store.Read(ctx, func(tx *store.Tx) (err error) {
			if err = s.refresh(tx); err == nil {
				status, err = s.status(tx)
			}
			if err == nil && report != nil {
				events, err = tx.Events(subject(id), seq, 0)
			}
			return err
		}); err != nil {
			return nil, causeOr(ctx, err)
		}
		if seq = status.Seq; report != nil {
			report(status, events)
		}
		if s.settled() && (!retrying || !s.Busy) {
			return status, nil
		} else if s.blind() {
			ring(blind)
		}
		select {
		case <-changed:
		case <-patience:
			retrying = false
		case <-ctx.Done():
		}
		select {
		case <-time.After(watchEvery):
		case <-finished:
		case <-ctx.Done():
			return status, context.Cause(ctx)
		}
	}
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// keepDriving drives a run whenever its lease can be had, and rings
// finished when nothing is left to do.
func (in *Session) keepDriving(ctx context.Context, id string, blind <-chan struct{}, finished chan<- struct{}) (err error) {
	v := in.service
	goOn := func(s *state) bool {
		if s.settled() {
			ring(finished)
		}
		return true
	}
	for seize := false; ctx.Err() == nil; {
		changed := v.store.Changed()
		if in.lease == nil && seize {
			seize, err = false, v.store.Write(ctx, func(tx *store.Tx) (err error) {
				if err = tx.Revoke(subject(id)); err == nil {
					in.lease, err = tx.Acquire(in.holder, subject(id))
				}
				return err
			})
		} else if in.lease == nil {
			in.lease, err = in.holder.Acquire(ctx, subject(id))
		}
		if err == nil {
			err = v.drive(ctx, in.lease, nil, goOn)
		}
		switch in.lease = nil; {
		case errors.Is(err, store.ErrLeaseLost):
			// This process stood still for too long, or another took the run.
			in.holder.Leave()
			if in.holder, err = v.store.Join(context.WithoutCancel(ctx), Kind, 0); err != nil {
				return err
			}
		case errors.Is(err, store.ErrHeld):
			select {
			case <-changed:
			case <-blind:
				seize, blind = true, nil
			case <-ctx.Done():
			}
		default:
			return err
		}
	}
	return nil
}
