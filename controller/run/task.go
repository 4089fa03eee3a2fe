package run

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/run/plan"
	"jobmon/internal/pause"
	"jobmon/internal/secret"
	"jobmon/marker"
	"jobmon/transport"
)

// Reasons that a task adds to those of a job's status.
const (
	// reasonSettings means that this driver cannot read a secret or a host's settings.
	reasonSettings = "settings"
	reasonRefused  = "refused"
	reasonNotReady = "not-ready"
	reasonGate     = "gate"
)

// afterRejection is the wait before a rejected login is tried again: long enough
// not to lock an account.
const afterRejection = 30 * time.Minute

// A phase is what a running lane needs done. A task that has to have something
// stored before it goes on reports that and ends; the next phase gets a new one.
type phase int

const (
	phaseWork phase = iota
	// phaseHold waits until a job can be launched, and phaseRestart ends a known boot.
	phaseHold
	phaseRestart
	phaseStop
)

func phaseOf(lane *Lane) phase {
	if lane.Stop != "" {
		return phaseStop
	}
	return lane.attempt().phase()
}

func (f *Findings) phase() phase {
	switch {
	case f.Held:
		return phaseHold
	case f.Boot != "":
		return phaseRestart
	}
	return phaseWork
}

// A pace is how closely the run's limits need a job watched.
type pace struct {
	// lookEvery is the longest time between two statuses, or 0 for Follow's own.
	lookEvery time.Duration
	budgeted  bool
}

func paceOf(limits plan.Limits) pace { return pace{limits.NoProgress / 4, len(limits.Budgets) > 0} }

// A task does one phase of an attempt. It shares nothing with the state.
type task struct {
	driver   *driver
	id       attemptID
	phase    phase
	step     *plan.Step
	work     *plan.Work
	job, dir string
	access   hosts.Access
	host     *controller.Host
	// inherited is true if an earlier driver or task may have sent a launch.
	inherited bool
	pace

	report, posted report
	setbacks       int
	cancel         context.CancelFunc
	done           chan struct{}
}

func (d *driver) newTask(lane *Lane, inherited bool) *task {
	s, attempt := d.state, lane.attempt()
	known := report{Findings: attempt.Findings}
	return &task{
		driver: d, id: lane.attemptID(), phase: phaseOf(lane), step: lane.stage.step, work: lane.Work, job: attempt.Job,
		dir: s.plan.Dir(), access: hosts.Access{Host: s.hosts[lane.Work.Host], AgentSocket: s.AgentSocket}, inherited: inherited,
		pace: paceOf(s.limits), report: known, posted: known, done: make(chan struct{}),
	}
}

// do repeats the phase's work until that is over. Work returns an error only
// for what may pass, and so fails nothing.
func (t *task) do(ctx context.Context) {
	work := map[plan.Kind]func(context.Context) error{
		plan.KindJob: t.runJob, plan.KindReady: t.awaitHost, plan.KindReboot: t.reboot, plan.KindGate: t.runGate,
	}[t.step.Kind]
	switch t.phase {
	case phaseStop:
		work = t.stopJob
	case phaseHold:
		work = t.holdJob
	}
	for ctx.Err() == nil {
		err := t.driver.use(t.access, func(host *controller.Host) error {
			t.host = host
			err := work(ctx)
			if errors.Is(err, errSeen) && t.report.Reason == string(controller.ReasonAuth) {
				// Only a login tells a wrong password from a host that is not up yet.
				_, err = host.Ready(ctx, controller.ReadyOptions{Dir: t.dir})
				return cmp.Or(err, errSeen)
			}
			return err
		})
		if verdict, isVerdict := errors.AsType[*failure](err); isVerdict {
			t.end(controller.Failed, verdict.reason, verdict.Error())
			return
		} else if err == nil || ctx.Err() != nil {
			return
		}
		t.setBack(err)
		t.backOff(ctx)
	}
}

// A failure is evidence that an attempt has failed.
type failure struct {
	reason string
	error
}

// A passwordWanted is a refusal that a driver with the password would not get.
type passwordWanted struct{ cause string }

func (p passwordWanted) Error() string { return "the daemon lacks a password: " + p.cause }

// wantsPassword returns a passwordWanted if that explains a refusal. Only the
// daemon waits for a better driver; a person's own command has said its last word.
func (t *task) wantsPassword(refusal error) error {
	if t.driver.pool == nil {
		return nil
	} else if marker.HasCode(refusal, marker.CodeSudoPassword) {
		return passwordWanted{refusal.Error()}
	}
	var ref secret.Ref
	if job := t.work.Job(false); job.RunAs == marker.RunAsPassword {
		ref = t.access.Password()
	} else if job.Sudo {
		ref = cmp.Or(t.access.Host.SudoPasswordRef, t.access.Host.PasswordRef)
	}
	if ref != "" {
		if _, err := ref.Resolve(); err != nil {
			return passwordWanted{err.Error()}
		}
	}
	return nil
}

// errSeen is a setback that the report already tells of.
var errSeen = errors.New("the job cannot be read")

func (t *task) setBack(err error) {
	if t.report.rejected = false; errors.Is(err, errSeen) {
		return
	}
	reason := reasonSettings
	t.report.rejected = errors.As(err, new(passwordWanted))
	if failure, ok := errors.AsType[*transport.Error](err); ok && failure.Kind != transport.Config {
		reason, t.report.rejected = string(failure.Kind), failure.PasswordRejected
	} else if controller.CouldNotLook(err) || errors.As(err, new(*marker.Error)) {
		reason = string(controller.ReasonUnreadable)
	}
	hint := controller.Hint(err)
	if reason == reasonSettings || reason == string(controller.ReasonAuth) {
		hint = cmp.Or(hint, `"jobmon run attach" tries again, with that terminal's environment`)
	}
	t.see(controller.Unknown, reason, err.Error(), hint)
}

func (t *task) backOff(ctx context.Context) {
	wait := min(200*time.Millisecond<<min(t.setbacks, 8), 10*time.Second)
	t.setbacks++
	if t.report.rejected {
		wait = afterRejection
	}
	pause.For(ctx, wait)
}

func (t *task) see(verdict controller.Verdict, reason, detail, hint string) {
	t.report.Status, t.report.Reason, t.report.Detail, t.report.Hint = verdict, reason, oneLine("%s", detail), oneLine("%s", hint)
	t.post()
}

func (t *task) end(verdict controller.Verdict, reason, detail string) {
	t.report.ended = true
	t.see(verdict, reason, detail, "")
}

// post hands the report to the driver, if it says anything new.
func (t *task) post() {
	now, before := t.report, t.posted
	if reflect.DeepEqual(now, before) {
		return
	}
	t.posted = now
	urgent := now.ended || now.Held != before.Held || now.Boot != before.Boot || now.Status != before.Status ||
		t.budgeted && !reflect.DeepEqual(now.Counts, before.Counts) || t.lookEvery > 0 && t.lookEvery < 4*reportEvery
	t.driver.post(t.id, now, urgent)
}

// onWindows asks the host only if a script depends on its shell.
func (t *task) onWindows(ctx context.Context) (bool, error) {
	if !slices.ContainsFunc(t.work.Scripts(), plan.Script.NeedsShell) {
		return false, nil
	}
	return t.host.Windows(ctx)
}
