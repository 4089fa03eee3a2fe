package readiness

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"jobmon/transport"
)

const (
	// machineGrace is how long a hypervisor has, from when it was asked, to
	// object to a host that logs in. The login runs meanwhile.
	machineGrace = 400 * time.Millisecond
	// machinePatience is how long it has to explain a host that does not.
	machinePatience = 3 * time.Second
)

// ErrRestarted is the error of a climb during which the host's boot id changed.
var ErrRestarted = errors.New("the host restarted while it was being checked")

// A Step is one rung of a ladder.
type Step struct {
	Name string `json:"name"`
	Result
}

// A Ladder is how far a host is ready: vm-running, tcp-PORT-open, ssh-ready or
// wsman-ready, then the extra probes. It ends at the first step that does not
// pass, except that a hypervisor that cannot be read stops nothing.
type Ladder struct {
	Steps []Step `json:"steps"`
	Ready bool   `json:"ready"`
	// Err is why there is no login. It is nil if only an extra probe is missing.
	Err error `json:"-"`
	// Machine is nil if there is no VM or it was not read.
	Machine *MachineState `json:"machine,omitempty"`
	// Boot is the id of the boot in which the steps were proved, if it is known.
	Boot string `json:"boot,omitempty"`
}

// Highest returns the name of the last step that passed, or "".
func (l Ladder) Highest() string {
	for _, step := range slices.Backward(l.Steps) {
		if step.Outcome == Pass {
			return step.Name
		}
	}
	return ""
}

// Climb goes up the ladder once. The port step is taken from the login itself,
// because sshd penalises a source that connects without authenticating.
func Climb(ctx context.Context, target Target, extra []Probe) Ladder {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return climb(ctx, target, extra, askMachine(ctx, target), machinePatience)
}

// Explain returns the ladder for a login that has just failed. It asks the
// hypervisor, and does not touch the host.
func Explain(ctx context.Context, target Target, loginErr error) Ladder {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return upToLogin(ctx, target, askMachine(ctx, target), machinePatience, loginErr)
}

// askMachine returns nil for a target that has no VM.
func askMachine(ctx context.Context, target Target) *pending[MachineState] {
	if target.Machine == nil {
		return nil
	}
	return start(func() (MachineState, error) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return target.Machine.State(ctx)
	})
}

func stopped(machine *pending[MachineState]) bool {
	return machine != nil && machine.finished() && machine.err == nil && !machine.value.Running
}

// climb waits as long as patience for the hypervisor if the login fails.
func climb(ctx context.Context, target Target, extra []Probe, machine *pending[MachineState], patience time.Duration) Ladder {
	err := loginUnlessStopped(ctx, target, machine)
	var boot string
	if err == nil && target.Boot != nil {
		boot, err = target.Boot(ctx)
	}
	if err == nil {
		patience = machineGrace
	}
	ladder := upToLogin(ctx, target, machine, patience, err)
	if ladder.Err != nil {
		return ladder
	}
	ladder.Ready, ladder.Boot = true, boot
	for _, probe := range extra {
		result := probe.Run(ctx, target)
		ladder.Steps = append(ladder.Steps, Step{probe.Text, result})
		if ladder.Ready = result.Outcome == Pass; !ladder.Ready {
			break
		}
	}
	if target.Boot == nil || len(extra) == 0 || !ladder.Ready && ctx.Err() != nil {
		return ladder
	}
	switch now, err := target.Boot(ctx); {
	case err != nil:
		return upToLogin(ctx, target, machine, patience, err)
	case now != boot:
		return Ladder{Err: &transport.Error{Kind: transport.Unreachable, Err: ErrRestarted}, Boot: now}
	}
	return ladder
}

// loginUnlessStopped gives up the login once the hypervisor says that the VM is
// not running, since nothing may ever answer it.
func loginUnlessStopped(ctx context.Context, target Target, machine *pending[MachineState]) error {
	if machine == nil {
		return target.Login(ctx)
	}
	if stopped(machine) {
		return context.Canceled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if machine.wait(ctx, probeTimeout) && stopped(machine) {
			cancel()
		}
	}()
	return target.Login(ctx)
}

func upToLogin(ctx context.Context, target Target, machine *pending[MachineState], patience time.Duration, loginErr error) Ladder {
	ladder := Ladder{Err: loginErr}
	if machine != nil {
		result := unreadable(errors.New("the hypervisor has not answered"))
		if machine.wait(ctx, patience) {
			if result = machineResult(machine.value, machine.err); machine.err == nil {
				ladder.Machine = new(machine.value)
			}
		}
		ladder.Steps = append(ladder.Steps, Step{vmRunning, result})
		if result.Outcome == No {
			if loginErr == nil || errors.Is(loginErr, context.Canceled) {
				ladder.Err = &transport.Error{Kind: transport.Unreachable, Err: errors.New(result.Summary)}
			}
			return ladder
		}
	}
	if port := loginPort(ctx, target); port != "" {
		step := Step{Result: portOpen(port)}
		step.Name = step.Token
		if loginErr != nil && !asFailure(loginErr).PortOpen {
			step.Result = dialFailure(loginErr)
		}
		if ladder.Steps = append(ladder.Steps, step); step.Outcome != Pass {
			return ladder
		}
	}
	ladder.Steps = append(ladder.Steps, Step{target.LoginName + "-ready", loginResult(target.LoginName, loginErr)})
	return ladder
}

// loginPort returns "" if there is none. It outlives the context, so that a
// login that used up all the time still gets its steps named.
func loginPort(ctx context.Context, target Target) string {
	if target.LoginName == LocalLogin {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, port, err := target.Endpoint.Address(ctx)
	if err != nil {
		return ""
	}
	return strconv.Itoa(port)
}
