package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"
)

func init() {
	register(group{name: "scale", order: 20, run: benchScale})
	register(group{name: "growth", order: 110, slow: true, run: benchGrowth})
}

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

// benchGrowth times each command once on an input and once on ten times that input.
func benchGrowth(b *bench) {
	g := b.gate()
	type timing struct {
		work, size string
		took       time.Duration
	}
	measure := func(scale int, yield func(timing) bool) {
		u := b.user()
		host, server := u.server()
		timed := func(work, size string, c command) string {
			u.settle()
			p := c.start()
			yield(timing{work, size, p.wait().Sub(p.began)})
			return firstLine(p.stdout)
		}
		remove := func(what, size, id string) {
			timed("`rm`, "+what, size, u.jobmon("rm", host, id).prints("removed"))
		}

		text, size := buildLog(scale*10*megabyte), fmt.Sprint(scale*10, " MB")
		id := u.finish(host, "cat", u.write("text", text))
		timed("`logs`", size, u.jobmon("logs", host, id).prints(`-DONE exit 0\n\z`))
		timed("`logs --json`", size, u.jobmon("logs", host, id, "--json").prints(`-DONE exit 0`))
		timed("`logs -n 100`", size, u.jobmon("logs", host, id, "-n", "100").printsTimes(100, `\n`))
		remove("a log", size, id)

		upload := func(what, size, path, test string) {
			id := timed("`--upload`, "+what, size, u.jobmon("launch", host, "--upload", path, "--", "sh", "-c", test).prints(jobID))
			u.jobmon("wait", host, id).done().run()
			remove("an upload of "+what, size, id)
		}
		noise := make([]byte, scale*25*megabyte)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		path := u.write("noise", string(noise))
		upload("one file", fmt.Sprint(scale*25, " MB"), path, "cmp noise "+path)
		for i := range scale * 1000 {
			u.write(fmt.Sprint("tree/", i/100, "/", i), text[i*1000:][:1000])
		}
		path = filepath.Join(u.home, "tree")
		upload("1 KB files", fmt.Sprint(scale, ",000 files"), path, "diff -r tree "+path)

		id = u.idleAfter(host, "{ "+strings.Repeat(g.line()+" & ", scale*50)+"}", g)
		timed("`cancel`", fmt.Sprint(scale*50, " processes"), u.jobmon("cancel", host, id).prints("reason: canceled"))

		size = fmt.Sprint(scale, ",000 jobs")
		b.addOldJobs(server.Home, u.finish(host, "true"), scale*1000-1)
		timed("`list`", size, u.jobmon("list", host).printsTimes(scale*1000, " DONE "))
		timed("`launch --name`", size, u.jobmon("launch", host, "--name", "new", "--", "true").prints(jobID))
	}
	// The sizes take turns, command by command.
	nextSmall, stop := iter.Pull(func(yield func(timing) bool) { measure(1, yield) })
	measure(10, func(large timing) bool {
		small, _ := nextSmall()
		b.scales(large.work+": "+large.size, large.took, "itself with "+small.size, small.took, 12)
		return true
	})
	stop()
}
