//go:build linux

package e2e

import (
	"fmt"
	"strings"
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
