package github

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

// DefaultAPI is the API of github.com.
const DefaultAPI = "https://api.github.com"

const (
	maxJobPages = 30
	// logWindow is how much of a log's end is kept.
	logWindow = 256 << 10
)

// A Ref names a run.
type Ref struct{ Repository, ID string }

var refForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\w[\w.-]*/[\w.-]*[\w-][\w.-]*)/([1-9]\d*)$`) })

// ParseRef reads OWNER/REPO/RUN_ID.
func ParseRef(text string) (Ref, error) {
	parts := refForm().FindStringSubmatch(text)
	if parts == nil {
		return Ref{}, errors.New("write OWNER/REPO/RUN_ID, as in octo/app/123")
	}
	return Ref{parts[1], parts[2]}, nil
}

func (r Ref) url(login Login, format string, args ...any) string {
	return strings.TrimRight(login.API, "/") + "/repos/" + r.Repository + "/actions/" + fmt.Sprintf(format, args...)
}

// A Run is the latest attempt of a workflow run.
type Run struct {
	Status     string    `json:"status"`
	Conclusion string    `json:"conclusion"`
	Attempt    int       `json:"run_attempt"`
	Created    time.Time `json:"created_at"`
	// Started is when this attempt began.
	Started time.Time `json:"run_started_at"`
	Updated time.Time `json:"updated_at"`
	Page    string    `json:"html_url"`
}

// A Step is a part of a job.
type Step struct {
	Name       string    `json:"name"`
	Status     string    `json:"status"`
	Conclusion string    `json:"conclusion"`
	Started    time.Time `json:"started_at"`
	Completed  time.Time `json:"completed_at"`
}

// A Job is a part of a run.
type Job struct {
	Step
	ID    int64  `json:"id"`
	Steps []Step `json:"steps"`
}

// Failed reports whether the job or step ended badly by itself.
func (s *Step) Failed() bool { return s.Conclusion == "failure" || s.Conclusion == "timed_out" }

// Run reads a run.
func (c *Client) Run(ctx context.Context, login Login, ref Ref) (run Run, err error) {
	err = c.inTurn(ctx, login, func() (err error) {
		run, err = c.run(ctx, login, ref)
		return err
	})
	return run, err
}

func (c *Client) run(ctx context.Context, login Login, ref Ref) (run Run, err error) {
	if _, err = c.get(ctx, login, ref.url(login, "runs/%s", ref.ID), &run); err == nil && run.Status == "" {
		err = errors.New("the reply is no workflow run; check api_url")
	}
	if run.Attempt = max(run.Attempt, 1); run.Started.IsZero() {
		run.Started = run.Created
	}
	return run, err
}

// Jobs reads the jobs of one attempt. One that has not begun has none.
func (c *Client) Jobs(ctx context.Context, login Login, ref Ref, attempt int) (jobs []Job, err error) {
	err = c.inTurn(ctx, login, func() (err error) {
		next := ref.url(login, "runs/%s/attempts/%d/jobs?per_page=100", ref.ID, attempt)
		for pages := 0; next != ""; pages++ {
			if pages == maxJobPages {
				return fmt.Errorf("the run has more than %d pages of jobs", maxJobPages)
			}
			var page struct{ Jobs []Job }
			if next, err = c.get(ctx, login, next, &page); err != nil {
				return err
			}
			jobs = append(jobs, page.Jobs...)
		}
		return nil
	})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound && len(jobs) == 0 {
		return nil, nil
	}
	return jobs, err
}

// Log returns the end of a job's log.
func (c *Client) Log(ctx context.Context, login Login, ref Ref, job int64) (string, error) {
	var end window
	err := c.do(ctx, login, http.MethodGet, ref.url(login, "jobs/%d/logs", job), "", func(reply *http.Response) error {
		_, err := io.Copy(&end, reply.Body)
		return err
	})
	return string(end), err
}

// A window keeps at least the last logWindow bytes written to it.
type window []byte

func (w *window) Write(data []byte) (int, error) {
	if *w = append(*w, data...); len(*w) > 2*logWindow {
		*w = append((*w)[:0], (*w)[len(*w)-logWindow:]...)
	}
	return len(data), nil
}

// RerunFailed sends one request to rerun the failed jobs of an attempt, and
// returns the attempt to follow. If a later one exists, it sends nothing.
func (c *Client) RerunFailed(ctx context.Context, read, write Login, ref Ref, attempt int) (next int, sent bool, err error) {
	run, err := c.run(ctx, read, ref)
	if err != nil || run.Attempt > attempt {
		return run.Attempt, false, err
	}
	err = c.do(ctx, write, http.MethodPost, ref.url(write, "runs/%s/rerun-failed-jobs", ref.ID), "", func(*http.Response) error { return nil })
	return attempt + 1, err == nil, err
}
