package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"jobmon/controller"
	"jobmon/internal/lab"
)

// apis reaches a server through the Go API and the HTTP API, each connected already. They are another
// user's, whose daemon lends the trial's commands nothing. Jobs is the path of the host's jobs.
func (t *trial) apis(server *lab.SSHServer) (host *controller.Host, web httpAPI, jobs string) {
	u := t.b.user()
	name := u.know(server.Access)
	host, err := u.controller().Host(name)
	t.b.check(err)
	_, err = host.List(t.b.Context(), 1)
	t.b.check(err)
	web, jobs = u.httpAPI(), "/hosts/"+name+"/jobs"
	web.call("GET "+jobs+"?limit=1", "")
	return host, web, jobs
}

// gets times a GET of the HTTP API, and sends any other request, written as for httpAPI.call.
func (t *trial) gets(p pace, route string, web httpAPI, path, want string) {
	t.again(p, "GET "+route, func() { web.call("GET "+path, want) })
}

func (t *trial) sends(p pace, route string, web httpAPI, request, want string) (reply string) {
	t.once(p, route, func() { reply = web.call(request, want) })
	return reply
}

const isDone = `"status":"DONE"`

func growLog(t *trial) {
	host, server := t.server()
	id := t.finish(host, "cat", t.write("text", buildLog(t.size*megabyte)))
	api, web, jobs := t.apis(server)
	ctx, job := t.b.Context(), jobs+"/"+id
	t.settle()

	t.does(linear, "logs", t.jobmon("logs", host, id).prints(`-DONE exit 0\n\z`))
	t.does(linear, "logs --json", t.jobmon("logs", host, id, "--json").prints(`-DONE exit 0`))
	t.shows(flat, "logs -n 100", t.jobmon("logs", host, id, "-n", "100").printsTimes(100, `\n`))
	t.shows(flat, "wait", t.jobmon("wait", host, id).done())
	t.shows(flat, "watch --once", t.jobmon("watch", host, id, "--once").done())
	t.once(linear, "Host.Logs", func() {
		read := 0
		_, err := api.Logs(ctx, id, controller.LogOptions{}, func(chunk controller.Chunk) error {
			read += len(chunk.Records)
			return nil
		})
		t.expect(read > t.size*megabyte, err)
	})
	t.sends(linear, "GET …/logs", web, "GET "+job+"/logs", "-DONE exit 0")
	t.gets(linear, "…/marks", web, job+"/marks", "-DONE exit 0")
	t.gets(flat, "…/follow?lines=100", web, job+"/follow?lines=100", "event: end")
	t.does(linear, "rm", t.jobmon("rm", host, id).prints("removed"))
}

func growFile(t *trial) {
	noise := make([]byte, t.size*megabyte)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	t.upload(t.write("noise", string(noise)))
}

func growFiles(t *trial) {
	text := buildLog(t.size * 1000)
	for i := range t.size {
		t.write(fmt.Sprint("tree/", i/100, "/", i), text[i*1000:][:1000])
	}
	t.upload(filepath.Join(t.home, "tree"))
}

func (t *trial) upload(path string) {
	host, _ := t.server()
	t.finish(host, "true")
	t.settle()
	id := t.does(linear, "launch --upload", t.jobmon("launch", host, "--upload", path, "--", "diff", "-r", filepath.Base(path), path).prints(jobID))
	t.jobmon("wait", host, id).done().run()
	t.settle()
	t.does(linear, "rm", t.jobmon("rm", host, id).printsExactly("removed "+id+"\n"))
}

func growProcesses(t *trial) {
	host, _ := t.server()
	g := t.b.gate()
	id := t.idleAfter(host, "{ "+strings.Repeat(g.line()+" & ", t.size)+"}", g)
	t.shows(flat, "status", t.jobmon("status", host, id).working())
	t.does(linear, "cancel", t.jobmon("cancel", host, id).prints("reason: canceled"))
}

func growJobs(t *trial) {
	host, server := t.server()
	first := firstLine(t.jobmon("launch", host, "--name", "first", "--wait", "--", "true").done().run())
	t.b.addOldJobs(server.Home, t.finish(host, "true"), t.size-2)
	api, web, jobs := t.apis(server)
	idle := t.b.gate().job()
	t.settle()

	t.does(linear, "list", t.jobmon("list", host).printsTimes(t.size, " DONE "))
	t.shows(flat, "list -n 20", t.jobmon("list", host, "-n", "20").printsTimes(20, " DONE "))
	t.shows(flat, "status NAME", t.jobmon("status", host, "first").done())
	t.shows(linear, "status PREFIX", t.jobmon("status", host, first[:len(first)-1]).done())
	t.shows(flat, "doctor", t.jobmon("doctor", host).prints("setsid"))
	t.shows(flat, "ready", t.jobmon("ready", host).prints("ready"))
	t.cycle(func(t *trial) {
		id := t.does(flat, "launch --name", t.jobmon(append([]string{"launch", host, "--name", "new", "--"}, idle...)...).prints(jobID))
		t.does(flat, "cancel", t.jobmon("cancel", host, id).prints("reason: canceled"))
		t.does(flat, "rm", t.jobmon("rm", host, id).prints("removed"))
	})

	t.once(linear, "Host.List", func() {
		jobs, err := api.List(t.b.Context(), 0)
		t.expect(len(jobs) == t.size, err)
	})
	t.cycle(func(t *trial) { t.jobInGo(api, idle) })

	t.sends(linear, "GET …/jobs", web, fmt.Sprint("GET ", jobs, "?limit=", t.size), first)
	t.cycle(func(t *trial) {
		t.sends(flat, "POST …/doctor", web, "POST "+strings.TrimSuffix(jobs, "jobs")+"doctor", "setsid")
		t.sends(flat, "POST …/ready", web, "POST "+strings.TrimSuffix(jobs, "jobs")+"ready", `"ready":true`)
		t.sends(flat, "POST …/jobs", web, "POST "+jobs+` {"name": "new", "command": ["`+strings.Join(idle, `", "`)+`"]}`, "WORKING")
		t.gets(flat, "…/jobs/JOB", web, jobs+"/new", "WORKING")
		t.gets(flat, "…/sample", web, jobs+"/new/sample", "WORKING")
		t.gets(flat, "…/wait", web, jobs+"/"+first+"/wait", isDone)
		t.sends(flat, "POST …/cancel", web, "POST "+jobs+"/new/cancel", "canceled")
		t.sends(flat, "DELETE …/jobs/JOB", web, "DELETE "+jobs+"/new", `"kept":[]`)
	})
}

func (t *trial) jobInGo(host *controller.Host, idle []string) {
	ctx := t.b.Context()
	gives := func(verdict controller.Verdict) func(controller.Status, error) {
		return func(status controller.Status, err error) { t.expect(status.Status == verdict, err) }
	}
	t.once(flat, "Host.Launch", func() {
		launched, err := host.Launch(ctx, controller.Job{Name: "new", Command: idle})
		gives(controller.Working)(launched.Status, err)
	})
	t.again(flat, "Host.Status", func() { gives(controller.Working)(host.Status(ctx, "")) })
	t.again(flat, "Host.Sample", func() {
		sample, err := host.Sample(ctx, "new", nil)
		gives(controller.Working)(sample.Status, err)
	})
	t.once(flat, "Host.Cancel", func() { gives(controller.Failed)(host.Cancel(ctx, "new")) })
	t.again(flat, "Host.Wait", func() { gives(controller.Failed)(host.Wait(ctx, "new")) })
	t.once(flat, "Host.Remove", func() {
		removed, err := host.Remove(ctx, "new")
		t.expect(removed.Job != "", err)
	})
}

func growHosts(t *trial) {
	all := strings.Join(t.fleet(t.size), ",")
	each := func(pattern string, args ...string) command { return t.jobmon(args...).printsTimes(t.size, pattern) }
	t.does(linear, "launch, with the agent's upload", each("status=DONE", "launch", all, "--wait", "--", "true"))
	t.settle()
	id := t.does(linear, "launch", t.launcher(all, t.b.gate().job()...))
	t.does(linear, "status", each("status=WORKING", "status", all).exits(3))
	t.does(linear, "list", each(" WORKING ", "list", all))
	t.does(linear, "ready", each(": ready", "ready", all))
	t.does(linear, "cancel", each("reason=canceled", "cancel", all, id))
	t.does(linear, "wait", each("status=FAILED", "wait", all).exits(1))
	t.does(linear, "rm", each("removed", "rm", all, id))
}
