package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/github"
	"jobmon/internal/secret"
)

// maxJobLogs is how many failed jobs have their logs collected.
const maxJobLogs = 4

// githubSource follows a run's latest attempt, whose number is the pin.
type githubSource struct{ client *github.Client }

func githubLogin(subject *Subject, ref secret.Ref) (login github.Login, err error) {
	if login.API = subject.APIURL; ref != "" {
		login.Token, err = ref.Resolve()
		login.Token = strings.TrimSpace(login.Token)
	}
	return login, err
}

func githubRun(subject *Subject) (login github.Login, ref github.Ref, attempt int, err error) {
	attempt, _ = strconv.Atoi(subject.Pin) // none yet is 0
	if ref, err = github.ParseRef(subject.Reference); err == nil {
		login, err = githubLogin(subject, subject.CredentialRef)
	}
	return login, ref, attempt, err
}

func (s githubSource) Observe(ctx context.Context, subject *Subject) (Reading, error) {
	login, ref, wanted, err := githubRun(subject)
	if err != nil {
		return Reading{
			Status: controller.Unknown, Reason: string(controller.ReasonAuth), Detail: err.Error(),
			Hint: "the daemon has its own environment: keep the token in a file: or keychain: reference",
		}, nil
	}
	run, err := s.client.Run(ctx, login, ref)
	if err != nil {
		return githubUnread(err), nil
	}
	if run.Attempt < wanted {
		return Reading{Status: controller.Working, Detail: fmt.Sprintf("attempt %d has not begun", wanted), timed: true}, nil
	}
	reading := Reading{Status: controller.Working, Began: run.Started, Pin: strconv.Itoa(run.Attempt), Phase: run.Status}
	if run.Page != "" {
		reading.Hint = "see " + run.Page
	}
	if run.Status == "completed" {
		conclude(&reading, run)
		return reading, nil
	}
	jobs, err := s.client.Jobs(ctx, login, ref, run.Attempt)
	if err != nil {
		unread := githubUnread(err)
		unread.Began, unread.Pin = reading.Began, reading.Pin
		return unread, nil
	}
	measure(&reading, run, jobs)
	return reading, nil
}

func githubUnread(err error) Reading {
	reading := unreadable(err)
	switch refusal, _ := errors.AsType[*github.Error](err); {
	case refusal == nil:
		reading.Reason = string(controller.ReasonUnreachable)
	case !refusal.Until.IsZero():
		reading.Reason, reading.Hint = "rate-limit", "wait, or give the monitor a longer every"
	case refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden:
		reading.Reason, reading.Hint = string(controller.ReasonAuth), "renew the token of credential_ref, which must be able to read Actions"
	case refusal.Status == http.StatusNotFound:
		reading.Reason, reading.Hint = "not-found", "check the reference; GitHub also says this to a token that may not see the repository"
	}
	return reading
}

func conclude(reading *Reading, run github.Run) {
	reading.Reason, reading.Detail = run.Conclusion, fmt.Sprintf("attempt %d concluded with %s", run.Attempt, cmp.Or(run.Conclusion, "nothing"))
	switch run.Conclusion {
	case "success":
		reading.Status, reading.Reason = controller.Done, ""
	case "neutral", "skipped":
		reading.Status = controller.Done
	case "failure", "timed_out", "startup_failure":
		reading.Status = controller.Failed
	case "cancelled":
		reading.Status, reading.Reason, reading.Canceled = controller.Failed, string(controller.ReasonCanceled), true
	default:
		// action_required and stale say nothing of how the work went.
		reading.Status, reading.Reason, reading.Lasting = controller.Unknown, "inconclusive", run.Conclusion != ""
	}
}

// measure takes progress from the jobs and steps that have begun and ended.
func measure(reading *Reading, run github.Run, jobs []github.Job) {
	var jobsDone, jobsBegun, stepsDone int
	var latest time.Time
	for _, job := range jobs {
		latest = later(latest, later(job.Started, job.Completed))
		switch job.Status {
		case "completed":
			jobsDone++
		case "in_progress":
			jobsBegun, reading.Phase = jobsBegun+1, job.Name
		}
		for _, step := range job.Steps {
			if latest = later(latest, later(step.Started, step.Completed)); step.Status == "completed" {
				stepsDone++
			}
		}
	}
	if latest.IsZero() {
		latest = run.Updated
	}
	reading.Progress = fmt.Sprintf("%d/%d jobs, %d running, %d steps", jobsDone, len(jobs), jobsBegun, stepsDone)
	reading.timed, reading.advanced = true, later(latest, run.Started)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (s githubSource) Logs(ctx context.Context, subject *Subject) (logs []Log, err error) {
	login, ref, attempt, err := githubRun(subject)
	if err != nil {
		return nil, err
	}
	jobs, err := s.client.Jobs(ctx, login, ref, attempt)
	for _, job := range jobs {
		if job.Failed() && len(logs) < maxJobLogs {
			text, err := s.client.Log(ctx, login, ref, job.ID)
			if err != nil {
				text = "the log could not be read: " + err.Error()
			}
			logs = append(logs, Log{Name: job.Name, Text: text})
		}
	}
	return logs, err
}

// rerun is not safe to repeat. It returns the pin to follow.
func (s githubSource) rerun(ctx context.Context, subject *Subject) (pin, outcome string, err error) {
	read, ref, attempt, err := githubRun(subject)
	if err = cmp.Or(err, subject.canRerun()); err != nil {
		return "", "", err
	}
	write, err := githubLogin(subject, subject.WriteCredentialRef)
	if err != nil {
		return "", "", err
	}
	next, sent, err := s.client.RerunFailed(ctx, read, write, ref, attempt)
	if outcome = "sent"; !sent {
		outcome = "not sent, since the run had been restarted already"
	}
	return strconv.Itoa(next), outcome, err
}
