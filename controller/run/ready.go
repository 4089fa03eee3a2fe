package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"jobmon/controller"
	"jobmon/controller/run/plan"
	"jobmon/marker"
	"jobmon/readiness"
)

type readyFunc func(context.Context, controller.ReadyOptions) (controller.Readiness, error)

// await waits for a login and for probes. It fails only if a probe has said no
// for the step's ready-timeout: a host that does not answer has said nothing.
func (t *task) await(ctx context.Context, until readyFunc, probes []string) (controller.Readiness, error) {
	if err := t.host.Check(controller.Job{Command: []string{"ready"}, Ready: probes}); err != nil {
		return controller.Readiness{}, &failure{reasonRefused, err}
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var refusedSince time.Time
	began, limit, passed := time.Now(), t.work.Job(false).ReadyTimeout, 0
	return until(waiting, controller.ReadyOptions{Probes: probes, Dir: t.dir, Report: func(r controller.Readiness) {
		if len(r.Steps) > passed {
			passed, t.report.progressAt = len(r.Steps), time.Now()
		}
		saysNo := r.Boot != "" && len(r.Steps) > 0 && r.Steps[len(r.Steps)-1].Outcome == readiness.No
		if !saysNo || refusedSince.IsZero() {
			refusedSince = time.Now()
		}
		switch {
		case r.Ready:
		case saysNo && time.Since(refusedSince) >= limit:
			stop(&failure{reasonNotReady, r.NotAfter(limit)})
		case saysNo:
			t.see(controller.Working, reasonNotReady, string(r.Detail), "")
		case r.Boot != "":
			t.see(controller.Unknown, string(controller.ReasonUnreadable), string(r.Detail), "")
		case t.phase == phaseRestart && time.Since(began) < limit:
			t.see(controller.Working, string(controller.ReasonRestarting), string(r.Detail), "")
		default:
			t.see(controller.Unknown, string(controller.ReasonUnreachable), string(r.Detail), "")
		}
	}})
}

// awaitReady waits for the lane's ready probes.
func (t *task) awaitReady(ctx context.Context, until readyFunc) error {
	windows, err := t.onWindows(ctx)
	if err == nil {
		_, err = t.await(ctx, until, plan.ForShell(t.work.Ready, windows))
	}
	return err
}

func (t *task) awaitHost(ctx context.Context) error {
	err := t.awaitReady(ctx, t.host.Ready)
	if err == nil {
		t.end(controller.Done, "", "")
	}
	return err
}

var errLocalReboot = errors.New("jobmon cannot see its own machine through a restart")

// reboot has the boot stored before it ends it, so that no repeat restarts the host again.
func (t *task) reboot(ctx context.Context) error {
	if t.access.Host.Address == readiness.LocalLogin {
		return &failure{reasonRefused, errLocalReboot}
	}
	if t.phase != phaseRestart {
		ready, err := t.await(ctx, t.host.Ready, nil)
		if err == nil && ready.Boot == "" {
			err = &failure{reasonRefused, errors.New("the host has no boot id, so a restart could not be proved")}
		} else if err == nil {
			t.report.Boot = ready.Boot
			t.see(controller.Working, string(controller.ReasonRestarting), "", "")
		}
		return err
	}
	err := t.awaitReady(ctx, func(ctx context.Context, options controller.ReadyOptions) (controller.Readiness, error) {
		return t.host.RebootFrom(ctx, t.report.Boot, options)
	})
	if err == nil {
		t.end(controller.Done, "", "")
	} else if errors.As(err, new(*marker.Error)) && !controller.CouldNotLook(err) {
		return cmp.Or(t.wantsPassword(err), error(&failure{reasonRefused, withHint(err)}))
	}
	return err
}
