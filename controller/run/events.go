package run

import (
	"context"

	"jobmon/controller"
	"jobmon/controller/store"
)

type event struct {
	kind, message string
	data          EventData
}

// EventData is the data of a run's event: what it is about, and how that stands.
type EventData struct {
	Generation int    `json:"generation"`
	Step       string `json:"step,omitempty"`
	Lane       *int   `json:"lane,omitempty"`
	Host       string `json:"host,omitempty"`
	Job        string `json:"job,omitempty"`
	State      string `json:"state"`
	// Status is the verdict of a lane's latest attempt.
	Status controller.Verdict `json:"status,omitempty"`
}

func (s *state) tell(kind, format string, args ...any) {
	data := EventData{Generation: s.latest().Number, State: string(s.Condition)}
	s.changes.events = append(s.changes.events, event{kind, oneLine(format, args...), data})
}

func (s *state) tellOfStage(about *stage, kind, format string, args ...any) {
	data := EventData{Generation: about.generation, Step: about.step.ID, State: string(about.State)}
	s.changes.events = append(s.changes.events, event{kind, about.step.ID + ": " + oneLine(format, args...), data})
}

func (s *state) tellOfLane(about *Lane, kind, format string, args ...any) {
	data := EventData{about.stage.generation, about.stage.step.ID, &about.Index, about.host(), about.attempt().Job, string(about.State), about.attempt().Status}
	s.changes.events = append(s.changes.events, event{kind, about.label() + ": " + oneLine(format, args...), data})
}

// Events returns a run's events after a Seq, oldest first; with a limit above
// zero, at most that many. An event's data is an EventData.
func (v *Service) Events(ctx context.Context, run string, after int64, limit int) (events []store.Event, err error) {
	err = v.store.Read(ctx, func(tx *store.Tx) error {
		id, err := resolve(tx, run)
		if err == nil {
			events, err = tx.Events(subject(id), after, limit)
		}
		return err
	})
	return events, err
}

// FollowEvents passes each event after a Seq to emit, once and in order, until
// the run has ended and has no job left to stop.
func (v *Service) FollowEvents(ctx context.Context, run string, after int64, emit func(store.Event) error) error {
	const page = 1000
	for {
		changed := v.store.Changed()
		var events []store.Event
		var condition Condition
		var busy bool
		err := v.store.Read(ctx, func(tx *store.Tx) (err error) {
			if run, err = resolve(tx, run); err != nil {
				return err
			}
			if events, err = tx.Events(subject(run), after, page); err != nil {
				return err
			}
			return tx.QueryRow(`SELECT status, busy FROM runs WHERE id = ?`, run).Scan(&condition, &busy)
		})
		for i := 0; err == nil && i < len(events); i++ {
			after, err = events[i].Seq, emit(events[i])
		}
		if len(events) == page && err == nil {
			continue
		} else if err != nil || condition.Ended() && !busy {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
