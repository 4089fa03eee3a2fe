package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/marker"
	"jobmon/transport"
)

const tailLines = 10

// holdJob waits until a launch could be sent.
func (t *task) holdJob(ctx context.Context) error {
	if err := t.checkSecrets(); err != nil {
		return err
	}
	if t.report.Status == controller.Unknown && t.setbacks == 0 && !t.inherited {
		// A launch has just come to nothing.
		t.backOff(ctx)
	}
	err := t.awaitReady(ctx, t.host.Ready)
	if err == nil {
		t.report.Held = false
		t.see(controller.Working, "", "", "")
	}
	return err
}

// checkSecrets tells a secret that this process lacks from a job that cannot
// start: another driver may have it.
func (t *task) checkSecrets() error {
	for _, ref := range t.work.SecretEnv {
		if _, err := ref.Absolute(t.dir).Resolve(); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) runJob(ctx context.Context) error {
	if t.inherited && !t.report.Launched {
		if err := t.lookFirst(ctx); err != nil {
			return err
		}
	}
	if !t.report.Launched {
		if err := t.launch(ctx); err != nil || t.report.Held {
			return err
		}
	}
	return t.follow(ctx)
}

// lookFirst asks for a job that may have been launched. One that started and is
// now missing must not be launched again.
func (t *task) lookFirst(ctx context.Context) error {
	status, err := t.host.Status(ctx, t.job)
	switch {
	case marker.HasCode(err, marker.CodeNoSuchJob):
		return nil
	case err != nil:
		return err
	case status.StartedAt == nil && status.LastKnown == nil && status.Reason != controller.ReasonMissing:
		t.observe(status)
		return errSeen
	}
	t.report.Launched = true
	return nil
}

func (t *task) launch(ctx context.Context) error {
	windows, err := t.onWindows(ctx)
	if err == nil {
		err = t.checkSecrets()
	}
	refused := false
	if err == nil {
		job := t.work.Job(windows)
		job.ID, job.LocalDir = t.job, t.dir
		_, err = t.host.Launch(ctx, job)
		refused = !controller.CouldNotLook(err) && !errors.As(err, new(*transport.Error))
	}
	if refused && err != nil {
		if wanted := t.wantsPassword(err); wanted != nil {
			return wanted
		}
	}
	switch {
	case err == nil:
		t.report.Launched = true
		return nil
	case ctx.Err() != nil:
		return err
	case refused && t.inherited:
		// An earlier launch may yet succeed where this one was refused.
		if found, problem := t.reserve(ctx); problem != nil || found {
			t.report.Launched = found
			return problem
		}
		fallthrough
	case refused:
		return &failure{reasonRefused, withHint(err)}
	case t.inherited || errors.As(err, new(*controller.UncertainError)):
		t.inherited = true
		return err
	}
	t.report.Held = true
	t.setBack(err)
	return nil
}

func withHint(err error) error {
	if hint := controller.Hint(err); hint != "" {
		return fmt.Errorf("%w; %s", err, hint)
	}
	return err
}

func (t *task) follow(ctx context.Context) (err error) {
	var status controller.Status
	for err == nil && !status.Final {
		if t.lookEvery > 0 {
			// Mere output is progress too, and the host does not push that.
			status, err = t.host.FollowFor(ctx, t.job, max(t.lookEvery, 50*time.Millisecond), t.observe)
			if err == nil {
				t.observe(status)
			}
		} else {
			status, err = t.host.Follow(ctx, t.job, t.observe)
		}
	}
	switch {
	case marker.HasCode(err, marker.CodeNoSuchJob):
		t.see(controller.Unknown, string(controller.ReasonMissing), "the job started, and has been removed from the host", missingHint)
	case err != nil:
		return err
	case t.isPlaceholder(status):
		return &failure{reasonRefused, errors.New("the host refused the launch")}
	case status.Status.Settled():
		t.endWith(status)
		return nil
	}
	return errSeen
}

const missingHint = "cancel the lane and requeue it, if the step may run again"

// observe takes a status in. A verdict is reported only with the attempt's end.
func (t *task) observe(status controller.Status) {
	if status.Status.Settled() {
		return
	}
	t.absorb(status)
	hint := string(status.Hint)
	if status.Reason == controller.ReasonMissing {
		hint = missingHint
	}
	t.see(status.Status, string(status.Reason), string(status.Detail), hint)
}

func (t *task) absorb(status controller.Status) {
	if status.StartedAt == nil {
		return
	}
	r := &t.report
	t.setbacks, r.Phase, r.Progress = 0, string(status.Phase), string(status.Progress)
	if status.LastProgress != nil && t.lookEvery > 0 {
		r.progressAt = time.Now().Add(-time.Duration(*status.LastProgress))
	}
	// A host cannot win back what it has spent of a budget.
	r.Counts = maps.Clone(r.Counts)
	for name, count := range status.Counts {
		if r.Counts == nil {
			r.Counts = map[string]float64{}
		}
		if marker.ValidateName("counter", name) == nil {
			r.Counts[name] = min(max(r.Counts[name], count), 1<<53)
		}
	}
}

func (t *task) endWith(status controller.Status) {
	t.absorb(status)
	r := &t.report
	r.Launched, r.Outputs = true, status.Outputs
	for _, probe := range status.Verify {
		if outcome := marker.Outcome(probe.Outcome); outcome == marker.Pass || outcome == marker.No {
			r.Checks = append(r.Checks, Check{t.work.Host, marker.OneLine(string(probe.Probe), 300), outcome == marker.Pass, marker.OneLine(string(probe.Summary), 300)})
		}
	}
	for _, line := range status.Tail[max(0, len(status.Tail)-tailLines):] {
		r.Tail = append(r.Tail, marker.OneLine(strings.TrimSpace(string(line.AppendTo(nil))), 300))
	}
	t.end(status.Status, string(status.Reason), string(status.Detail))
}

// stopJob makes sure that the job does not run, and never will.
func (t *task) stopJob(ctx context.Context) error {
	status, err := t.host.Cancel(ctx, t.job)
	if marker.HasCode(err, marker.CodeNoSuchJob) && !t.report.Launched {
		var found bool
		if found, err = t.reserve(ctx); found {
			status, err = t.host.Cancel(ctx, t.job)
		}
	}
	gone := marker.HasCode(err, marker.CodeNoSuchJob) || marker.HasCode(err, marker.CodeMissing)
	if err != nil && !gone {
		return err
	}
	if !status.Status.Settled() || t.isPlaceholder(status) {
		t.report.stopped = true
		t.end("", string(controller.ReasonCanceled), "no job was running")
		return nil
	}
	t.report.stopped = status.Reason == controller.ReasonCanceled
	t.endWith(status)
	return nil
}

// reserve gives the job's id to a placeholder that does nothing. A host starts
// an id once, so that a launch still on its way from a dead or fenced driver is
// then refused. It reports whether such a launch came first.
func (t *task) reserve(ctx context.Context) (found bool, err error) {
	access := t.access
	access.Host.Ready = nil
	err = t.driver.use(access, func(host *controller.Host) error {
		found, err = t.reserveOn(ctx, host)
		return err
	})
	return found, err
}

func (t *task) reserveOn(ctx context.Context, host *controller.Host) (found bool, err error) {
	windows, err := host.Windows(ctx)
	if err != nil {
		return false, err
	}
	placeholder := controller.Job{ID: t.job, Name: t.placeholderName(), Command: []string{"/bin/sh", "-c", ":"}, LocalDir: t.dir}
	if windows {
		placeholder.Command = []string{"cmd.exe", "/c", "exit"}
	}
	_, err = host.Launch(ctx, placeholder)
	if err != nil && t.work.Job(windows).Sudo && !controller.CouldNotLook(err) {
		// Some hosts let only root leave a job behind.
		placeholder.Sudo = true
		_, err = host.Launch(ctx, placeholder)
	}
	if err == nil || controller.CouldNotLook(err) || ctx.Err() != nil {
		return false, err
	}
	// Either the id is taken, or this host starts nothing.
	status, err := host.Status(ctx, t.job)
	if marker.HasCode(err, marker.CodeNoSuchJob) {
		return false, nil
	}
	return err == nil && !t.isPlaceholder(status), err
}

func (t *task) placeholderName() string {
	return fmt.Sprintf("never-started-%.6x", sha256.Sum256([]byte(t.job)))
}

func (t *task) isPlaceholder(status controller.Status) bool {
	return string(status.Name) == t.placeholderName()
}
