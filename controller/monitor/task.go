package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/advice"
	"jobmon/controller/monitor/hosts"
	"jobmon/internal/secret"
)

const (
	maxCollected = 64 << 10
	// maxAdviceLogs is how much output a model sees.
	maxAdviceLogs = 8 << 10
	// logsPatience bounds the collecting of logs.
	logsPatience = time.Minute
	// actPatience is how long an act waits for a host, beyond its own time limit.
	actPatience = 5 * time.Minute
)

// A task is a monitor's next dealing with the outside. It runs under the
// monitor's lease and in no transaction, and leaves the record as it is.
type task func(ctx context.Context) outcome

// An outcome records what a task found.
type outcome func(*turn)

// begin chooses the task. What must not happen twice, it first marks as begun.
func (s *Service) begin(t *turn) (task, error) {
	r := t.record
	switch {
	case r.Act != nil && !t.actCanWait():
		r.Act.Waited = false
		return func(ctx context.Context) outcome { return s.perform(ctx, r, true) }, nil
	case r.Request != "" && t.approvedUnseen():
		return func(ctx context.Context) outcome {
			checked := s.checkOnce(ctx, r)
			return func(t *turn) {
				if checked(t); t.Request != "" {
					t.Confirmed = t.tx.Now
				}
			}
		}, t.err
	case r.Request != "" && t.useAnswer():
		return func(ctx context.Context) outcome { return s.perform(ctx, r, false) }, t.save(r.due)
	case len(r.Chores) > 0:
		return func(ctx context.Context) outcome {
			done := s.chore(ctx, r, r.Chores[0])
			return func(t *turn) { done(t); t.Chores = t.Chores[1:] }
		}, t.err
	case r.Consult:
		r.Consult, r.Consulted = false, true
		return func(ctx context.Context) outcome { return s.consult(ctx, r) }, t.save(r.due)
	case r.Ended != "":
		return func(context.Context) outcome { return func(*turn) {} }, t.err
	}
	if r.Act != nil {
		r.Act.Waited = true
	}
	return func(ctx context.Context) outcome { return s.checkOnce(ctx, r) }, t.err
}

func (s *Service) checkOnce(ctx context.Context, r *record) outcome {
	began := time.Now()
	reading, _ := s.look(ctx, r) // the reading says it
	return func(t *turn) { t.checked(reading, began) }
}

func (s *Service) chore(ctx context.Context, r *record, action Action) outcome {
	if action.Type == ActionNotify {
		return func(t *turn) {
			if action.Message != "" {
				t.announce(EventNotify, s.scrubber(r).line(action.Message), "", "")
			} else {
				t.note(eventActed, "notify: the monitor's own message has said it", nil)
			}
		}
	}
	logs, err := s.logs(ctx, r, maxCollected)
	return func(t *turn) {
		if err != nil {
			t.note(eventActFailed, "collect_logs: "+err.Error(), nil)
		} else {
			t.note(eventLogs, fmt.Sprintf("collect_logs: kept the end of %d log(s)", len(logs)), logs)
		}
	}
}

func (s *Service) logs(ctx context.Context, r *record, limit int) ([]Log, error) {
	source, ok := s.sources[r.Spec.Source.Type].(LogSource)
	if !ok {
		return []Log{{Name: "last reading", Text: r.Reading.summary()}}, nil
	}
	ctx, stop := context.WithTimeout(ctx, logsPatience)
	defer stop()
	logs, err := source.Logs(ctx, r.subject())
	if err != nil {
		return nil, errors.New(s.scrubber(r).line(err.Error()))
	}
	var inherited []secret.Ref
	if access := r.Spec.Source.Access; access != nil && isLocal(access) {
		if inherited, err = s.inheritedSecrets(ctx); err != nil {
			return nil, err
		}
	}
	return s.scrubber(r, inherited...).logs(logs, limit), nil
}

// perform takes the record's act a step further. Resumed is true if an earlier
// step, perhaps of a daemon that has died, may have done any part of it.
func (s *Service) perform(ctx context.Context, r *record, resumed bool) outcome {
	if r.Act == nil {
		return func(*turn) {} // it was rejected
	}
	subject := r.subject()
	subject.Pin = r.Act.Pin
	github, onGitHub := s.sources[subject.Type].(githubSource)
	switch {
	case RiskOf(r.Act.Type) == Forbidden:
		return s.failure(r, errors.New("an action of this type cannot run"))
	case RiskOf(r.Act.Type) == Unattended:
		done := s.chore(ctx, r, r.Act.Action)
		return func(t *turn) { done(t); t.acted("done", "", false) }
	case r.Act.Type != ActionRerun || !onGitHub:
		return s.performJob(ctx, r, subject, resumed)
	case resumed:
		return s.failure(r, errors.New("a daemon stopped while sending it; it is not sent again"))
	}
	pin, result, err := github.rerun(ctx, subject)
	if err != nil {
		return s.failure(r, err)
	}
	return func(t *turn) { t.acted(result, pin, false) }
}

func (s *Service) failure(r *record, err error) outcome {
	text := s.scrubber(r).line(err.Error())
	return func(t *turn) { t.acted(text, "", true) }
}

// performJob is safe to repeat, since the act's job has one id.
func (s *Service) performJob(ctx context.Context, r *record, subject *Subject, resumed bool) outcome {
	a := r.Act
	job, access := a.job(a.Job, subject.Dir), cmp.Or(a.Access, subject.Access)
	var status controller.Status
	err := s.pool.Use(ctx, access, func(line *hosts.Line) error { return line.Reach(ctx, a.Since) })
	if err == nil && a.Type == ActionRerun {
		job, err = jobSource{s.pool}.again(ctx, subject)
		job.ID = a.Job
	}
	if err == nil {
		err = s.pool.Use(ctx, access, func(line *hosts.Line) (err error) {
			if a.Started {
				status, err = line.Status(ctx, a.Job)
				return err
			}
			launched, err := line.Launch(ctx, job)
			status = launched.Status
			return err
		})
	}
	concluded := s.concludeJob(r, access.Host.Name, status, err, resumed)
	if err != nil || a.Started {
		return concluded
	}
	return func(t *turn) {
		concluded(t)
		ticket := newTicket(access, job)
		ticket.quiet = a.Type != ActionLaunch
		t.keep(ticket.admit(t.tx, ticketStarted))
	}
}

// concludeJob ends the act, unless its job is still to be waited for.
func (s *Service) concludeJob(r *record, host string, status controller.Status, err error, resumed bool) outcome {
	a := r.Act
	name := fmt.Sprintf("job %s on %s", a.Job, host)
	inDoubt := errors.As(err, new(*controller.UncertainError)) || resumed && controller.CouldNotLook(err)
	switch {
	case err != nil && !inDoubt:
		return s.failure(r, err)
	case err == nil && a.Type == ActionRerun:
		return func(t *turn) { t.acted("started "+name, a.Job, false) }
	case err == nil && a.Type == ActionLaunch:
		return func(t *turn) { t.acted("started "+name, "", false) }
	case status.Status == controller.Done:
		return func(t *turn) { t.acted(name+" is DONE", "", false) }
	case status.Final:
		return s.failure(r, fmt.Errorf("%s is %s: %s", name, status.Summary(), status.Detail))
	case time.Since(a.Since) > time.Duration(a.Timeout)+actPatience:
		return s.failure(r, fmt.Errorf("cannot tell what became of %s", name))
	}
	return func(t *turn) { t.Act.Started = t.Act.Started || err == nil }
}

// choices are what a model may name. Parameters come only from the spec.
func (r *record) choices() map[string]Action {
	choices := map[string]Action{ActionNotify: {Type: ActionNotify}, ActionCollectLogs: {Type: ActionCollectLogs}}
	if r.Trigger == controller.Failed && r.Spec.Source.canRerun() == nil {
		choices[ActionRerun] = Action{Type: ActionRerun}
	}
	for _, remedy := range slices.Backward(r.remedies()) {
		choices[remedy.Type] = remedy
	}
	return choices
}

func (s *Service) consult(ctx context.Context, r *record) outcome {
	advisor := s.settings().Advisor
	if !advisor.Enabled {
		return func(*turn) {}
	}
	scrub, choices := s.scrubber(r), r.choices()
	if r.Spec.Source.Type == TypeJob && s.refusesRerun(ctx, r) != nil {
		delete(choices, ActionRerun)
	}
	logs, _ := s.logs(ctx, r, maxAdviceLogs) // the model can do without
	facts := map[string]any{"source_type": r.Spec.Source.Type, "attempt": r.Reruns + 1, "logs": logs}
	for key, text := range map[string]string{
		"status": r.Reading.summary(), "phase": r.Reading.Phase, "progress": r.Reading.Progress, "remedies_tried": fmt.Sprintf("%q", r.Remedies),
	} {
		facts[key] = scrub.output(text, 2*maxDetail)
	}
	answer, err := advice.Ask(ctx, advisor, facts, slices.Sorted(maps.Keys(choices)))
	if err != nil {
		return func(t *turn) { t.note(eventNoAdvice, scrub.line(err.Error()), nil) }
	}
	reason := scrub.line(answer.Reason)
	return func(t *turn) {
		t.note(eventAdvice, answer.Action+": "+reason, nil)
		if action, named := choices[answer.Action]; named {
			if action.Type == ActionNotify {
				action.Message = "the model says: " + reason
			}
			t.ask(Proposal{Action: action, Remedy: action.remedies(t.Trigger), Advised: true}, ", as a model advises")
		}
	}
}
