package readiness

import (
	"context"
	"time"

	"jobmon/internal/pause"
	"jobmon/transport"
)

// machineInterval is the least time between two questions to a hypervisor.
const machineInterval = 500 * time.Millisecond

// Await climbs until the host is ready, and passes each ladder to report, which
// may be nil. When the context ends, it returns the last ladder and the
// context's cause. It gives up at once on what waiting cannot mend: an untrusted
// host key, wrong settings or a rejected password.
func Await(ctx context.Context, target Target, extra []Probe, report func(Ladder)) (Ladder, error) {
	for _, probe := range extra {
		if err := probe.Check(target.LoginName, target.Machine != nil); err != nil {
			return Ladder{}, &transport.Error{Kind: transport.Config, Err: err}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scouted := target
	scouted.Login = (&scouts{target: target}).login
	var (
		last    Ladder
		pace    pacer
		machine = askMachine(ctx, target)
		earlier *pending[MachineState]
	)
	for {
		ladder := climb(ctx, scouted, extra, machine, machineGrace)
		if ladder.Err != nil && ladder.Steps != nil && earlier != nil && !machine.finished() {
			// A slow hypervisor's last answer explains more than none.
			ladder = upToLogin(ctx, target, earlier, 0, ladder.Err)
		}
		if ctx.Err() != nil && !ladder.Ready {
			// A climb that was cut short counts only if it got further.
			if len(ladder.Steps) > len(last.Steps) {
				last = ladder
			}
			return last, context.Cause(ctx)
		}
		if last = ladder; report != nil {
			report(ladder)
		}
		if ladder.Ready || hopeless(ladder.Err) {
			return ladder, ladder.Err
		}
		if !pause.For(ctx, pace.after(ladder, time.Now())) {
			return last, context.Cause(ctx)
		}
		// A question that is still open stays so, and holds up no climb.
		if machine != nil && machine.finished() && time.Since(machine.started) >= machineInterval {
			earlier, machine = machine, askMachine(ctx, target)
			if stopped(earlier) {
				// It probably still is, and then no login need be begun.
				machine.wait(ctx, machineGrace)
			}
		}
	}
}

func hopeless(err error) bool {
	if err == nil {
		return false
	}
	failure := asFailure(err)
	return failure.Lasting() || failure.Kind == transport.Config
}
