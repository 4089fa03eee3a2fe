package web

import (
	"cmp"
	"errors"

	"jobmon/controller/store"
)

type eventQuery struct {
	After *int64 `json:"after" doc:"Replay the events after this seq; 0 replays all. Last-Event-ID comes first. With neither, a run is replayed, and the whole log begins now."`
}

type allEventsQuery struct {
	eventQuery
	Kind    string `json:"kind" doc:"monitor or run."`
	Subject string `json:"subject" doc:"The whole id of one of that kind."`
}

func (a *API) followAll(c call, in allEventsQuery, s *stream) error {
	if in.Subject != "" && in.Kind == "" {
		return errors.New("a subject needs its kind")
	}
	return a.followEvents(c, in.eventQuery, s, func(after int64, emit func(store.Event) error) error {
		return a.Store.Follow(c, store.Subject{Kind: in.Kind, ID: in.Subject}, after, emit)
	})
}

func (a *API) followRun(c call, in eventQuery, s *stream) error {
	status, err := a.Runs.Status(c, c.path("run"))
	if err != nil {
		return err
	}
	in.After = cmp.Or(in.After, new(int64(0)))
	if err := a.followEvents(c, in, s, func(after int64, emit func(store.Event) error) error {
		return a.Runs.FollowEvents(c, status.ID, after, emit)
	}); err != nil {
		return err
	}
	if status, err = a.Runs.Status(c, status.ID); err != nil {
		return err
	}
	return s.send("end", status)
}

// followEvents streams a part of the event log, from where the client left off.
func (a *API) followEvents(c call, query eventQuery, s *stream, follow func(after int64, emit func(store.Event) error) error) error {
	var after int64
	switch {
	case s.after != nil:
		after = *s.after
	case query.After != nil:
		after = max(*query.After, 0)
	default:
		if err := a.Store.Read(c, func(tx *store.Tx) (err error) {
			after, err = tx.LastSeq()
			return err
		}); err != nil {
			return err
		}
	}
	// A client that is cut off before the first event has a place to resume from.
	if err := s.sendAt(after, "open", nothing{}); err != nil {
		return err
	}
	return follow(after, func(event store.Event) error { return s.sendAt(event.Seq, "message", event) })
}
