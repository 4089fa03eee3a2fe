package readiness

import (
	"context"
	"time"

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
	scouted.Login = newScouts(target).login
	var (
		last    Ladder
		pace    pacer
		machine = askMachine(ctx, target)
	)
	for {
		ladder := climb(ctx, scouted, extra, machine, machineGrace)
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
		select {
		case <-time.After(pace.after(ladder, time.Now())):
		case <-ctx.Done():
			return last, context.Cause(ctx)
		}
		machine = refresh(ctx, target, machine)
	}
}

func hopeless(err error) bool {
	if err == nil {
		return false
	}
	failure := loginFailure(err)
	return failure.Kind == transport.HostKey || failure.Kind == transport.Config || failure.PasswordRejected
}

// refresh asks the hypervisor again if its last answer is old. A question that
// is still open stays so, and holds up no climb.
func refresh(ctx context.Context, target Target, machine *pending[MachineState]) *pending[MachineState] {
	if machine == nil || !machine.finished() || time.Since(machine.started) < machineInterval {
		return machine
	}
	next := askMachine(ctx, target)
	if stopped(machine) {
		// It probably still is, and then no login need be begun.
		next.wait(ctx, machineGrace)
	}
	return next
}
