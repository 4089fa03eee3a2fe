package monitor

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/store"
)

const (
	// maxSeen is how far back a progress token or a question counts as seen before.
	maxSeen = 32
	// maxChanges is how many changes of status a history keeps.
	maxChanges = 200
	// doubtPatience is how long a job whose launch ended in doubt may take to appear.
	doubtPatience = time.Minute
	// catchUpPatience is how long a source that was first missed past the hard deadline may take to answer.
	catchUpPatience = time.Minute
	// slowestVigil is the longest pause between checks of work that has ended.
	slowestVigil = 10 * time.Minute
)

// urgently is a due time that comes before all others.
var urgently = time.UnixMilli(1)

// A turn is one change of a monitor, within one transaction. It waits for
// nothing outside. Its first error is kept for save.
type turn struct {
	*record
	tx       *store.Tx
	settings *config.Config
	// entries wait for save, when the next check is known.
	entries []entry
	err     error
}

func (t *turn) keep(err error) { t.err = cmp.Or(t.err, err) }

// take keeps a reading as the latest, and judges only whether timed work has stalled.
func (r *record) take(reading Reading, now time.Time) {
	r.Pin, r.Timeout = cmp.Or(reading.Pin, r.Pin), cmp.Or(reading.timeout, r.Timeout)
	if !reading.Began.IsZero() {
		r.Began, r.Doubtful = reading.Began, false
	}
	if reading.timed {
		r.judgeProgress(&reading, now)
	}
	if reading.Status != controller.Unknown {
		r.Blind = time.Time{}
	} else if r.Blind.IsZero() {
		r.Blind = now
	}
	r.Reading, r.Checked = reading, now
}

// judgeProgress calls the work STALLED if its token has not advanced for too long.
func (r *record) judgeProgress(reading *Reading, now time.Time) {
	token := crc32.ChecksumIEEE([]byte(reading.Progress))
	if !slices.Contains(r.Tokens, token) {
		// The first token is no advance: nobody saw what came before it.
		if len(r.Tokens) > 0 || reading.advanced.IsZero() {
			r.Advanced = now
		}
		r.Tokens = keepLatest(r.Tokens, token)
	}
	r.Advanced = later(r.Advanced, reading.advanced)
	quiet, limit := now.Sub(r.Advanced), r.Spec.Deadlines.Stalled
	if reading.Status == controller.Working && limit > 0 && quiet > time.Duration(limit) {
		reading.Status, reading.Reason = controller.Stalled, string(controller.ReasonNoProgress)
		reading.Detail = fmt.Sprintf("no progress for %s; the threshold is %s", span(quiet), limit)
	}
}

func keepLatest[T any](seen []T, value T) []T {
	return append(seen[max(0, len(seen)-maxSeen+1):], value)
}

func span(d time.Duration) string { return new(controller.Seconds(d)).String() }

// checked takes the reading of a check that began at a time.
func (t *turn) checked(reading Reading, at time.Time) {
	if !at.Before(t.Judge) {
		t.Judge = time.Time{}
	}
	overturned := t.Trigger.Settled() && reading.Status != t.Trigger && reading.Status != controller.Unknown
	if overturned || t.Pin != "" && reading.Pin != "" && reading.Pin != t.Pin {
		t.newAttempt(reading.Pin)
	} else if t.Trigger.Settled() {
		t.Checked = at // a verdict stands
		return
	}
	before := t.Reading
	if t.take(reading, at); t.Reading.Status != before.Status || t.Reading.Reason != before.Reason {
		t.noteChange()
	}
	if reading.Gone {
		t.gone()
		return
	}
	t.react()
	if !t.Reading.Status.Settled() {
		t.mindDeadlines()
	}
}

// closeEpisode forgets a stall's remedies. Those for failures count on across attempts.
func (t *turn) closeEpisode() {
	if t.withdraw(); t.Trigger == controller.Stalled {
		t.Remedies = t.Remedies[:t.Earlier]
	}
	t.episode = episode{}
}

func (t *turn) newAttempt(pin string) {
	t.closeEpisode()
	t.Reruns, t.Pin, t.attempt = t.Reruns+1, cmp.Or(pin, t.Pin), attempt{Clock: t.tx.Now}
	t.Reading = Reading{Status: controller.Working, Detail: "a new attempt has been started"}
	t.note(eventAttempt, fmt.Sprintf("following attempt %d", t.Reruns+1), nil)
}

func (t *turn) noteChange() {
	t.note(eventStatus, t.Reading.summary(), t.Reading.change())
	if t.Changes++; t.Changes > maxChanges {
		_, err := t.tx.Exec(`DELETE FROM events WHERE seq = (SELECT min(seq) FROM events WHERE kind = ? AND subject = ? AND type = ?)`, Kind, t.id, eventStatus)
		t.keep(err)
	}
}

// gone ends the monitor of a job that its host does not have, and is not known to have lost.
func (t *turn) gone() {
	switch {
	case !t.Doubtful:
		t.withdraw()
		t.Launched = false
		t.end(JobRemoved)
	case t.tx.Now.Sub(t.Blind) > doubtPatience:
		t.Launched, t.Reading.Reason = false, "never-started"
		t.end(GaveUp)
		t.say(EventGaveUp, "the job never started", "launch it again")
	}
}

func (t *turn) end(state State) { t.Ended, t.EndedAt = state, t.tx.Now }

// react opens and closes episodes.
func (t *turn) react() {
	switch status := t.Reading.Status; {
	case status == t.Trigger || status == controller.Unknown:
	case status == controller.Working && t.Trigger == controller.Stalled:
		t.closeEpisode()
		t.say(EventResumed, "progress has resumed", "nothing")
	case status == controller.Stalled:
		t.open(t.say(EventStalled, "", ""))
	case status.Settled():
		t.withdraw() // first, or the message would name the request as the next step
		t.open(t.say(EventSettled, "", ""))
	}
	if question := t.Reading.Question; question != "" && !slices.Contains(t.Questions, question) {
		t.Questions = keepLatest(t.Questions, question)
		t.announce(EventNeedsApproval, "it waits for a person", "", question)
	}
}

// open begins the episode of the latest reading. Only an attempt's first of its kind has chores and sequels.
func (t *turn) open(first bool) {
	t.closeEpisode()
	t.Trigger, t.Since, t.Declined = t.Reading.Status, t.tx.Now, t.Reading.Canceled
	if t.Trigger == controller.Stalled {
		t.Earlier = len(t.Remedies)
	}
	for _, action := range t.Spec.Actions.on(t.Trigger) {
		switch {
		case !first || action.remedies(t.Trigger):
		case RiskOf(action.Type) == Unattended:
			t.Chores = append(t.Chores, action)
		case !t.Reading.Canceled:
			t.Sequels = append(t.Sequels, action)
		}
	}
}

// start is where the soft and hard deadlines count from.
func (r *record) start() time.Time { return cmp.Or(later(r.Began, r.Clock), r.created) }

// deadlines returns when each falls, or zero for none.
func (r *record) deadlines() (soft, hard, unhealthy time.Time) {
	start := r.start()
	after := func(start time.Time, limit time.Duration) time.Time {
		if limit == 0 || start.IsZero() {
			return time.Time{}
		}
		return start.Add(limit)
	}
	limits := &r.Spec.Deadlines
	return after(start, time.Duration(limits.Soft)), after(start, time.Duration(limits.Hard)),
		after(r.Blind, time.Duration(cmp.Or(limits.Unhealthy, limits.Stalled, defaultStalled)))
}

// mindDeadlines speaks of each deadline that the latest check has passed.
func (t *turn) mindDeadlines() {
	passed := func(deadline time.Time) bool { return !deadline.IsZero() && !t.Checked.Before(deadline) }
	soft, hard, unhealthy := t.deadlines()
	if t.Reading.Lasting || passed(unhealthy) {
		t.say(EventUnhealthy, "the monitor cannot tell how the work stands", "")
	}
	if passed(soft) {
		t.say(EventSoftDeadline, "the soft deadline of "+t.Spec.Deadlines.Soft.String()+" has passed", "")
	}
	// A machine that wakes after the deadline may have no network yet, and the work may have ended long ago.
	catchingUp := t.Blind.After(hard) && !t.Reading.Lasting && t.Checked.Sub(t.Blind) < catchUpPatience
	if passed(hard) && !catchingUp {
		t.end(GaveUp)
		t.say(EventGaveUp, "the hard deadline of "+t.Spec.Deadlines.Hard.String()+" has passed, so the watching ends; the work was not touched", t.command("retry"))
	}
}

// nextDue is when a daemon is next needed.
func (t *turn) nextDue() time.Time {
	now, every := t.tx.Now, time.Duration(t.Spec.Every)
	switch {
	case t.Act != nil:
		return now.Add(min(max(now.Sub(t.Act.Since)/4, 100*time.Millisecond), every))
	case t.Request != "" && t.Confirmed.Equal(now):
		return urgently
	case len(t.Chores) > 0 || t.Consult:
		return now
	case t.Ended != "" || t.Trigger == controller.Done:
		return time.Time{}
	case t.Trigger.Settled() && !t.Judge.IsZero():
		return t.Judge
	case t.Trigger.Settled():
		// Somebody may restart the work while the request waits.
		return now.Add(max(every, min(now.Sub(t.Since)/10, slowestVigil)))
	case t.Launched:
		// Most jobs that end soon end very soon.
		every = min(every, max(now.Sub(t.created)/4, time.Second))
	}
	due := t.Checked.Add(min(every, cmp.Or(t.Reading.again, every)))
	soft, hard, unhealthy := t.deadlines()
	for _, deadline := range []time.Time{soft, hard, unhealthy} {
		if deadline.After(t.Checked) && deadline.Before(due) {
			due = deadline.Add(time.Millisecond) // the column rounds down
		}
	}
	return later(due, now)
}

// save writes the monitor, its history and its messages together.
func (t *turn) save(due time.Time) error {
	t.keep(t.update(t.tx, due))
	for _, entry := range t.entries {
		t.keep(t.write(entry))
	}
	t.entries = nil
	return t.err
}
