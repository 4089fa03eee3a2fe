package controller

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"jobmon/controller/link"
	"jobmon/marker"
)

// DefaultWatchEvery is the time between two samples.
const DefaultWatchEvery = 5 * time.Minute

// A Sample is a status with some plain facts beside it, which change no verdict.
type Sample struct {
	Status
	// Runner is "up" or "down": whether the command's very process exists.
	Runner Text `json:"runner"`
	// QuietMinutes is the age of the newest output or change in a repository.
	QuietMinutes *int `json:"quiet_min"`
	// Repos counts the git repositories, and Dirty and Commits sum over them.
	Repos   *int `json:"repos"`
	Dirty   *int `json:"dirty"`
	Commits *int `json:"commits"`
	// Problems says what could not be measured.
	Problems []Text `json:"problems,omitempty"`
}

// Line returns the status line, with the facts after it.
func (s *Sample) Line() string {
	number := func(n *int, unit string) string {
		if n == nil {
			return "?"
		}
		return strconv.Itoa(*n) + unit
	}
	return fmt.Sprintf("%s | runner=%s | quiet=%s | repos=%s | dirty=%s | commits=%s", s.Status.Line(),
		s.Runner.Field(), number(s.QuietMinutes, "m"), number(s.Repos, ""), number(s.Dirty, ""), number(s.Commits, ""))
}

// Sample takes one sample. The repositories are directories of the host,
// relative to the job's working directory.
func (h *Host) Sample(ctx context.Context, job string, repos []string) (Sample, error) {
	evidence, err := h.Evidence(ctx, job)
	if err != nil {
		return Sample{}, err
	}
	sample := Sample{Status: Classify(evidence)}
	o := evidence.Observation
	if o == nil || o.Damage != "" {
		return sample, nil
	}
	if sample.Runner = "down"; o.Running {
		sample.Runner = "up"
	}
	// Not the log file's own time: heartbeats keep that fresh.
	if !o.State.LastOutput.IsZero() {
		sample.noteChange(o.Now.Since(o.State.LastOutput))
	}
	if len(repos) > 0 {
		request := marker.Request{Repos: &marker.ReposRequest{Dir: o.Job.Dir, Paths: repos}}
		answer, err := h.once(ctx, &link.Call{Request: request, Patience: workPatience})
		if err != nil {
			sample.Problems = append(sample.Problems, clean(err.Error()))
			return sample, context.Cause(ctx)
		}
		sample.Repos = new(0)
		for i, repo := range answer.Repos {
			sample.addRepo(repos[i], repo)
		}
		if *sample.Repos == 0 {
			sample.Repos = nil // git may be missing
		}
	}
	return sample, nil
}

func (s *Sample) noteChange(age time.Duration) {
	if minutes := int(age / time.Minute); s.QuietMinutes == nil || minutes < *s.QuietMinutes {
		s.QuietMinutes = &minutes
	}
}

func (s *Sample) addRepo(path string, repo marker.Repo) {
	if repo.Quiet != nil {
		s.noteChange(*repo.Quiet)
	}
	if repo.Dirty != nil && repo.Commits != nil {
		*s.Repos++
		s.Dirty, s.Commits = new(*cmp.Or(s.Dirty, new(0))+*repo.Dirty), new(*cmp.Or(s.Commits, new(0))+*repo.Commits)
	}
	if repo.Problem != "" {
		s.Problems = append(s.Problems, clean(path+": "+repo.Problem))
	}
}

// WatchOptions say how to watch.
type WatchOptions struct {
	// Every defaults to DefaultWatchEvery, or a tenth of For if that is less.
	Every time.Duration
	Repos []string
	// For ends the watch after that time. Zero means at the verdict only.
	For time.Duration
	// RequireRunning demands that the command be seen running throughout.
	RequireRunning bool
	// RequireProgress demands progress at least once in each ProgressTimeout,
	// which defaults to For, or to the job's stall threshold if that is less.
	RequireProgress bool
	ProgressTimeout time.Duration
}

// A WatchReport is how a watch ended.
type WatchReport struct {
	// Passed is true if no requirement broke and the job has not failed.
	Passed bool `json:"passed"`
	// Broken holds the first breach of each requirement, or the job's own failure.
	Broken  []string `json:"broken"`
	Samples int      `json:"samples"`
	Watched Seconds  `json:"watched_s"`
	Last    Sample   `json:"last"`
}

// Watch passes a sample to emit now, at each interval, and at its end: when the
// status is Final, the time is up, or a requirement breaks.
func (h *Host) Watch(ctx context.Context, job string, options WatchOptions, emit func(Sample) error) (WatchReport, error) {
	w := &watcher{options: options, began: time.Now(), alarm: make(chan struct{}, 1), report: WatchReport{Broken: []string{}}}
	every := options.Every
	if every == 0 {
		every = min(DefaultWatchEvery, cmp.Or(options.For/10, DefaultWatchEvery))
	}
	var timeUp <-chan time.Time
	if options.For > 0 {
		timeUp = time.After(options.For)
	}
	following, stop := context.WithCancel(ctx)
	var follower sync.WaitGroup
	defer follower.Wait()
	defer stop()
	tick := time.NewTicker(every)
	defer tick.Stop()
	for last, followed := false, false; ; {
		sample, err := h.Sample(ctx, job, options.Repos)
		if err == nil {
			err = emit(sample)
		}
		if err != nil {
			return WatchReport{}, err
		}
		if report, over := w.take(sample, last); over {
			return report, nil
		}
		// Following keeps probes sampled and requirements checked between samples.
		if !followed && sample.Runner != "" {
			job, followed = string(sample.Job), true
			follower.Go(func() { _, _ = h.Follow(following, string(sample.Job), w.check) })
		}
		select {
		case <-ctx.Done():
			return WatchReport{}, context.Cause(ctx)
		case <-tick.C:
			last = options.For > 0 && time.Since(w.began) >= options.For
		case <-w.alarm:
		case <-timeUp:
			last = true
		}
	}
}

type watcher struct {
	options WatchOptions
	began   time.Time
	// alarm calls for a sample out of turn.
	alarm chan struct{}

	mu                         sync.Mutex
	report                     WatchReport
	notRunning, notProgressing bool
	// advanced is the last progress, or the start of the watch.
	advanced time.Time
}

func (w *watcher) take(sample Sample, last bool) (report WatchReport, over bool) {
	w.check(sample.Status)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.report.Samples++
	w.report.Last, w.report.Watched = sample, Seconds(time.Since(w.began))
	if sample.Final && sample.Status.Status != Done && len(w.report.Broken) == 0 {
		w.report.Broken = append(w.report.Broken, "the job is "+sample.Summary())
	}
	w.report.Passed = len(w.report.Broken) == 0
	return w.report, last || sample.Final || len(w.report.Broken) > 0
}

// check holds a status against the requirements. What cannot be seen does not meet them.
func (w *watcher) check(status Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if status.LastProgress != nil {
		if at := status.CheckedAt.Add(-time.Duration(*status.LastProgress)); at.After(w.advanced) {
			w.advanced = at
		}
	}
	breach := func(done *bool, format string, args ...any) {
		if !*done {
			*done, w.report.Broken = true, append(w.report.Broken, fmt.Sprintf(format, args...))
		}
	}
	if w.options.RequireRunning && (status.Liveness == nil || !*status.Liveness) {
		breach(&w.notRunning, "require-running: after %s the job was not seen running: it is %s", seconds(now.Sub(w.began)), status.Summary())
	}
	if w.options.RequireProgress && !status.Status.Settled() {
		limit := cmp.Or(w.options.ProgressTimeout, w.options.For)
		quiet := min(now.Sub(w.advanced), now.Sub(w.began))
		if limit > 0 && quiet >= limit || w.options.ProgressTimeout == 0 && status.Status == Stalled {
			breach(&w.notProgressing, "require-progress: no progress seen in %s of watching; the job is %s", seconds(quiet), status.Summary())
		}
	}
	if status.Final || len(w.report.Broken) > 0 {
		select {
		case w.alarm <- struct{}{}:
		default:
		}
	}
}
