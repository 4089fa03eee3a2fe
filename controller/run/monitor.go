package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/store"
	"jobmon/internal/yamlfile"
)

// monitorEvery is seldom, since each change of a run's condition wakes its monitor.
const monitorEvery = 30 * time.Second

// keepMonitor gives a run a monitor, and a new one if it goes on after an outcome.
// It has no deadlines: the run has its own limits, and a question never expires.
func (s *state) keepMonitor(tx *store.Tx) (err error) {
	key := fmt.Sprintf("%s:%s:%d", Kind, s.id, s.Reopened)
	if s.Monitor == "" {
		source := monitor.SourceSpec{Type: Kind, Reference: s.id}
		s.Monitor, err = monitor.Register(tx, key, monitor.Spec{Source: source, Every: yamlfile.Duration(monitorEvery)})
		return err
	}
	for _, e := range s.changes.events {
		if e.kind == "question" || e.kind == "run-ended" || e.kind == "lane-status" {
			return monitor.Wake(tx, key)
		}
	}
	return nil
}

// Observe implements monitor.Source. It reads only the store.
func (v *Service) Observe(ctx context.Context, subject *monitor.Subject) (reading monitor.Reading, err error) {
	err = v.view(ctx, subject.Reference, func(_ *store.Tx, s *state) error {
		reading = s.reading()
		return nil
	})
	if errors.As(err, new(*store.NotFoundError)) {
		return monitor.Reading{Status: controller.Unknown, Detail: err.Error(), Gone: true}, nil
	}
	return reading, err
}

func (s *state) reading() monitor.Reading {
	summary := s.summary()
	r := monitor.Reading{
		Status: controller.Working, Reason: summary.Outcome(), Detail: s.Reason, Hint: "jobmon run status " + s.id,
		Progress: fmt.Sprintf("%d/%d steps", summary.StepsDone, summary.StepsTotal), Began: s.CreatedAt, Canceled: s.Condition == Canceled,
	}
	if s.Condition.Ended() {
		if r.Status = controller.Failed; s.Condition.Succeeded() {
			r.Status = controller.Done
		}
		return r
	}
	var running, unknown int
	for _, stage := range s.currents() {
		for _, lane := range stage.lanes {
			if lane.State == StateWaiting {
				r.Question = cmp.Or(r.Question, lane.Request)
			}
			if lane.State != StateRunning {
				continue
			}
			r.Phase, running = stage.step.ID, running+1
			switch attempt := lane.attempt(); {
			case attempt.Status == controller.Stalled:
				r.Status, r.Reason, r.Detail = controller.Stalled, attempt.Reason, withReason(lane.label(), attempt.Detail)
			case lane.unknown() && r.Status != controller.Stalled:
				unknown, r.Detail = unknown+1, withReason(lane.label(), attempt.why())
			}
		}
	}
	if unknown > 0 && unknown == running {
		r.Status, r.Reason = controller.Unknown, string(controller.ReasonUnreachable)
	}
	return r
}
