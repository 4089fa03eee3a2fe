//go:build linux

package chaos

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"jobmon/controller"
)

var nohupContender = contender{name: "nohup", start: func(r *round) tool { return nohup{peer{r}} }}

// peerSSHOptions keep ssh from waiting for ever on a silent link.
const peerSSHOptions = "-o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=5 -o ServerAliveCountMax=3 -o KexAlgorithms=curve25519-sha256"

// A peer is asked, and cannot follow. It has no daemon.
type peer struct{ *round }

func (peer) follow(context.Context, *trial) {}
func (peer) strike(fault)                   {}

// nohup is what a careful person writes by hand.
type nohup struct{ peer }

const (
	// The pid file makes a launch safe to repeat.
	nohupLaunch = `mkdir -p %[1]s && cd %[1]s || exit
[ -e pid ] && exit
nohup sh -c '(exec "$@" >out 2>err); echo $? >rc' sh '%[2]s' >/dev/null 2>&1 </dev/null &
echo $! >pid`
	// The exit code is read after the process is looked for, or a job that ends between the two would seem lost.
	nohupStatus = `cd %s && [ -e pid ] || exit
if kill -0 "$(cat pid)" 2>/dev/null; then alive=running; else alive=gone; fi
if [ -s rc ]; then cat rc; else echo $alive; fi`
)

func (n nohup) ssh(ctx context.Context, tr *trial, what, script string) answer {
	args := append(strings.Fields(peerSSHOptions), "-F", n.user.SSHConfig, tr.target.Host, script)
	return tr.call(ctx, what, exec.Command("ssh", args...))
}

func (n nohup) launch(ctx context.Context, tr *trial) launchAnswer {
	if n.ssh(ctx, tr, "launch", fmt.Sprintf(nohupLaunch, tr.id, strings.Join(tr.job.command, "' '"))).code == 0 {
		return started
	}
	return doubtful
}

func (n nohup) look(ctx context.Context, tr *trial) verdict {
	launched := isClosed(tr.launched)
	a := n.ssh(ctx, tr, "status", fmt.Sprintf(nohupStatus, tr.id))
	var code uint32
	switch _, err := fmt.Sscan(a.stdout, &code); {
	case a.code != 0 || !launched:
		return verdict{Status: controller.Unknown}
	case a.stdout == "running\n":
		return verdict{Status: controller.Working}
	case err != nil:
		return verdict{Status: controller.Failed}
	case code != 0:
		return verdict{Status: controller.Failed, ExitCode: &code}
	}
	return verdict{Status: controller.Done, ExitCode: &code}
}

// collect fetches the output whole, once the job is over, and again if that is cut.
func (n nohup) collect(tr *trial) {
	holdsSoon(time.Second, func() bool {
		ctx, release := within(patience)
		defer release()
		a := n.ssh(ctx, tr, "cat", fmt.Sprintf("cd %s; cat out 2>/dev/null; cat err >&2 2>/dev/null; true", tr.id))
		tr.update(func() { tr.record.Stored = streams{a.stdout, a.stderr} })
		return a.code == 0
	})
}

func (nohup) finish() {}
