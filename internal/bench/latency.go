package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"jobmon/internal/lab"
)

func init() {
	register(group{name: "ready", order: 50, run: benchReady})
	register(group{name: "async", order: 60, run: benchAsync})
	register(group{name: "wait", order: 70, run: benchWait})
}

// benchReady opens a refusing port after various times, since jobmon slows its tries as it waits.
func benchReady(b *bench) {
	u := b.user()
	_, server := u.server()
	host, proxy := u.proxied(server)
	var worst time.Duration
	for _, closed := range []int{700, 1800, 3050, 6400} {
		proxy.Refuse()
		p := u.jobmon("ready", host, "--timeout", "1m").prints("ssh-ready").start()
		time.Sleep(time.Duration(closed) * time.Millisecond)
		opened := time.Now()
		proxy.Recover()
		worst = max(worst, p.wait().Sub(opened))
	}
	b.within("From the first possible login until `ready` returns, worst of 4", worst, time.Second)
}

func benchAsync(b *bench) {
	u, g := b.user(), b.gate()
	host, server := u.server()
	peer := u.ansible(host)
	theirLaunch, ourLaunch := peer.launcher(g.line(), "0"), u.launcher(host, g.job()...)
	task := regexp.MustCompile(`"ansible_job_id": "(.*)"`).FindStringSubmatch(theirLaunch.prints("ansible_job_id").run())[1]
	id := firstLine(ourLaunch.run())

	times := race(7, ourLaunch.time, theirLaunch.time, u.jobmon("status", host, id).working().time, peer.status(task).time)
	b.faster("`launch`, new connection", times[0], "Ansible async, kept connection", times[1], 4)
	b.faster("`status`, new connection", times[2], "Ansible `async_status`, kept connection", times[3], 4)

	times = race(7, func() time.Duration {
		agents := filepath.Join(server.Home, ".jobmon", "bin")
		b.check(os.Rename(agents, filepath.Join(b.tempDir(), "bin")))
		return ourLaunch.time()
	}, func() time.Duration {
		peer.disconnect()
		return theirLaunch.time()
	})
	b.faster("First `launch`, upload included", times[0], "Ansible async, new connection", times[1], 2)
}

// An ending is a job that waits at a gate, and notes the time as its last act.
type ending struct {
	gate
	script, started, ended string
}

func (u *user) ending() ending {
	dir := u.b.tempDir()
	e := ending{u.b.gate(), filepath.Join(dir, "script"), filepath.Join(dir, "started"), filepath.Join(dir, "ended")}
	u.b.check(os.WriteFile(e.script, fmt.Appendf(nil, ": >%s; %s; exec date +%%s%%N >%s\n", e.started, e.line(), e.ended), 0o600))
	return e
}

// lag lets the job end after a pause, and returns how much later the waiter ended.
func (e ending) lag(waiter *process, pause time.Duration) time.Duration {
	b := waiter.b
	lab.Eventually(b, "the job to start", func() bool { return exists(e.started) })
	time.Sleep(pause)
	e.open()
	return waiter.wait().Sub(time.Unix(0, b.number(e.ended, `(\d+)`)))
}

func benchWait(b *bench) {
	const roundTrip = 50 * time.Millisecond
	u := b.user()
	near, server := u.server()
	far, proxy := u.proxied(server)
	proxy.SetDelay(roundTrip / 2)
	ours := func(host string) func() time.Duration {
		return func() time.Duration {
			e := u.ending()
			waiter := u.jobmon("wait", host, u.launch(near, "sh", e.script)).done().start()
			lab.Eventually(b, "wait to connect", func() bool { return waiter.hasPrinted("status=WORKING") })
			return e.lag(waiter, 2*roundTrip)
		}
	}
	const work, rounds = "From a job's exit until `wait` returns", 5
	peer := u.ansible(near)
	var pause time.Duration
	times := race(rounds, ours(near), ours(far), func() time.Duration {
		// The exits are spread evenly over one of Ansible's polling periods.
		e := u.ending()
		pause += 1200 * time.Millisecond / rounds
		return e.lag(peer.launcher("sh "+e.script, "1").start(), pause)
	})
	b.faster(work, times[0], "Ansible, `poll: 1`", times[2], 20)
	b.within("The same, on loopback", times[0], 50*time.Millisecond)
	b.within("The same, at a round trip of 50 ms", times[1], 50*time.Millisecond+roundTrip)
}
