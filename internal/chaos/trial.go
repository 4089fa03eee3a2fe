//go:build linux

package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/internal/e2e"
	"jobmon/internal/lab"
	"jobmon/marker"
)

// A tool is a way to run jobs on a round's host. Its methods are called from many goroutines.
type tool interface {
	// launch tries once to start the trial's job.
	launch(ctx context.Context, tr *trial) launchAnswer
	look(ctx context.Context, tr *trial) verdict
	// follow watches the job through the faults, if the tool can, and returns at the verdict.
	follow(ctx context.Context, tr *trial)
	// collect fills in the output of a job that has a verdict.
	collect(tr *trial)
	// strike is for the faults that hit the tool's own parts.
	strike(f fault)
	// finish takes a last look, and ends all that the tool keeps running or open.
	finish()
}

type launchAnswer int

const (
	doubtful launchAnswer = iota
	started
	notStarted
)

// A trial is one job, behind a proxy of its own.
type trial struct {
	id     string
	plan   trialPlan
	round  *round
	target *e2e.Target
	proxy  *lab.Proxy
	job    job

	// These are closed as the trial goes on, also where a fault has made it skip that step.
	begun, launched, running, exiting, followed chan struct{}
	stopFollowing                               context.CancelCauseFunc
	// link lets one fault at a time have the proxy.
	link sync.Mutex

	mu       sync.Mutex
	life     context.Context
	kill     context.CancelFunc
	record   record
	findings []finding
	struck   []faultKind
	// method is how the tool says that it detached the job.
	method string
}

func newTrial(r *round, index int) *trial {
	tr := &trial{id: fmt.Sprintf("s%d-t%02d", r.plan.Seed, index), plan: r.plan.Trials[index], round: r}
	for _, step := range []*chan struct{}{&tr.begun, &tr.launched, &tr.running, &tr.exiting, &tr.followed} {
		*step = make(chan struct{})
	}
	tr.target, tr.proxy = r.host.accounts[tr.plan.Account].Proxied(r.t)
	tr.proxy.SetDelay(tr.plan.Latency)
	tr.job = newJob(tr.id, tr.plan, tr.target)
	tr.life, tr.kill = context.WithCancel(context.Background())
	tr.record = record{Plan: tr.plan, Printed: tr.job.output}
	return tr
}

func (tr *trial) update(change func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	change()
}

func (tr *trial) find(b breach, format string, args ...any) {
	tr.update(func() { tr.findings = append(tr.findings, finding{b, fmt.Sprintf(format, args...)}) })
}

// run returns when the job has been launched and has had its time. It is followed for longer.
func (tr *trial) run() {
	var following context.Context
	following, tr.stopFollowing = context.WithCancelCause(context.Background())
	time.Sleep(tr.plan.Begin)
	tr.update(func() { tr.record.Launched = time.Now() })
	close(tr.begun)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(tr.markPhases)
	helpers.Go(func() {
		for _, pause := range tr.plan.Looks {
			time.Sleep(pause)
			tr.look()
		}
	})
	ok := tr.launch()
	close(tr.launched)
	go func() {
		defer close(tr.followed)
		if ok {
			tr.round.tool.follow(following, tr)
		}
	}()
}

// launch repeats until the tool says that the job has started.
func (tr *trial) launch() bool {
	const tries = 12
	doubt := false
	for try := range tries {
		time.Sleep(time.Duration(try) * 500 * time.Millisecond)
		ctx, release := within(callLimit)
		said := tr.round.tool.launch(ctx, tr)
		release()
		if said == started {
			tr.round.logf(tr, "launched")
			return true
		}
		if doubt = doubt || said == doubtful; !doubt && tr.job.witness().has(noteStart) {
			tr.find(doubleStart, "launch said that nothing was started")
		}
	}
	tr.find(hang, "%d launches failed", tries)
	return false
}

// markPhases reads the witness for the moments that faults wait for.
func (tr *trial) markPhases() {
	const slack = 2 * time.Second
	await := func(word string, limit time.Duration) {
		for deadline := time.Now().Add(limit); !tr.job.witness().has(word) && time.Now().Before(deadline); {
			if time.Sleep(20 * time.Millisecond); !isClosed(tr.launched) {
				deadline = time.Now().Add(limit)
			}
		}
	}
	await(noteStart, slack)
	close(tr.running)
	await(noteExiting, tr.job.length+slack)
	close(tr.exiting)
}

// await returns at a fault's moment.
func (tr *trial) await(f fault) {
	<-map[phase]chan struct{}{launching: tr.begun, running: tr.running, following: tr.launched, exiting: tr.exiting}[f.Phase]
	for f.Phase == launching && !isClosed(tr.launched) {
		if stats := tr.proxy.Stats(); stats.ToServer+stats.ToClient >= f.Bytes {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	time.Sleep(f.Delay)
}

func (tr *trial) look() sample {
	ctx, release := within(callLimit)
	defer release()
	asked := time.Now()
	return tr.heard("status", asked, tr.round.tool.look(ctx, tr))
}

// heard records a verdict that has just come.
func (tr *trial) heard(source string, asked time.Time, v verdict) sample {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	s := sample{verdict: v, Source: source, Asked: asked, Answered: time.Now(), Notes: len(tr.job.witness())}
	tr.record.Samples = append(tr.record.Samples, s)
	tr.round.logf(tr, "%s says %s", source, v)
	return s
}

// settle looks until the job has a verdict. With mayWait, it also stops at a job that rightly waits for a restart.
func (tr *trial) settle(mayWait bool) (waits bool) {
	holdsSoon(time.Second, func() bool {
		last := tr.look()
		tr.update(func() { tr.record.Last = last })
		waits = mayWait && tr.plan.Policy == marker.RebootVerifies && last.Reason == controller.ReasonRestarting && tr.job.witness().has(noteProof)
		return waits || last.Status.Settled()
	})
	return waits
}

// conclude ends the following, and gathers the output.
func (tr *trial) conclude() {
	if tr.record.Last.Status.Settled() {
		select {
		case <-tr.followed:
		case <-time.After(patience):
			tr.stopFollowing(errHung)
		}
		defer tr.round.tool.collect(tr)
	}
	tr.stopFollowing(nil)
	<-tr.followed
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
