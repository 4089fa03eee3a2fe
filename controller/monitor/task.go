package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobmon/internal/secret"
)

const (
	maxCollected = 64 << 10
	// logsPatience bounds the collecting of logs.
	logsPatience = time.Minute
	// confirmPatience leaves an approval time to take effect within 2 s.
	confirmPatience = 1500 * time.Millisecond
)

// A task is a monitor's next dealing with the outside. It runs under the
// monitor's lease and in no transaction, and leaves the record as it is.
type task func(ctx context.Context) outcome

// An outcome records what a task found.
type outcome func(*turn)

// begin chooses the task. What must not happen twice, it first marks as begun.
func (s *Service) begin(t *turn) (task, error) {
	r := t.record
	request, answered := t.answered()
	switch {
	case r.Act != nil && !t.actCanWait():
		r.Act.Waited = false
		return func(ctx context.Context) outcome { return s.perform(ctx, r, true) }, t.err
	case answered && t.needsConfirming(request):
		return func(ctx context.Context) outcome { return s.confirm(ctx, r, request.AnsweredAt) }, t.err
	case answered:
		t.useAnswer(request)
		return func(ctx context.Context) outcome { return s.perform(ctx, r, false) }, t.save(r.due)
	case len(r.Chores) > 0:
		return func(ctx context.Context) outcome {
			done := s.chore(ctx, r, r.Chores[0])
			return func(t *turn) { done(t); t.Chores = t.Chores[1:] }
		}, t.err
	case r.Consult:
		r.Consult, r.Consulted = false, true
		return func(ctx context.Context) outcome { return s.consult(ctx, r) }, t.save(r.due)
	case r.Ended != "":
		return func(context.Context) outcome { return func(*turn) {} }, t.err
	case r.Reading.Status.Settled() && r.Trigger == "":
		// Add saw the verdict, and it stands whatever the source says by now.
		return func(context.Context) outcome { return (*turn).react }, t.err
	}
	if r.Act != nil {
		r.Act.Waited = true
	}
	return func(ctx context.Context) outcome { return s.checkOnce(ctx, r) }, t.err
}

func (s *Service) checkOnce(ctx context.Context, r *record) outcome {
	began := time.Now()
	reading, _ := s.look(ctx, r) // the reading says it
	return func(t *turn) { t.checked(reading, began) }
}

// confirm checks the work before an approval is used. It does not hold up a
// fresh approval for a source that hangs; one that is late anyway can wait.
func (s *Service) confirm(ctx context.Context, r *record, approved time.Time) outcome {
	var overdue <-chan time.Time
	if time.Since(approved) < confirmPatience {
		overdue = time.After(confirmPatience)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	found, snapshot := make(chan outcome, 1), *r
	go func() { found <- s.checkOnce(ctx, &snapshot) }()
	checked := func(*turn) {}
	select {
	case checked = <-found:
	case <-overdue:
	}
	return func(t *turn) {
		if checked(t); t.Request != "" {
			t.Confirmed = t.tx.Now
		}
	}
}

func (s *Service) chore(ctx context.Context, r *record, action Action) outcome {
	if action.Type == ActionNotify {
		return func(t *turn) {
			if action.Message != "" {
				t.announce(EventNotify, s.scrubber(r).line(action.Message), "", "")
			} else {
				t.note(eventActed, "notify: the monitor's own message has said it", nil)
			}
		}
	}
	logs, err := s.logs(ctx, r, maxCollected)
	return func(t *turn) {
		if err != nil {
			t.note(eventActFailed, "collect_logs: "+err.Error(), nil)
		} else {
			t.note(eventLogs, fmt.Sprintf("collect_logs: kept the end of %d log(s)", len(logs)), logs)
		}
	}
}

func (s *Service) logs(ctx context.Context, r *record, limit int) ([]Log, error) {
	source, ok := s.sources[r.Spec.Source.Type].(LogSource)
	if !ok {
		return []Log{{Name: "last reading", Text: r.Reading.summary()}}, nil
	}
	ctx, stop := context.WithTimeout(ctx, logsPatience)
	defer stop()
	logs, err := source.Logs(ctx, r.subject())
	if err != nil {
		return nil, errors.New(s.scrubber(r).line(err.Error()))
	}
	var inherited []secret.Ref
	if access := r.Spec.Source.Access; access != nil && isLocal(access) {
		if inherited, err = s.inheritedSecrets(ctx); err != nil {
			return nil, err
		}
	}
	return s.scrubber(r, inherited...).logs(logs, limit), nil
}
