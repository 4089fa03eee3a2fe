//go:build linux

package chaos

import (
	"context"
	"path"
	"slices"
	"time"

	"jobmon/controller/monitor"
)

// A daemon is a "jobmon daemon" that monitors each of a round's launches.
type daemon struct {
	*round
	// kill returns when it is gone.
	kill func()
}

func startDaemon(r *round) *daemon {
	d := &daemon{round: r}
	d.start()
	r.t.Cleanup(func() { d.kill() })
	return d
}

func (d *daemon) start() {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if a := execute(ctx, d.user.Command("daemon")); ctx.Err() == nil {
			d.trials[0].find(hang, "the daemon ended with exit %d: %s", a.code, ending(a.stderr, 4000))
		}
	}()
	d.kill = func() { cancel(); <-ended }
}

func (d *daemon) killFor(length time.Duration) {
	d.kill()
	d.readMonitors()
	time.Sleep(length)
	d.start()
}

// readMonitors samples each monitor, and returns the trials that have none with a verdict.
func (d *daemon) readMonitors() (unsettled []*trial) {
	var monitors []monitor.Summary
	d.user.Run("monitor", "list", "--json").OK().JSON(&monitors)
	unsettled = slices.Clone(d.trials)
	for _, m := range monitors {
		tr := d.trial(path.Base(m.Reference))
		// A monitor's verdict is as old as its last check, so it counts as asked for long ago.
		if tr.heard("its monitor", time.Time{}, verdict{Status: m.Status, Reason: m.Reason}); m.Status.Settled() {
			unsettled = slices.DeleteFunc(unsettled, func(other *trial) bool { return other == tr })
		}
	}
	return unsettled
}

func (d *daemon) finish() {
	var unsettled []*trial
	holdsSoon(time.Second, func() bool { unsettled = d.readMonitors(); return len(unsettled) == 0 })
	for _, tr := range unsettled {
		tr.find(leftWorking, "it has no monitor with a verdict: %s", d.user.Run("monitor", "show", tr.id, "--history").Stdout)
	}
	d.kill()
}
