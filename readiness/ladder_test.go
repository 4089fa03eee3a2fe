package readiness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"jobmon/transport"
)

// A fakeMachine answers after a delay, and is stopped until a given time.
type fakeMachine struct {
	delay time.Duration
	from  time.Time
	err   error
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m fakeMachine) State(ctx context.Context) (MachineState, error) {
	state := MachineState{Running: !time.Now().Before(m.from), Summary: "VM 101"}
	return state, errors.Join(m.err, sleep(ctx, m.delay))
}

func (m fakeMachine) PingAgent(ctx context.Context) error { return sleep(ctx, m.delay) }

var (
	errRefused = &transport.Error{Kind: transport.Unreachable, Err: transport.ErrRefused}
	errHungUp  = &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: errors.New("hung up")}
	errDenied  = &transport.Error{Kind: transport.Auth, PortOpen: true, Err: errors.New("denied")}
)

func outline(ladder Ladder) string {
	var steps []string
	for _, step := range ladder.Steps {
		steps = append(steps, fmt.Sprintf("%s=%s", step.Name, step.Outcome))
	}
	if ladder.Ready {
		steps = append(steps, "READY")
	}
	return strings.Join(steps, " ")
}

func sshTarget(login func(context.Context) error) Target {
	return Target{
		Endpoint: fakeEndpoint{}, LoginName: KindSSH, Login: login,
		Command: func(_ context.Context, probe Probe) Result { return Result{Outcome: Outcome(probe.Arg)} },
	}
}

func TestClimb(t *testing.T) {
	const loggedIn = "tcp-22-open=pass ssh-ready=pass"
	off := fakeMachine{delay: 200 * time.Millisecond, from: time.Now().AddDate(1, 0, 0)}
	for name, c := range map[string]struct {
		machine   Machine
		loginTime time.Duration
		login     error
		extra     []string
		want      string
		took      time.Duration
	}{
		"no VM":             {want: loggedIn + " READY"},
		"extra probes":      {extra: []string{"cmd:pass", "cmd:no", "file:pass"}, want: loggedIn + " cmd:pass=pass cmd:no=no"},
		"shut port":         {machine: fakeMachine{delay: time.Second}, login: errRefused, want: "vm-running=pass tcp-22-open=no", took: time.Second},
		"open port only":    {login: errDenied, extra: []string{"cmd:pass"}, want: "tcp-22-open=pass ssh-ready=no"},
		"stopped, no reply": {machine: off, loginTime: time.Hour, want: "vm-running=no", took: off.delay},
		"stopped, a login":  {machine: off, want: "vm-running=no", took: off.delay},
		"hypervisor down":   {machine: fakeMachine{err: errors.ErrUnsupported}, want: "vm-running=unreadable " + loggedIn + " READY"},
		"hypervisor hung":   {machine: fakeMachine{delay: time.Hour}, loginTime: machineGrace, want: "vm-running=unreadable " + loggedIn + " READY", took: machineGrace},
	} {
		synctest.Test(t, func(t *testing.T) {
			target := sshTarget(func(ctx context.Context) error { return errors.Join(c.login, sleep(ctx, c.loginTime)) })
			target.Machine = c.machine
			began := time.Now()
			ladder := Climb(t.Context(), target, mustParse(t, c.extra...))
			if outline(ladder) != c.want || time.Since(began) != c.took || (ladder.Err == nil) != strings.Contains(c.want, loggedIn) {
				t.Errorf("%s: got %q, %v after %v", name, outline(ladder), ladder.Err, time.Since(began))
			}
		})
	}
}

func TestExplainMakesNoSecondAttempt(t *testing.T) {
	target := sshTarget(nil)
	target.Machine = fakeMachine{}
	ladder := Explain(t.Context(), target, errHungUp)
	if outline(ladder) != "vm-running=pass tcp-22-open=pass ssh-ready=no" || ladder.Highest() != "tcp-22-open" ||
		!errors.Is(ladder.Err, errHungUp) || ladder.Machine == nil {
		t.Errorf("got %+v", ladder)
	}
}

func TestARestartDiscardsWhatWasProved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		boot := "first"
		target := sshTarget(func(context.Context) error { return nil })
		target.Boot = func(context.Context) (string, error) { return boot, nil }
		target.Command = func(context.Context, Probe) Result {
			boot = "second"
			return Result{Outcome: Pass}
		}
		var seen []Ladder
		last, err := Await(t.Context(), target, mustParse(t, "cmd:x"), func(ladder Ladder) { seen = append(seen, ladder) })
		if len(seen) != 2 || outline(seen[0]) != "" || !errors.Is(seen[0].Err, ErrRestarted) || err != nil || !last.Ready || last.Boot != "second" {
			t.Errorf("got %+v, %v", seen, err)
		}
	})
}
