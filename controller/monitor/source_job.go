package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/logtext"
	"jobmon/controller/monitor/hosts"
	"jobmon/marker"
)

const (
	logLines = 200
	// maxLogRead bounds the memory for a job with very long lines.
	maxLogRead = 4 << 20
)

// jobSource passes on what the classifier says, and adds no opinion.
type jobSource struct{ pool *hosts.Pool }

func (s jobSource) evidence(ctx context.Context, subject *Subject) (evidence controller.Evidence, err error) {
	err = s.pool.Use(ctx, subject.Access, func(line *hosts.Line) (err error) {
		evidence, err = line.Look(ctx, cmp.Or(subject.Pin, subject.Reference), subject.Insisted)
		return err
	})
	return evidence, err
}

func (s jobSource) Observe(ctx context.Context, subject *Subject) (Reading, error) {
	evidence, err := s.evidence(ctx, subject)
	if err != nil && !marker.HasCode(err, marker.CodeNoSuchJob) {
		return Reading{}, err
	}
	// Once a job is removed, its id can be the prefix or the name of another.
	if o := evidence.Observation; err != nil || o != nil && subject.Pin != "" && o.Job.Spec.ID != subject.Pin {
		detail := fmt.Sprintf("%s has no job %s", subject.Host, cmp.Or(subject.Pin, subject.Reference))
		return Reading{Status: controller.Unknown, Reason: reasonRemoved, Detail: detail, Gone: true}, nil
	}
	status := controller.Classify(evidence)
	reading := Reading{
		Status: status.Status, Reason: string(status.Reason), Detail: string(status.Detail), Hint: string(status.Hint),
		Phase: string(status.Phase), Progress: string(status.Progress), Pin: cmp.Or(subject.Pin, string(status.Job)), Job: &status,
		Canceled: status.Reason == controller.ReasonCanceled, Lasting: status.Final && !status.Status.Settled(), again: pace(&status),
	}
	if o := evidence.Observation; o != nil {
		reading.timeout = o.Job.Spec.Timeout
	}
	switch {
	case status.Status.Settled():
		reading.Began = *status.StartedAt
	case status.Elapsed != nil:
		reading.Began = status.CheckedAt.Add(-time.Duration(*status.Elapsed))
	}
	if reading.Hint == "" && evidence.Failure.Reason == controller.ReasonAuth {
		reading.Hint = "the daemon cannot ask, and has its own environment: give the host a key or a password_ref"
	}
	return reading, nil
}

// pace keeps up with the job's own threshold and with the probes that only a controller reads.
func pace(status *controller.Status) time.Duration {
	switch {
	case status.StallAfter == nil:
		return 0
	case status.Reason == controller.ReasonVerify && !status.Final:
		return 2 * time.Second
	case status.Probe != nil:
		return max(marker.SampleEvery(time.Duration(*status.StallAfter)), time.Duration(shortestEvery))
	}
	return max(time.Duration(*status.StallAfter)/2, time.Second)
}

func (s jobSource) Logs(ctx context.Context, subject *Subject) ([]Log, error) {
	var text []byte
	reader := logtext.Reader{Emit: func(line logtext.Line) {
		if text = line.AppendTo(text); len(text) > maxLogRead {
			text = text[len(text)/2:]
		}
	}}
	err := s.pool.Use(ctx, subject.Access, func(line *hosts.Line) error {
		if err := line.Reach(ctx, subject.Insisted); err != nil {
			return err
		}
		_, err := line.Logs(ctx, subject.Pin, controller.LogOptions{Last: new(logLines)}, func(chunk controller.Chunk) error {
			reader.CodePage = chunk.CodePage
			reader.Read(chunk.Records)
			return nil
		})
		return err
	})
	reader.Flush(true)
	return []Log{{Name: subject.Pin, Text: string(text)}}, err
}

var errNoRerun = errors.New("cannot be rerun from the host's record; use a launch action")

// refusesRerun says why a monitor's job can never be rerun. It is nil also if the host cannot be asked.
func (s *Service) refusesRerun(ctx context.Context, r *record) error {
	if _, err := (jobSource{s.pool}).again(ctx, r.subject()); errors.Is(err, errNoRerun) {
		return err
	}
	return nil
}

// again returns the launch that repeats a job. The host's word is not enough
// for anything that would need a file, a secret or a probe of this machine.
func (s jobSource) again(ctx context.Context, subject *Subject) (controller.Job, error) {
	evidence, err := s.evidence(ctx, subject)
	if err != nil {
		return controller.Job{}, err
	} else if evidence.Observation == nil {
		return controller.Job{}, errors.New(evidence.Failure.Detail)
	}
	spec := &evidence.Observation.Job.Spec
	job := controller.Job{
		Name: spec.Name, Command: spec.Command, Dir: cmp.Or(string(spec.Dir), "."), Env: spec.Env, Timeout: spec.Timeout, Grace: spec.Grace,
		OKExit: spec.OKExit, StallAfter: spec.StallAfter, ProgressRegex: spec.ProgressRegex, VerifyTimeout: spec.VerifyTimeout,
		Cleanup: spec.Cleanup, OnReboot: spec.OnReboot, MaxAttempts: spec.MaxAttempts, LocalDir: subject.Dir,
	}
	for _, probe := range spec.Verify {
		job.Verify = append(job.Verify, probe.Text)
	}
	if spec.Progress != nil {
		job.Progress = spec.Progress.Text
	}
	var needs []string
	need := func(what string, has bool) {
		if has {
			needs = append(needs, what)
		}
	}
	need("uploads", evidence.Observation.Job.Uploads != "") // the spec does not list a script that was sent unasked
	need("secrets", len(spec.SecretNames) > 0)
	need("another account", spec.Sudo || spec.RunAs != "")
	need("a probe that the controller runs", slices.ContainsFunc(job.Verify, runsOnController) || job.Progress != "" && runsOnController(job.Progress))
	if len(needs) > 0 {
		return job, fmt.Errorf("a job with %s %w", strings.Join(needs, " and "), errNoRerun)
	}
	return job, nil
}
