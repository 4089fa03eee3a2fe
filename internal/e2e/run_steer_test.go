//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"jobmon/internal/lab"
)

func TestTheDaemonFillsAWindowOnOneHost(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	daemon := user.Start("daemon")
	id := user.Run("run", "start", "--detach", writePlan(user.User, target, `
name: wide
steps:
- {id: work, each: "${{ 1..20 }}", host: HOST, command: [PUPPET, create, "DIR/${{ item }}", x, await, DIR/go]}`)).OK().ID()
	for item := 1; item <= 20; item++ {
		target.AwaitFile(t, target.Path(fmt.Sprint(item)))
	}
	target.Touch(t, target.Path("go"))
	daemon.Await("the outcome", func() bool { return user.status(id).Status.Succeeded() })
}

func TestAttachTakesARunFromADaemonThatLacksASudoPassword(t *testing.T) {
	t.Parallel()
	target := SystemdUser(t, SharedSystemd(t), lab.UserOptions{Sudo: "ALL=(ALL) ALL"})
	user := newRunUser(t, target)
	daemon := user.Start("daemon")
	id := user.Run("run", "start", "--detach", writePlan(user.User, target, `
name: root
steps:
- {id: work, host: HOST, sudo: true, command: [id]}`)).OK().ID()
	daemon.Await("the lane to wait", func() bool { return user.attempt(id, 0).Reason == "settings" })
	user.Run("run", "status", id).OK().Says("UNKNOWN .*lacks a password", "hint: .*run attach")
	user.With("JOBMON_SUDO_PASSWORD="+lab.Password).Run("run", "attach", id).OK()
}

func TestWhatAPersonIsShownBeforeAndAfter(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	user.Run("run", "start", "--dry-run", writePlan(user.User, target, `
name: typo
steps:
- {id: work, host: HOST, command: [id], upload: nowhere}`)).Refused("plan.yaml:4: step work: upload: .*nowhere")

	id := user.Run("run", "start", "--detach", "--input", "v=first", writePlan(user.User, target, `
name: reviewed
inputs: {v: {}}
steps:
- {id: work, host: HOST, review: "Go?", sudo: true, dir: /srv, env: {A: b}, command: [echo, `+strings.Repeat("x", 200)+`, "${{ inputs.v }}"]}`)).OK().ID()
	user.Run("run", "status", id).OK().Says("sudo: true", "dir: /srv", "env: A=b").Omits("JOBMON_RUN")
	fork := user.Run("run", "fork", id, "--detach", "--input", "v=second").OK().ID()
	user.Run("run", "diff", id, fork).OK().Says(`^steps.work.command .*"first".*"second"`)
}

func TestTheDaemonsRunsShareAConnection(t *testing.T) {
	t.Parallel()
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := newRunUser(t, target)
	daemon := user.Start("daemon")
	path := writePlan(user.User, target, "name: short\nsteps: [{id: work, host: HOST, command: [id]}]")
	connectionsAfterARun := func() any {
		id := user.Run("run", "start", "--detach", path).OK().ID()
		daemon.Await("the outcome", func() bool { return user.status(id).Status.Succeeded() })
		return proxy.Stats().Connections
	}
	if first, second := connectionsAfterARun(), connectionsAfterARun(); first != second {
		t.Errorf("%v connections after one run, and %v after two", first, second)
	}
}

func TestACancelSaysThatItWaitsForASilentHost(t *testing.T) {
	t.Parallel()
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := newRunUser(t, target)
	start, id := user.startRun(writePlan(user.User, target, awaitingPlan))
	target.AwaitFile(t, target.Path("alive"))
	start.Signal(syscall.SIGKILL)
	start.Wait()
	proxy.Silence()
	cancel := user.Start("run", "cancel", id)
	cancel.AwaitOutput("is canceled; waiting up to 30s")
	cancel.Signal(syscall.SIGINT)
	cancel.Wait().OK().Says(": canceled", "still to be stopped: 1")
	target.Touch(t, target.Path("go"))
}

func TestALimitSetLaterSeesTheProgressOfARunningJob(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	start, id := user.startRun(writePlan(user.User, target, `
name: talking
steps:
- id: work
	host: HOST
	command: [sh, -c, "until test -e DIR/go; do echo; sleep .1; done; for i in $(seq 60); do echo $i; sleep .1; done"]`))
	start.Await("the launch", func() bool { return user.attempt(id, 0).Launched })
	user.Run("run", "pause", id).OK()
	user.Run("run", "resume", id, "--limit", "no_progress=4s").OK()
	target.Touch(t, target.Path("go"))
	start.Wait().OK()
	if jobs := user.Jobs(target); len(jobs) != 1 {
		t.Errorf("the host has the jobs %+v", jobs)
	}
}

func TestRunVerbsRefuseFlagsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	user := NewUser(t)
	for args, cause := range map[string]string{
		"fork r@1 --generation 2": "different generations",
		"fork r --generation 0":   "whole number from 1",
		"fork r --from=":          "--from.* is empty",
		"list --limit 0":          "whole number from 1",
		"list --origin tui":       "cli, web or api",
		"list --host @web":        "one host",
		"nodes --state running":   "need a RUN",
		"nodes --generation 1":    "need a RUN",
		"events r --after -1":     "--after",
		"edit r make":             "missing -- COMMAND",
	} {
		user.Run(strings.Fields("run " + args)...).Refused(cause)
	}
}
