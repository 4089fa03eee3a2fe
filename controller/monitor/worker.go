package monitor

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"jobmon/controller/store"
	"jobmon/internal/pause"
)

const (
	// A lane that hangs takes no more than its share of the tasks.
	maxTasks     = 4096
	maxLaneTasks = 64
	// maxBatch bounds the time for which the write lock is held.
	maxBatch = 128
	// Checks that fall due, and tasks that end, this close together share a commit.
	dueGrain    = 50 * time.Millisecond
	finishGrain = 3 * time.Millisecond
	// longestSleep bounds the harm of a clock that jumps, or a machine that slept.
	longestSleep = time.Second
)

// Work is the daemon's part: it checks what is due, acts, and delivers messages.
func (s *Service) Work(ctx context.Context, holder *store.Holder) error {
	group, ctx := errgroup.WithContext(ctx)
	w := &scheduler{Service: s, holder: holder, group: group, busy: map[string]int{}, finished: make(chan *claim, 2*maxTasks)}
	group.Go(func() error { return w.run(ctx) })
	group.Go(func() error { return s.keepHouse(ctx) })
	for _, channel := range []string{channelLog, channelWebhook, channelDesktop} {
		group.Go(func() error { return s.deliver(ctx, holder, channel) })
	}
	return group.Wait()
}

// A scheduler leases each monitor for one task at a time.
type scheduler struct {
	*Service
	holder *store.Holder
	group  *errgroup.Group
	// busy counts the tasks in each lane, and tasks those in all.
	busy     map[string]int
	tasks    int
	finished chan *claim
}

// A claim is one monitor on its way through one task.
type claim struct {
	id, lane string
	urgent   bool
	record   *record
	lease    *store.Lease
	task     task
	outcome  outcome
}

func (w *scheduler) run(ctx context.Context) error {
	for {
		changed := w.store.Changed()
		done := w.collect()
		if ctx.Err() != nil {
			return context.Cause(ctx) // a task that was cut short has found nothing
		}
		due, next, err := w.due(ctx)
		if err != nil {
			return err
		}
		if len(done)+len(due) > 0 {
			if err := w.round(ctx, done, due); err != nil {
				return err
			}
			pause.For(ctx, finishGrain)
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case first := <-w.finished:
			w.finished <- first
			pause.For(ctx, finishGrain)
		case <-time.After(min(max(time.Until(next), dueGrain), longestSleep)):
		}
	}
}

func (w *scheduler) collect() (done []*claim) {
	for len(done) < maxBatch && len(w.finished) > 0 {
		c := <-w.finished
		done = append(done, c)
		if w.tasks, w.busy[c.lane] = w.tasks-1, w.busy[c.lane]-1; w.busy[c.lane] == 0 {
			delete(w.busy, c.lane)
		}
	}
	return done
}

// due returns the monitors that there is room for, and when the next falls due.
// An approval needs no room.
func (w *scheduler) due(ctx context.Context) (due []*claim, next time.Time, err error) {
	full := []string{}
	for lane, count := range w.busy {
		if count >= maxLaneTasks {
			full = append(full, lane)
		}
	}
	var found []claim
	err = w.store.Read(ctx, func(tx *store.Tx) (err error) {
		found, err = store.Select(tx, func(c *claim) []any { return []any{&c.id, &c.lane, &c.urgent} },
			`SELECT id, lane, due_at <= ?1 FROM monitors WHERE due_at <= ?2 AND (due_at <= ?1 OR lane NOT IN (SELECT value FROM json_each(?3)))
			AND NOT EXISTS (SELECT 1 FROM leases WHERE kind = ?4 AND subject = id) ORDER BY due_at LIMIT ?5`,
			store.Time(&urgently), store.Time(&tx.Now), store.JSON(full), Kind, maxBatch)
		return errors.Join(err, tx.QueryRow(`SELECT coalesce(min(due_at), ?1 + 3600000) FROM monitors WHERE due_at > ?1`, store.Time(&tx.Now)).Scan(store.Time(&next)))
	})
	taken := map[string]int{}
	for _, c := range found {
		if c.urgent || w.tasks+len(due) < maxTasks && w.busy[c.lane]+taken[c.lane] < maxLaneTasks {
			due = append(due, &c)
			taken[c.lane]++
		}
	}
	return due, next, err
}

// round records what is done and begins what is due, in one commit.
func (w *scheduler) round(ctx context.Context, done, due []*claim) error {
	settings := w.settings()
	if err := w.store.Write(ctx, func(tx *store.Tx) error {
		for _, c := range done {
			if err := c.finish(&turn{record: c.record, tx: tx, settings: settings}); err != nil {
				return err
			}
		}
		for _, c := range due {
			if err := w.claim(c, &turn{tx: tx, settings: settings}); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for _, c := range due {
		if c.task != nil {
			w.tasks, w.busy[c.lane] = w.tasks+1, w.busy[c.lane]+1
			w.group.Go(func() error {
				c.outcome = c.task(ctx)
				w.finished <- c
				return nil
			})
		}
	}
	return nil
}

// claim leaves the task nil if another daemon came first.
func (w *scheduler) claim(c *claim, t *turn) (err error) {
	if t.record, err = loadBy(t.tx, "id", c.id); err != nil {
		// One damaged row must not stop the others.
		w.log.Error("cannot read a monitor; trying again in an hour", "monitor", c.id, "error", err)
		_, err = t.tx.Exec(`UPDATE monitors SET due_at = ? WHERE id = ?`, store.Time(new(t.tx.Now.Add(time.Hour))), c.id)
		return err
	}
	if t.record == nil || t.due.IsZero() || t.due.After(t.tx.Now) {
		return nil
	}
	if c.lease, err = t.tx.Acquire(w.holder, subjectOf(c.id)); errors.Is(err, store.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	c.record = t.record
	c.task, err = w.begin(t)
	return err
}

// finish drops the outcome if the monitor has passed to a person or another daemon.
func (c *claim) finish(t *turn) error {
	if err := t.tx.Holds(c.lease); errors.Is(err, store.ErrLeaseLost) {
		return nil
	} else if err != nil {
		return err
	}
	c.outcome(t)
	t.plan()
	return errors.Join(t.save(t.nextDue()), t.tx.Revoke(c.lease.Subject))
}
