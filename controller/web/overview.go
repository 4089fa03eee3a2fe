package web

import (
	"cmp"
	"slices"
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

// An overview knows work by its monitors, of which each job and run has at least one.
type overview struct {
	Active   int                           `json:"active"`
	Done     int                           `json:"done"`
	Awaiting monitor.Page[store.Request]   `json:"awaiting"`
	Look     monitor.Page[monitor.Summary] `json:"look"`
}

func (a *API) overviewEndpoints() []endpoint {
	return []endpoint{
		get("/overview", "What is active, done, waits for a person or needs a look", a.overview),
		streamed("/events", "The event log of all monitors and runs", eventData{"open": nothing{}, "message": store.Event{}}, a.followAll),
	}
}

func (a *API) overview(c call, in overviewQuery) (o overview, err error) {
	watched, err := a.Monitors.List(c, monitor.Filter{Active: true})
	if err != nil {
		return o, err
	}
	// A monitor outlasts its work while it asks or acts.
	o.Active = countWork(slices.DeleteFunc(watched.Items, func(m monitor.Summary) bool { return m.Status.Settled() }))
	if o.Done, err = a.countDone(c, cmp.Or(in.Since, time.Now().Add(-24*time.Hour))); err != nil {
		return o, err
	}
	if o.Look, err = a.Monitors.List(c, monitor.Filter{Look: true, Limit: overviewRows}); err != nil {
		return o, err
	}
	err = a.Store.Read(c, func(tx *store.Tx) error {
		pending, err := tx.Requests(store.Subject{}, store.Pending)
		o.Awaiting = monitor.Page[store.Request]{Items: pending[:min(len(pending), overviewRows)], Total: len(pending)}
		return err
	})
	return o, err
}

// countWork counts once what several monitors watch.
func countWork(monitors []monitor.Summary) int {
	work := map[string]bool{}
	for _, m := range monitors {
		work[m.Source] = true
	}
	return len(work)
}

// countDone reads the day's monitors, which may be many, only if one was added to those of launches and runs.
func (a *API) countDone(c call, since time.Time) (int, error) {
	added, err := a.Monitors.List(c, monitor.Filter{Status: controller.Done, EndedSince: since, Added: true, Limit: 1})
	if err != nil {
		return 0, err
	} else if added.Total == 0 {
		done, err := a.Monitors.List(c, monitor.Filter{Status: controller.Done, EndedSince: since, Limit: 1})
		return done.Total, err
	}
	done, err := a.Monitors.List(c, monitor.Filter{Status: controller.Done, EndedSince: since})
	return countWork(done.Items), err
}
