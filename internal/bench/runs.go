package main

import (
	"fmt"
	"strings"
	"time"
)

func init() {
	register(group{name: "runs", order: 220, run: func(b *bench) {
		b.part("plan", benchPlan)
		b.part("lanes", benchLanes)
	}})
}

// benchPlan has both tools run the same command in each step, on every host, one step after another.
func benchPlan(b *bench) {
	const steps, width = 10, 20
	u := b.user()
	hosts := u.fleet(width)
	plan, playbook := "name: bench\ninputs: {hosts: {type: hosts}}\nsteps:\n", "- hosts: all\n  tasks:\n"
	for i, needs := 0, ""; i < steps; i, needs = i+1, fmt.Sprint("step", i) {
		plan += fmt.Sprintf("  - {id: step%d, needs: [%s], each: '${{ inputs.hosts }}', host: '${{ item }}', command: [echo, step%[1]d]}\n", i, needs)
		playbook += fmt.Sprintf("    - command: echo step%d\n", i)
	}
	ours := u.jobmon("run", "start", u.write("plan.yaml", plan), "--input", "hosts="+strings.Join(hosts, ",")).
		printsTimes(steps, fmt.Sprintf("%d/%[1]d succeeded", width))
	theirs := u.ansible(hosts...).command("ansible-playbook", u.write("playbook.yaml", playbook)).printsTimes(width, fmt.Sprintf(`changed=%d `, steps))
	// This deploys the agents, and opens the connections that Ansible keeps.
	ours.run()
	u.ansible(hosts...).command("ansible", "all", "--args", "true").run()
	times := race(3, ours.time, theirs.time)
	b.faster(fmt.Sprintf("A %d-step plan on %d hosts", steps, width), times[0], "`ansible-playbook`, pipelined", times[1], 5)
}

func benchLanes(b *bench) {
	u := b.user()
	host, _ := u.server()
	plan := u.write("wide.yaml", "name: wide\ninputs: {lanes: {type: number}}\nsteps:\n"+
		"  - {id: work, each: '${{ 1..inputs.lanes }}', host: "+host+", command: [echo, '::jobmon output n=${{ item }}']}\n")
	finish := func(lanes int) (id string, took time.Duration) {
		began := time.Now()
		id = firstLine(u.jobmon("run", "start", plan, "--input", fmt.Sprint("lanes=", lanes)).prints(fmt.Sprintf("%d/%[1]d succeeded", lanes)).run())
		return id, time.Since(began)
	}
	finish(1)
	_, narrow := finish(250)
	id, wide := finish(1000)
	b.within("`run status` of 1,000 lanes", race(15, u.jobmon("run", "status", id).prints("1000/1000 succeeded").time)[0], 200*time.Millisecond)
	b.scales("A run of 1,000 lanes", wide, "250 lanes", narrow, 6)
}
