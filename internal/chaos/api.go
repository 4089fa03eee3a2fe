//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/internal/secret"
)

// followInProcess follows the log and the status through the Go API. Each goroutine that this starts
// inherits the round's label, by which a leak is found.
func (j *jobmon) followInProcess(ctx context.Context, tr *trial) (done bool) {
	ctx, release := tr.mortal(ctx)
	defer release()
	settings := config.Host{Name: tr.target.Host, Address: tr.target.Host}
	if wine := tr.target.Wine; wine != nil {
		settings.PasswordRef = secret.Ref("file:" + j.user.WriteFile(tr.id+".password", wine.Password))
	}
	dir, asked := j.t.TempDir(), time.Now()
	var log strings.Builder
	var status controller.Status
	var err error
	pprof.Do(ctx, pprof.Labels("round", j.label()), func(ctx context.Context) {
		api, problem := controller.New(controller.Options{ConfigDir: dir, StateDir: dir, SSHConfig: j.user.SSHConfig})
		check(j.t, problem)
		defer api.Close()
		host, problem := api.Open(settings)
		check(j.t, problem)
		report := func(status controller.Status) { tr.heard("the Go API", asked, j.take(tr, status)) }
		status, err = host.Logs(ctx, tr.id, controller.LogOptions{Follow: true, Report: report}, func(chunk controller.Chunk) error {
			_, err := log.Write(chunk.Records)
			return err
		})
		if err == nil {
			report(status)
		}
	})
	if errors.Is(context.Cause(ctx), errHung) || err != nil && ctx.Err() == nil && !refusedLogin(err.Error()) {
		tr.find(hang, "Host.Logs: %v", err)
	}
	done = err == nil && status.Status.Settled()
	tr.update(func() {
		tr.record.Delivered = append(tr.record.Delivered, delivery{readLog(log.String()).output, "Host.Logs", done})
	})
	return done
}

func (j *jobmon) label() string { return fmt.Sprintf("%p", j) }

func (j *jobmon) findLeakedGoroutines() {
	var stacks []string
	holdsSoon(100*time.Millisecond, func() bool {
		stacks = goroutinesLabelled(j.label())
		return len(stacks) == 0
	})
	j.leaked(stacks...)
}

func goroutinesLabelled(label string) (stacks []string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder takes all
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, `"round":"`+label+`"`) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}
