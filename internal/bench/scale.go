package main

import (
	"os"
	"path/filepath"
	"time"
)

func init() { register(group{name: "scale", order: 20, run: benchScale}) }

// benchScale times what must not depend on the size of a log or the number of jobs.
// All cases take turns on one sshd: each server delays logins by an amount of its own.
func benchScale(b *bench) {
	u, g := b.user(), b.gate()
	_, server := u.server()
	root := filepath.Join(server.Home, ".jobmon")
	statusAfter := func(prepare func(host string)) func() time.Duration {
		host := u.know(server.Access)
		prepare(host)
		b.check(os.Rename(root, root+host))
		return func() time.Duration {
			b.check(os.Rename(root+host, root))
			defer func() { b.check(os.Rename(root, root+host)) }()
			return u.jobmon("status", host).working().time()
		}
	}
	kilobyte, tenMegabytes := "cat "+u.write("1k", buildLog(1000)), "cat "+u.write("10m", buildLog(10*megabyte))
	small := statusAfter(func(host string) { u.idleAfter(host, kilobyte, g) })
	large := statusAfter(func(host string) {
		id := u.idleAfter(host, "for _ in $(seq 100); do "+tenMegabytes+"; done", g)
		u.command("find", filepath.Join(root, "jobs", id), "-size", "+1000000000c").prints("/log$").run()
	})
	crowded := statusAfter(func(host string) {
		b.addOldJobs(server.Home, u.finish(host, "true"), 9999)
		u.idleAfter(host, kilobyte, g)
		u.jobmon("list", host).printsTimes(10000, " DONE ").run()
	})
	u.settle()

	times := race(21, small, large, crowded)
	b.scales("`status` with a 1 GB log", times[1], "itself with 1 KB", times[0], 1.2)
	b.scales("`status` with 10,000 old jobs", times[2], "itself with one job", times[0], 1.2)
}
