//go:build linux

package chaos

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/internal/e2e"
	"jobmon/marker"
)

var jobmonContender = contender{name: "jobmon", start: startJobmon}

type jobmon struct {
	*round
	daemon *daemon // nil in a round that has none
	// statuses maps a trial to the last settled status of its job.
	statuses sync.Map
}

func startJobmon(r *round) tool {
	if r.plan.Clock {
		setClocksJumping(r.t, r.user)
	}
	for _, target := range r.host.accounts {
		if r.user.Know(target); !r.plan.Cold {
			r.user.Run("doctor", target.Host).OK()
		}
	}
	j := &jobmon{round: r}
	if r.plan.Daemon {
		j.daemon = startDaemon(r)
	}
	return j
}

func (j *jobmon) launch(ctx context.Context, tr *trial) launchAnswer {
	flags := []string{"--id", tr.id, "--on-reboot", string(tr.plan.Policy)}
	if tr.plan.Policy == marker.RebootVerifies {
		flags = append(flags, "--verify", "file:"+tr.job.proof, "--verify-timeout", "2s")
	}
	switch a := tr.call(ctx, "launch", j.user.Command(e2e.LaunchArgs(tr.target, tr.job.command, flags...)...)); {
	case a.code == 0:
		return started
	case a.code > 0 && a.stdout == "":
		return notStarted
	}
	return doubtful
}

func (j *jobmon) look(ctx context.Context, tr *trial) verdict {
	ctx, release := context.WithTimeoutCause(ctx, statusLimit, errHung)
	defer release()
	return j.ask(ctx, tr, "status")
}

// ask runs "status" or "wait".
func (j *jobmon) ask(ctx context.Context, tr *trial, verb string) verdict {
	exists := isClosed(tr.launched)
	a := tr.call(ctx, verb, j.user.Command(verb, tr.target.Host, tr.id, "--json"))
	var status controller.Status
	if err := json.Unmarshal([]byte(a.stdout), &status); err != nil || status.Status == "" {
		if exists && a.code >= 0 {
			tr.find(hang, "%s gave no status: %s%s", verb, a.stdout, a.stderr)
		}
		return verdict{Status: controller.Unknown}
	}
	return j.take(tr, status)
}

func (j *jobmon) take(tr *trial, status controller.Status) verdict {
	if status.Status.Settled() {
		j.statuses.Store(tr, status)
	} else if status.Final && status.Reason != controller.ReasonAuth {
		tr.find(hang, "a final %s %s: %s", status.Status, status.Reason, status.Detail)
	}
	if status.Detail != "" {
		j.logf(tr, "(%s)", status.Detail)
	}
	return verdict{status.Status, status.Reason, status.ExitCode}
}

func (j *jobmon) follow(ctx context.Context, tr *trial) {
	// A controller that was killed is started again, as is one that came while the host took no logins.
	var all sync.WaitGroup
	keep := func(once func(context.Context, *trial) (done bool)) {
		all.Go(func() {
			for ctx.Err() == nil && !once(ctx, tr) {
				time.Sleep(300 * time.Millisecond)
			}
		})
	}
	switch keep(j.followLog); tr.plan.Watcher {
	case cliWatcher:
		keep(j.wait)
	case apiWatcher:
		keep(j.followInProcess)
	}
	all.Wait()
}

func (j *jobmon) wait(ctx context.Context, tr *trial) bool {
	asked := time.Now()
	return tr.heard("wait", asked, j.ask(ctx, tr, "wait")).Status.Settled()
}

func (j *jobmon) followLog(ctx context.Context, tr *trial) bool {
	a := tr.call(ctx, "logs -f", j.user.Command("logs", tr.target.Host, tr.id, "-f", "--raw"))
	if a.code > 0 && !refusedLogin(a.stderr) {
		tr.find(hang, "logs -f gave up with exit %d: %s", a.code, ending(a.stderr, 400))
	}
	// What jobmon itself has to say comes last.
	stderr, _, _ := strings.Cut(a.stderr, "jobmon: ")
	if a.code != 0 {
		stderr = ""
	}
	tr.update(func() {
		tr.record.Delivered = append(tr.record.Delivered, delivery{streams{a.stdout, stderr}, "logs -f", a.code == 0})
	})
	return a.code == 0
}

// refusedLogin reports an error that may end a watch: a host that is booting turns logins away.
func refusedLogin(message string) bool {
	return strings.Contains(ending(message, 1000), "log in as ")
}

// collect reads the log from the host's disk, not through jobmon.
func (j *jobmon) collect(tr *trial) {
	stored, _ := j.statuses.Load(tr)
	status := stored.(controller.Status)
	content, err := os.ReadFile(tr.target.LocalPath(string(status.Log)))
	check(j.t, err)
	log := readLog(string(content))
	j.logf(tr, "the log's own records:\n%s", log.notes)
	tr.update(func() {
		tr.record.Stored, tr.record.Dropped, tr.method = log.output, status.DroppedBytes, string(status.Detach)
		if log.clockJumped {
			tr.struck = append(tr.struck, clockJumps)
		}
	})
}

func (j *jobmon) strike(f fault) { j.daemon.killFor(f.Length) }

// finish has a controller that knows nothing list the jobs, over links with no faults.
func (j *jobmon) finish() {
	if j.daemon != nil {
		j.daemon.finish()
	}
	j.findLeakedGoroutines()
	stranger := e2e.NewUser(j.t)
	for _, target := range j.host.accounts {
		stranger.Know(target)
		if wine := target.Wine; wine != nil {
			// A controller that meets no fault must leave no shell, not even for a while.
			holdsSoon(100*time.Millisecond, func() bool { wine.SkipIdleTime(e2e.AbandonedShellLife); return wine.Stats().OpenShells == 0 })
		}
		asked := time.Now()
		for _, status := range stranger.Jobs(target) {
			tr := j.trial(string(status.Job))
			tr.heard("a new controller", asked, j.take(tr, status))
		}
		if wine := target.Wine; wine != nil && !holdsSoon(100*time.Millisecond, func() bool { return wine.Stats().OpenShells == 0 }) {
			j.leaked("a shell of a command that met no fault")
		}
	}
}

func (r *round) trial(id string) *trial {
	for _, tr := range r.trials {
		if tr.id == id {
			return tr
		}
	}
	r.t.Fatalf("no trial launched the job %q", id)
	return nil
}
