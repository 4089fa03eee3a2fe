package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
)

// actPatience is how long an act waits for a host, beyond its own time limit.
const actPatience = 5 * time.Minute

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
		t.keep(t.listJob(a, access, job))
	}
}

// listJob puts the job that an act has started on the controller's list.
func (t *turn) listJob(a *act, access *hosts.Access, job controller.Job) error {
	ticket := newTicket(access, job)
	ticket.quiet = a.Type != ActionLaunch
	if t.Launched && a.Type == ActionRerun {
		// This monitor lists the job that it follows, so it is the old one that needs another.
		if _, err := t.tx.Exec(`UPDATE monitors SET key = ? WHERE id = ?`, ticket.key(), t.id); err != nil {
			return err
		}
		ticket.Job, ticket.At = a.Pin, t.created.Add(-time.Millisecond)
	}
	return ticket.admit(t.tx, ticketStarted)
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
	case (err != nil || status.Status == controller.Unknown) && time.Since(a.Since) > time.Duration(a.Timeout)+actPatience:
		return s.failure(r, fmt.Errorf("cannot tell what became of %s", name))
	}
	return func(t *turn) { t.Act.Started = t.Act.Started || err == nil }
}
