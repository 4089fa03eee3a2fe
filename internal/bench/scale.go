package main

import (
	"path/filepath"
	"time"
)

func init() { register(group{name: "scale", order: 20, run: benchScale}) }

// benchScale times what must not depend on the size of a log or the number of jobs.
func benchScale(b *bench) {
	u, g := b.user(), b.gate()
	small, _ := u.server()
	large, largeServer := u.server()
	crowded, crowdedServer := u.server()
	kilobyte, tenMegabytes := "cat "+u.write("1k", buildLog(1000)), "cat "+u.write("10m", buildLog(10*megabyte))
	u.idleAfter(small, kilobyte, g)
	id := u.idleAfter(large, "for _ in $(seq 100); do "+tenMegabytes+"; done", g)
	u.command("find", filepath.Join(largeServer.Home, ".jobmon", "jobs", id), "-size", "+1000000000c").prints("/log$").run()
	b.addOldJobs(crowdedServer.Home, u.finish(crowded, "true"), 9999)
	u.idleAfter(crowded, kilobyte, g)
	u.jobmon("list", crowded).printsTimes(10000, " DONE ").run()
	u.settle()

	status := func(host string) func() time.Duration { return u.jobmon("status", host).working().time }
	times := race(21, status(small), status(large), status(crowded))
	b.scales("`status` with a 1 GB log", times[1], "itself with 1 KB", times[0], 1.2)
	b.scales("`status` with 10,000 old jobs", times[2], "itself with one job", times[0], 1.2)
}
