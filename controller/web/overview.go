package web

import (
	"cmp"
	"errors"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/store"
)

// overviewRows is how many questions, and how many monitors, an overview names.
const overviewRows = 6

type overviewQuery struct {
	Since time.Time `json:"since" doc:"When today began; the last 24 hours if left out."`
}

// An overview counts work by its monitors, of which each job and run has one.
type overview struct {
	Active   int                           `json:"active"`
	Done     int                           `json:"done"`
	Awaiting monitor.Page[store.Request]   `json:"awaiting"`
	Look     monitor.Page[monitor.Summary] `json:"look"`
}

type allEventsQuery struct {
	eventQuery
	Kind    string `json:"kind" doc:"monitor or run."`
	Subject string `json:"subject" doc:"The whole id of one of that kind."`
}

var storeEvents = events{"open": nothing{}, "message": store.Event{}}

func (a *API) overviewEndpoints() []endpoint {
	return []endpoint{
		get("/overview", "What is active, done, waits for a person or needs a look", a.overview),
		streamed("/events", "The event log of all monitors and runs", storeEvents, func(c call, in allEventsQuery, s *stream) error {
			if in.Subject != "" && in.Kind == "" {
				return errors.New("a subject needs its kind")
			}
			return a.followEvents(c, in.eventQuery, s, func(after int64, emit func(store.Event) error) error {
				return a.Store.Follow(c, store.Subject{Kind: in.Kind, ID: in.Subject}, after, emit)
			})
		}),
	}
}

func (a *API) overview(c call, in overviewQuery) (o overview, err error) {
	active, activeErr := a.Monitors.List(c, monitor.Filter{Active: true, Limit: 1})
	done, doneErr := a.Monitors.List(c, monitor.Filter{Status: controller.Done, EndedSince: cmp.Or(in.Since, time.Now().Add(-24*time.Hour)), Limit: 1})
	o.Active, o.Done = active.Total, done.Total
	o.Look, err = a.Monitors.List(c, monitor.Filter{Look: true, Limit: overviewRows})
	err = cmp.Or(activeErr, doneErr, err, a.Store.Read(c, func(tx *store.Tx) error {
		pending, err := tx.Requests(store.Subject{}, store.Pending)
		o.Awaiting = monitor.Page[store.Request]{Items: pending[:min(len(pending), overviewRows)], Total: len(pending)}
		return err
	}))
	return o, err
}
