package monitor

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/controller/monitor/notify"
	"jobmon/controller/store"
	"jobmon/marker"
)

// The events that are sent to the owner.
const (
	EventStalled       = "stalled"
	EventResumed       = "resumed"
	EventSoftDeadline  = "soft-deadline"
	EventSettled       = "settled"
	EventUnhealthy     = "unhealthy"
	EventGaveUp        = "gave-up"
	EventNeedsApproval = "needs-approval"
	// EventNotify carries the message of a notify action.
	EventNotify = "notify"
)

// The events that only the history gets.
const (
	eventRegistered = "registered"
	eventStatus     = "status"
	eventAttempt    = "attempt"
	eventApproved   = "approved"
	eventRejected   = "rejected"
	eventWithdrawn  = "withdrawn"
	eventActing     = "action-started"
	eventActed      = "action-done"
	eventActFailed  = "action-failed"
	eventLogs       = "logs"
	eventAdvice     = "advice"
	eventNoAdvice   = "advice-failed"
	eventCanceled   = "canceled"
	eventRetried    = "retried"
)

// An entry is an event that is yet to be written.
type entry struct {
	event, text string
	data        any
	// message is set if the owner is to be told.
	message *notify.Message
}

func (t *turn) note(event, text string, data any) {
	t.entries = append(t.entries, entry{event: event, text: text, data: data})
}

// say announces an event unless this attempt has had it, and reports whether it did.
func (t *turn) say(event, news, nextStep string) bool {
	if slices.Contains(t.Said, event) {
		return false
	}
	t.Said = append(t.Said, event)
	t.announce(event, news, nextStep, "")
	return true
}

// announce tells the owner, and note only the history.
func (t *turn) announce(event, news, nextStep, request string) {
	if t.Quiet {
		return
	}
	known := t.Reading.summary()
	for _, fact := range [][2]string{{"phase", t.Reading.Phase}, {"progress", t.Reading.Progress}} {
		if fact[1] != "" && t.Reading.Status != controller.Done {
			known += ", " + fact[0] + " " + fact[1]
		}
	}
	t.entries = append(t.entries, entry{event: event, text: strings.TrimPrefix(news+". Status: "+known, ". Status: "), message: &notify.Message{
		Event: event, At: t.tx.Now, Monitor: t.id, Source: t.source(), Status: string(t.Reading.Status), Reason: t.Reading.Reason,
		Attempt: t.Reruns + 1, Request: request, NextStep: cmp.Or(nextStep, t.nextStep()),
	}})
}

func (t *turn) write(e entry) error {
	m := e.message
	if m == nil {
		_, err := t.tx.Append(subjectOf(t.id), e.event, e.text, e.data)
		return err
	}
	next := "none"
	if t.Ended == "" && !t.Trigger.Settled() {
		m.NextCheck, next = new(t.due.UTC()), t.due.UTC().Format("15:04:05 UTC")
	}
	m.ID = store.NewID("e")
	m.Text = fmt.Sprintf("Monitor %s, %s: %s. Next check: %s. Next step: %s", t.id, m.Source, e.text, next, m.NextStep)
	seq, err := t.tx.Append(subjectOf(t.id), e.event, e.text, m)
	if err != nil {
		return err
	}
	return enqueue(t.tx, t.settings, t.id, seq)
}

func (r *record) command(verb string) string { return "jobmon monitor " + verb + " " + r.id }

// nextStep is the one thing for a person to do now.
func (r *record) nextStep() string {
	source := &r.Spec.Source
	switch {
	case r.Request != "":
		return r.command("approve") + " " + r.Request
	case r.Ended == GaveUp || r.Ended == Exhausted:
		return r.command("retry")
	case r.Reading.Status == controller.Done || r.Reading.Canceled || r.Ended == Canceled || r.Ended == JobRemoved:
		return "nothing"
	case r.Reading.Hint != "":
		return r.Reading.Hint
	case source.Type == TypeJob && r.Reading.Status == controller.Unknown:
		return "jobmon doctor " + source.Host
	case source.Type == TypeJob:
		return "jobmon logs " + source.Host + " " + r.reference()
	}
	return r.command("show") + " --history"
}

func (r *record) source() string {
	return sourceName(r.Spec.Source.Type, r.Spec.Source.Host, r.reference())
}

func sourceName(sourceType, host, reference string) string {
	return strings.TrimSuffix(sourceType+" "+reference+" on "+host, " on ")
}

// shortReference leaves out a URL's query, which may hold a secret.
func shortReference(reference string) string {
	if address, err := url.Parse(reference); err == nil && address.Host != "" {
		address.RawQuery, address.User = "", nil
		reference = address.String()
	}
	return marker.OneLine(reference, 120)
}

// addressOf returns the server that a probe asks, or else the probe.
func addressOf(probe string) string {
	if address, err := url.Parse(probe); err == nil && address.Host != "" {
		return address.Host
	}
	kind, _, _ := strings.Cut(probe, ":")
	return kind
}
