package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
)

// A StateError refuses what cannot be done in a monitor's present state.
type StateError struct {
	Monitor, Verb string
	State         State
}

func (e *StateError) Error() string {
	return fmt.Sprintf("cannot %s monitor %s: its state is %s", e.Verb, e.Monitor, e.State)
}

// Add checks a spec, reads its source once, and registers it. The name is for
// errors, and relative paths start at dir. After an error nothing is stored.
func (s *Service) Add(ctx context.Context, name string, spec []byte, dir string) (Monitor, error) {
	file, err := s.parse(name, spec, dir)
	if err != nil {
		return Monitor{}, err
	}
	r := newRecord(file.Spec)
	reading, err := s.look(ctx, r)
	switch {
	case ctx.Err() != nil:
		return Monitor{}, context.Cause(ctx)
	case reading.Gone || errors.As(err, new(*store.NotFoundError)) || err != nil && r.Spec.Source.Type == TypeJob:
		return Monitor{}, file.fault("reference", "%s", reading.Detail)
	case r.Spec.Source.Type == TypeProcess && reading.Pin == "":
		// Later, another process could have the PID.
		return Monitor{}, file.fault("reference", "the process cannot be identified: %s", reading.Detail)
	}
	r.take(reading, time.Now())
	rerun := slices.IndexFunc(r.Spec.Actions.OnFailure, func(a Action) bool { return a.Type == ActionRerun })
	if rerun >= 0 && r.Spec.Source.Type == TypeJob {
		if err := s.refusesRerun(ctx, r); err != nil {
			return Monitor{}, file.At(err, "actions", "on_failure", rerun)
		}
	}
	var added Monitor
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if err = r.insert(tx, ""); err == nil {
			_, err = tx.Append(subjectOf(r.id), eventStatus, r.Reading.summary(), r.Reading.change())
		}
		if err == nil {
			added, err = r.show(tx, false)
		}
		return err
	})
	return added, err
}

// Register adds a monitor for a spec that the caller vouches for, unless one
// has the key, and returns its id. A zero deadline means none.
func Register(tx *store.Tx, key string, spec Spec) (id string, err error) {
	r, err := loadBy(tx, "key", key)
	if err != nil {
		return "", err
	} else if r != nil {
		return r.id, nil
	}
	r = newRecord(spec)
	return r.id, r.insert(tx, key)
}

// Wake has the monitor with that key checked at once, if it is still watching.
func Wake(tx *store.Tx, key string) error {
	// The time always changes, so that a check under way does not overwrite it.
	_, err := tx.Exec(`UPDATE monitors SET due_at = min(due_at, ?) - 1 WHERE key = ? AND due_at IS NOT NULL`, store.Time(&tx.Now), key)
	return err
}

// change lets a person alter a monitor. The edit returns when a daemon is next needed.
func (s *Service) change(ctx context.Context, id string, edit func(*turn) (time.Time, error)) (changed Monitor, err error) {
	if err := s.takeIn(ctx); err != nil {
		return changed, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		t := &turn{tx: tx}
		if t.record, err = find(tx, id); err != nil {
			return err
		}
		due, err := edit(t)
		if err != nil {
			return err
		}
		// A check under way no longer counts.
		if err := errors.Join(t.save(due), tx.Revoke(subjectOf(t.id))); err != nil {
			return err
		}
		changed, err = t.show(tx, false)
		return err
	})
	return changed, err
}

// verbs lists those of cancel and retry that would change something now.
func (r *record) verbs() []string {
	verbs := []string{}
	if r.state() != r.Ended || r.attention() != "" {
		verbs = append(verbs, "cancel")
	}
	if r.Act == nil && (r.Ended == Exhausted || r.Ended == GaveUp) || r.state() == Watching && r.Reading.Status == controller.Unknown {
		verbs = append(verbs, "retry")
	}
	return verbs
}

// stop drops all that the monitor meant to do.
func (t *turn) stop(state State) {
	t.withdraw()
	t.Act, t.episode = nil, episode{Trigger: t.Trigger}
	t.end(state)
	t.keep(t.tx.Revoke(subjectOf(t.id)))
}

// Cancel stops the watching, and never touches the work. A monitor that has
// ended stops asking for attention.
func (s *Service) Cancel(ctx context.Context, id, by string) (Monitor, error) {
	return s.change(ctx, id, func(t *turn) (time.Time, error) {
		if !t.Dismissed {
			t.note(eventCanceled, "canceled by "+by, nil)
		}
		if t.Dismissed = true; t.state() != Finished && t.Ended != Canceled && t.Ended != JobRemoved {
			t.stop(Canceled)
		}
		return time.Time{}, nil
	})
}

// Retry revives a monitor that is exhausted or gave up, with fresh remedies and
// deadlines. One that cannot read its source tries again at once, even with a
// password that was rejected.
func (s *Service) Retry(ctx context.Context, id, by string) (Monitor, error) {
	return s.change(ctx, id, func(t *turn) (time.Time, error) {
		if !slices.Contains(t.verbs(), "retry") {
			return time.Time{}, &StateError{Monitor: t.id, Verb: "retry", State: t.state()}
		}
		if t.Ended != "" {
			t.Ended, t.EndedAt, t.Remedies, t.Earlier, t.Consulted, t.Clock = "", time.Time{}, nil, 0, false, t.tx.Now
			t.Said = slices.DeleteFunc(t.Said, func(event string) bool { return event == EventGaveUp })
		}
		t.Insisted = t.tx.Now
		t.note(eventRetried, "retried by "+by, nil)
		return urgently, nil
	})
}

// Approve lets a request's action run, once. A second answer gives a *store.ClosedError.
func (s *Service) Approve(ctx context.Context, id, request, by string) (Monitor, error) {
	return s.answer(ctx, id, request, by, answerApprove, eventApproved)
}

// Reject declines a request. After a remedy of the spec's, no other is proposed for that failure or stall.
func (s *Service) Reject(ctx context.Context, id, request, by string) (Monitor, error) {
	return s.answer(ctx, id, request, by, answerReject, eventRejected)
}

func (s *Service) answer(ctx context.Context, id, requestID, by, answer, event string) (Monitor, error) {
	return s.change(ctx, id, func(t *turn) (time.Time, error) {
		request, err := t.tx.Answer(subjectOf(t.id), requestID, cmp.Or(by, "somebody"), answer)
		t.note(event, fmt.Sprintf("%s by %s: %s", event, request.AnsweredBy, request.Prompt), map[string]string{"request": request.ID})
		return urgently, err
	})
}
