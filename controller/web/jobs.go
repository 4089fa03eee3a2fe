package web

import (
	"cmp"
	"net/http"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/internal/secret"
	"jobmon/internal/yamlfile"
	"jobmon/marker"
)

const (
	jobsPath = "/hosts/{host}/jobs"
	jobPath  = jobsPath + "/{job}"
)

// A launchRequest has the flags of "jobmon launch".
type launchRequest struct {
	Command       []string              `json:"command"`
	ID            string                `json:"id"`
	Name          string                `json:"name"`
	Dir           string                `json:"dir"`
	Env           []string              `json:"env" doc:"NAME=VALUE pairs."`
	SecretEnv     map[string]secret.Ref `json:"secret_env"`
	Upload        []string              `json:"upload" doc:"Paths on the server's machine."`
	Sudo          bool                  `json:"sudo"`
	RunAs         string                `json:"run_as"`
	Timeout       yamlfile.Duration     `json:"timeout"`
	Grace         yamlfile.Duration     `json:"grace"`
	OKExit        []uint32              `json:"ok_exit"`
	StallAfter    yamlfile.Duration     `json:"stall_after"`
	Progress      string                `json:"progress"`
	ProgressRegex string                `json:"progress_regex"`
	Verify        []string              `json:"verify"`
	VerifyTimeout yamlfile.Duration     `json:"verify_timeout"`
	Cleanup       string                `json:"cleanup"`
	Ready         []string              `json:"ready"`
	ReadyTimeout  yamlfile.Duration     `json:"ready_timeout"`
	OnReboot      marker.RebootPolicy   `json:"on_reboot"`
	MaxAttempts   int                   `json:"max_attempts"`
}

func (r *launchRequest) job(localDir string) controller.Job {
	return controller.Job{
		Command: r.Command, ID: r.ID, Name: r.Name, Dir: r.Dir, Env: r.Env, SecretEnv: r.SecretEnv, Uploads: r.Upload, Sudo: r.Sudo, RunAs: r.RunAs,
		Timeout: time.Duration(r.Timeout), Grace: time.Duration(r.Grace), OKExit: r.OKExit, StallAfter: time.Duration(r.StallAfter),
		Progress: r.Progress, ProgressRegex: r.ProgressRegex, Verify: r.Verify, VerifyTimeout: time.Duration(r.VerifyTimeout), Cleanup: r.Cleanup,
		Ready: r.Ready, ReadyTimeout: time.Duration(r.ReadyTimeout), OnReboot: r.OnReboot, MaxAttempts: r.MaxAttempts, LocalDir: localDir,
	}
}

type launchReply struct {
	controller.Launched
	Unmonitored string `json:"unmonitored,omitempty" doc:"Why the job runs with no monitor."`
}

type limitQuery struct {
	Limit uint32 `json:"limit" doc:"Only the newest so many."`
}

type waitQuery struct {
	Timeout yamlfile.Duration `json:"timeout" doc:"Reply after this long, with the status of that moment."`
}

type sampleQuery struct {
	Repo []string `json:"repo"`
}

type watchQuery struct {
	Repo            []string          `json:"repo"`
	Every           yamlfile.Duration `json:"every"`
	For             yamlfile.Duration `json:"for"`
	RequireRunning  bool              `json:"require_running"`
	RequireProgress bool              `json:"require_progress"`
	ProgressTimeout yamlfile.Duration `json:"progress_timeout"`
}

func (a *API) jobEndpoints() []endpoint {
	return []endpoint{
		get(jobsPath, "As jobmon list HOST", onHost(a, func(c call, host *controller.Host, in limitQuery) ([]controller.Status, error) {
			return host.List(c, int(in.Limit))
		})),
		post(jobsPath, "As jobmon launch", onHost(a, a.launch)),
		get(jobPath, "As jobmon status", onHost(a, func(c call, host *controller.Host, _ nothing) (controller.Status, error) {
			return host.Status(c, c.path("job"))
		})),
		verb(http.MethodDelete, jobPath, "As jobmon rm", onHost(a, a.remove)),
		post(jobPath+"/cancel", "As jobmon cancel", onHost(a, func(c call, host *controller.Host, _ nothing) (controller.Status, error) {
			return host.Cancel(c, c.path("job"))
		})),
		get(jobPath+"/wait", "As jobmon wait", onHost(a, func(c call, host *controller.Host, in waitQuery) (controller.Status, error) {
			if in.Timeout > 0 {
				return host.FollowFor(c, c.path("job"), time.Duration(in.Timeout), func(controller.Status) {})
			}
			return host.Wait(c, c.path("job"))
		})),
		get(jobPath+"/sample", "As jobmon watch --once", onHost(a, func(c call, host *controller.Host, in sampleQuery) (controller.Sample, error) {
			return host.Sample(c, c.path("job"), in.Repo)
		})),
		streamed(jobPath+"/watch", "As jobmon watch", eventData{"sample": controller.Sample{}, "report": controller.WatchReport{}}, a.watch),
		get(jobPath+"/epochs", "Each boot that the job has seen, with its readiness ladder", onHost(a, func(c call, host *controller.Host, _ nothing) ([]controller.Epoch, error) {
			return host.Epochs(c, c.path("job"))
		})),
	}
}

func (a *API) launch(c call, host *controller.Host, in launchRequest) (launchReply, error) {
	launched, unmonitored, err := monitor.Launch(c, a.Store.Dir(), host, in.job(a.Dir))
	if err = cmp.Or(err, launched.Conflict()); unmonitored != nil {
		return launchReply{launched, unmonitored.Error()}, err
	}
	return launchReply{Launched: launched}, err
}

func (a *API) remove(c call, host *controller.Host, _ nothing) (controller.Removed, error) {
	removed, err := host.Remove(c, c.path("job"))
	if err == nil {
		_ = monitor.Removed(a.Store.Dir(), host, removed.Job) // the job is gone all the same
	}
	return removed, err
}

func (a *API) watch(c call, in watchQuery, s *stream) error {
	return a.withHost(c, func(host *controller.Host) error {
		report, err := host.Watch(c, c.path("job"), controller.WatchOptions{
			Every: time.Duration(in.Every), Repos: in.Repo, For: time.Duration(in.For),
			RequireRunning: in.RequireRunning, RequireProgress: in.RequireProgress, ProgressTimeout: time.Duration(in.ProgressTimeout),
		}, func(sample controller.Sample) error { return s.send("sample", sample) })
		if err != nil {
			return err
		}
		return s.send("report", report)
	})
}
