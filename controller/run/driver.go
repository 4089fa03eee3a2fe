package run

import (
	"context"
	"maps"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
)

const (
	// reportEvery is how long a report that changes no verdict may wait to be stored.
	reportEvery = 250 * time.Millisecond
	// firstLook is how long a driver that takes a run over gives its hosts to
	// answer, before it holds the run to its wall clock.
	firstLook = 3 * time.Second
)

// A driver does a run's work while it holds the lease.
type driver struct {
	*Service
	lease *store.Lease
	state *state
	// pool is the daemon's way to hosts. Without one they are reached as the user's own.
	pool *hosts.Pool
	// blindUntil is when it has had its first look.
	blindUntil time.Time

	tasks   map[attemptID]*task
	working sync.WaitGroup

	mu      sync.Mutex
	reports map[attemptID]report
	// urgent and routine each say that there are reports.
	urgent, routine chan struct{}
}

// drive works on a run until the context ends, the lease is lost, or goOn is
// false of a stored state. It leaves nothing running but the jobs.
func (v *Service) drive(ctx context.Context, lease *store.Lease, pool *hosts.Pool, goOn func(*state) bool) error {
	d := &driver{
		Service: v, lease: lease, pool: pool, tasks: map[attemptID]*task{}, reports: map[attemptID]report{},
		urgent: make(chan struct{}, 1), routine: make(chan struct{}, 1),
	}
	ctx, stop := context.WithCancel(ctx)
	defer d.working.Wait()
	defer stop()
	for {
		changed := v.store.Changed()
		wake, err := d.turn(ctx)
		if err != nil || !goOn(d.state) {
			return err
		}
		if err := d.await(ctx, changed, wake); err != nil {
			return err
		}
	}
}

// turn stores the reports and all that follows from them, and only then acts.
func (d *driver) turn(ctx context.Context) (wake time.Time, err error) {
	d.mu.Lock()
	reports := d.reports
	d.reports = map[attemptID]report{}
	d.mu.Unlock()
	var inherited map[*Lane]bool
	err = d.lease.Write(ctx, func(tx *store.Tx) (err error) {
		if d.state != nil {
			err = d.state.refresh(tx)
		} else if d.state, err = load(tx, d.lease.Subject.ID); err == nil {
			// Time in which nobody looked does not count towards a stall.
			if inherited, d.state.ProgressAt = maps.Clone(d.state.running), tx.Now; len(inherited) > 0 {
				d.blindUntil = tx.Now.Add(firstLook)
			}
		}
		if err != nil {
			return err
		}
		s := d.state
		for id, report := range reports {
			s.take(id, report)
		}
		if wake = s.advance(true); !tx.Now.Before(d.blindUntil) {
			s.applyDeadlines()
		} else if s.overdue() || wake.After(d.blindUntil) || !wake.IsZero() && !wake.After(tx.Now) {
			wake = d.blindUntil
		}
		return s.save(tx)
	})
	if err == nil {
		d.staff(ctx, inherited)
	}
	return wake, err
}

// await returns when a turn is due.
func (d *driver) await(ctx context.Context, changed <-chan struct{}, wake time.Time) error {
	var alarm, batch <-chan time.Time
	if !wake.IsZero() && !d.state.Condition.Ended() {
		alarm = time.After(time.Until(wake) + time.Millisecond)
	}
	for routine := d.routine; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-d.urgent:
			return nil
		case <-alarm:
			return nil
		case <-batch:
			return nil
		case <-routine:
			routine, batch = nil, time.After(reportEvery)
		case <-changed:
			changed = d.store.Changed()
			var version int64
			if err := d.store.Read(ctx, func(tx *store.Tx) error {
				if err := tx.Holds(d.lease); err != nil {
					return err
				}
				return tx.QueryRow(`SELECT version FROM runs WHERE id = ?`, d.state.id).Scan(&version)
			}); err != nil || version != d.state.version {
				return err
			}
		}
	}
}

// staff keeps exactly one task going for each running lane, in its present phase and pace.
func (d *driver) staff(ctx context.Context, inherited map[*Lane]bool) {
	wanted := make(map[attemptID]*task, len(d.state.running))
	for lane := range d.state.running {
		id := lane.attemptID()
		before := d.tasks[id]
		if wanted[id] = before; before != nil && before.phase == phaseOf(lane) && before.pace == paceOf(d.state.limits) {
			delete(d.tasks, id)
			continue
		}
		// A task that gives way within its phase may have sent a launch.
		t := d.newTask(lane, inherited[lane] || before != nil && before.phase == phaseOf(lane))
		working, cancel := context.WithCancel(ctx)
		wanted[id], t.cancel = t, cancel
		d.working.Go(func() {
			defer close(t.done)
			if before != nil {
				<-before.done
				t.report = before.report
			}
			// The task before may have finished the work, in a report that is yet to be stored.
			if !t.report.ended && (t.phase == phaseStop || t.phase == t.report.phase()) {
				t.do(working)
			}
		})
	}
	for _, t := range d.tasks {
		t.cancel()
	}
	d.tasks = wanted
}

// use calls do with a host. A lane works for as long as its job, so it takes
// none of the pool's few turns: only the window says how many work at once.
func (d *driver) use(access hosts.Access, do func(*controller.Host) error) error {
	if d.pool != nil {
		return d.pool.Hold(&access, func(line *hosts.Line) error { return do(line.Host) })
	}
	host, err := d.api.Open(access.Host)
	if err != nil {
		return err
	}
	return do(host)
}

func (d *driver) post(id attemptID, r report, urgent bool) {
	d.mu.Lock()
	d.reports[id] = r
	d.mu.Unlock()
	if urgent {
		ring(d.urgent)
	} else {
		ring(d.routine)
	}
}

func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
