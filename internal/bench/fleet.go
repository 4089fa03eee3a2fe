package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"jobmon/internal/lab"
)

func init() { register(group{name: "fleet", order: 100, slow: true, run: benchFleet}) }

var fleetSize = flag.Int("hosts", 200, "the number of hosts in the fleet group")

const launchThenStatus = `- hosts: all
  tasks:
    - {command: "%s", async: 3600, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: state, failed_when: state.finished}
`

// benchFleet runs each contender once: a round is hundreds of logins already.
func benchFleet(b *bench) {
	lab.Need(b, "parallel-ssh")
	u, n := b.user(), *fleetSize
	hosts := u.fleet(n)
	all := strings.Join(hosts, ",")
	pssh := func(line string, options ...string) command {
		sshArgs := strings.Join(append(options, "-F", u.sshConfig), " ")
		return u.command("parallel-ssh", "--par", "64", "--timeout", "0", "--inline-stdout", "--extra-args", sshArgs, "--host", strings.Join(hosts, " "), line)
	}
	// A gate for each round keeps one contender's jobs from burdening the next.
	round := func(timed func(gate) time.Duration) func() time.Duration {
		return func() time.Duration {
			g := b.gate()
			took := timed(g)
			g.open()
			time.Sleep(2 * time.Second)
			u.settle()
			return took
		}
	}
	ours := round(func(g gate) time.Duration {
		return u.launcher(all, g.job()...).time() + u.jobmon("status", all).exits(3).printsTimes(n, "status=WORKING").time()
	})
	theirs := func(options ...string) func() time.Duration {
		return round(func(g gate) time.Duration {
			return pssh(nohup(g.line()), options...).printsTimes(n, `^\d+$`).time() + pssh(tailLog, options...).printsTimes(n, logsEnd).time()
		})
	}

	pssh(writeLog, curve25519).run()
	first := ours()
	times := race(1, theirs(), ours, theirs(curve25519))
	work := fmt.Sprintf("`launch`, then `status`, on %d hosts", n)
	b.faster(work, times[1], "parallel-ssh", times[0], 2)
	b.faster("", times[1], "with curve25519", times[2], 0)
	peer := u.ansible(hosts...)
	b.faster("", times[1], "Ansible, one playbook", round(func(g gate) time.Duration {
		playbook := u.write("playbook.yaml", fmt.Sprintf(launchThenStatus, g.line()))
		return peer.command("ansible-playbook", playbook).printsTimes(n, `ok=2 .* failed=0`).time()
	})(), 5)
	b.within("The same, with the agent uploaded to each", first, 0)
}
