//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/internal/e2e"
)

// A contender is a column of the table.
type contender struct {
	name string
	// shares, if set, returns the directories of this machine that its hosts need.
	shares func(testing.TB) map[string]string
	start  func(*round) tool
}

// A round is a plan being carried out with one tool.
type round struct {
	t      testing.TB
	plan   roundPlan
	host   host
	user   *e2e.User
	tool   tool
	trials []*trial
	began  time.Time
	// Faults that take the same one of these come in turn.
	power, disk, daemon sync.Mutex

	mu     sync.Mutex
	struck map[faultKind][]period
	events []event
	leaks  []string
}

// An event is a line of the story that is told of a failed trial. One of no trial concerns all.
type event struct {
	at    time.Time
	trial *trial
	text  string
}

func (r *round) logf(tr *trial, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event{time.Now(), tr, fmt.Sprintf(format, args...)})
}

func (r *round) leaked(what ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaks = append(r.leaks, what...)
}

// play runs a round, and returns it with each trial judged.
func play(t testing.TB, plan roundPlan, c contender) *round {
	var shares map[string]string
	if c.shares != nil {
		shares = c.shares(t)
	}
	r := &round{t: t, plan: plan, host: newHost(t, plan.Host, shares), user: e2e.NewUser(t), struck: map[faultKind][]period{}}
	for index := range plan.Trials {
		tr := newTrial(r, index)
		r.trials = append(r.trials, tr)
		r.user.Know(tr.target)
	}
	r.tool = c.start(r)

	r.began = time.Now()
	r.storm()
	r.logf(nil, "the faults are over")
	r.settle()
	r.each((*trial).conclude)
	r.tool.finish()
	var leaks []string
	holdsSoon(100*time.Millisecond, func() bool { leaks = r.host.leaks(); return len(leaks) == 0 })
	r.leaked(leaks...)

	restarts := slices.Concat(r.struck[reboot], r.struck[powerCut])
	slices.SortFunc(restarts, func(a, b period) int { return a.From.Compare(b.From) })
	for _, tr := range r.trials {
		tr.record.Witness, tr.record.Restarts, tr.record.FullDisks = tr.job.witness(), restarts, r.struck[fullDisk]
		tr.findings = append(tr.findings, judge(tr.record)...)
	}
	return r
}

// storm launches the jobs and makes the faults. Most faults have a status asked for as they strike.
func (r *round) storm() {
	var all sync.WaitGroup
	schedule := func(f fault, strike func(fault)) {
		all.Go(func() {
			tr := r.trials[f.Trial]
			if tr.await(f); f.Phase != following {
				all.Go(func() { tr.look() })
			}
			strike(f)
		})
	}
	for _, f := range r.plan.Faults {
		schedule(f, r.strike)
	}
	for _, tr := range r.trials {
		all.Go(tr.run)
		for _, f := range tr.plan.Faults {
			schedule(f, tr.strike)
		}
	}
	all.Wait()
}

// settle gives the jobs that wait for a restart one more, but only when all others have had their time without it.
func (r *round) settle() {
	var waiting sync.Map
	r.each(func(tr *trial) {
		if tr.settle(true) {
			waiting.Store(tr, true)
		}
	})
	closingReboot := sync.OnceFunc(func() { r.strike(fault{Kind: reboot, Phase: exiting}) })
	r.each(func(tr *trial) {
		if _, waits := waiting.Load(tr); waits {
			closingReboot()
			tr.settle(false)
		}
	})
}

func (r *round) each(do func(*trial)) {
	var all sync.WaitGroup
	for _, tr := range r.trials {
		all.Go(func() { do(tr) })
	}
	all.Wait()
}

// story tells what was planned for a trial and what happened to it.
func (r *round) story(tr *trial) string {
	events := slices.DeleteFunc(slices.Clone(r.events), func(e event) bool { return e.trial != nil && e.trial != tr })
	for _, n := range tr.record.Witness {
		events = append(events, event{n.At, tr, "the job notes " + n.Word})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	var text strings.Builder
	fmt.Fprintf(&text, "%s, cold=%v daemon=%v clock=%v, began %s\n%+v\n",
		r.plan.Host, r.plan.Cold, r.plan.Daemon, r.plan.Clock, r.began.UTC().Format(time.StampMilli), tr.plan)
	for _, e := range events {
		fmt.Fprintf(&text, "%8.3f %s\n", e.at.Sub(r.began).Seconds(), e.text)
	}
	return text.String()
}
