package main

import (
	"fmt"

	"github.com/tidwall/gjson"

	"jobmon/controller/monitor"
	"jobmon/controller/run"
)

func growMonitors(t *trial) {
	web := t.httpAPI()
	t.finish("local", "true")
	ended := web.await("/monitors?ended=true", "0.id")
	t.copyMonitors(t.size)
	t.settle()

	// A list has a page, but counts all.
	t.shows(linear, "list", t.jobmon("list").prints(" DONE "))
	t.shows(linear, "monitor list", t.jobmon("monitor", "list").prints(" DONE "))
	t.shows(flat, "monitor show", t.jobmon("monitor", "show", ended, "--history").prints("settled"))
	asking := t.write("asking.yaml", "source: {type: probe, reference: 'dir:"+t.b.tempDir()+"'}\nactions: {on_success: [{type: launch, command: ['true']}]}\n")
	for _, verb := range []string{"approve", "reject"} {
		id := t.does(flat, "monitor add", t.jobmon("monitor", "add", "--file", asking).prints(`\Am\w+$`))
		t.does(flat, "monitor "+verb, t.jobmon("monitor", verb, id, web.await("/monitors/"+id, "requests.0.id")))
	}
	spec := `source: {type: probe, reference: 'file:` + t.home + `/absent'}\nevery: 1s\ndeadlines: {soft: 0, stalled: 0, hard: 1s}`
	id := gjson.Get(t.sends(flat, "POST /monitors", web, `POST /monitors {"spec": "`+spec+`"}`, "WORKING"), "id").String()
	web.await("/monitors/"+id, `verbs.#(=="retry")`)
	t.does(flat, "monitor retry", t.jobmon("monitor", "retry", id))
	t.does(flat, "monitor cancel", t.jobmon("monitor", "cancel", id).prints(id))

	t.gets(linear, "/overview", web, "/overview", "{")
	t.gets(linear, "/jobs", web, "/jobs", isDone)
	t.gets(linear, "/monitors", web, "/monitors", isDone)
	t.gets(flat, "/monitors/ID", web, "/monitors/"+id+"?history=true", "canceled")
	monitors, ctx := monitor.New(t.store(), t.controller(), monitor.Options{}), t.b.Context()
	defer monitors.Close()
	t.again(linear, "monitor.Service.List", func() {
		list, err := monitors.List(ctx, monitor.Filter{})
		t.expect(len(list.Items) > t.size, err)
	})
	t.again(flat, "monitor.Service.Show", func() {
		shown, err := monitors.Show(ctx, id, true)
		t.expect(shown.ID == id, err)
	})
}

// steeredPlan comes to rest with failed lanes, and a question of each kind.
const steeredPlan = `name: steered
inputs: {lanes: {type: number}, host: {type: host}}
steps:
  - {id: work, each: '${{ 1..inputs.lanes }}', host: '${{ inputs.host }}', command: [echo, '::jobmon output n=${{ item }}']}
  - {id: ask, needs: [work], each: '${{ 1..inputs.lanes }}', ask: {question: Which one}}
  - {id: check, needs: [work], each: '${{ 1..inputs.lanes }}', host: '${{ inputs.host }}', gate: {checks: ['file:absent']}}
  - {id: review, needs: [work], host: '${{ inputs.host }}', command: ['true'], review: Run it}
  - {id: draft, needs: [work], host: '${{ inputs.host }}', command: ['true']}
  - {id: sign, needs: [draft], approve: Go on}
`

const runID = `\Ar\w+$`

func growLanes(t *trial) {
	host, _ := t.server()
	t.finish(host, "true")
	web := t.httpAPI()
	cli := func(args ...string) command { return t.jobmon(append([]string{"run"}, args...)...) }
	start := []string{"start", t.write("plan.yaml", steeredPlan), "--input", fmt.Sprint("lanes=", t.size), "--input", "host=" + host}
	t.shows(linear, "run start --dry-run", cli(append(start, "--dry-run")...).printsTimes(t.size, "output n="))
	id := t.does(linear, "run start --detach", cli(append(start, "--detach")...).prints(runID))
	route := "/runs/" + id
	waits := func(route string) {
		web.await(fmt.Sprint(route, "/nodes?step=check&state=failed&offset=", t.size-1), "nodes.0.state")
		web.await(route+"/nodes?step=sign", `nodes.#(state=="waiting").state`)
		web.await(route, `[status].#(=="needs-approval")`)
	}
	waits(route)

	t.shows(linear, "run status", cli("status", id).prints(fmt.Sprintf("%d/%[1]d succeeded", t.size)))
	t.shows(linear, "run nodes", cli("nodes", id).prints(`^work\[0\]`))
	t.shows(linear, "run events", cli("events", id).prints("plan steered started"))
	t.shows(flat, "run plan", cli("plan", id).prints("name: steered"))
	t.shows(flat, "run schema", cli("schema").prints(`"steps"`))
	t.gets(linear, "/runs/ID", web, route, "needs-approval")
	t.gets(linear, "/runs/ID/nodes", web, route+"/nodes", "succeeded")
	t.gets(flat, "/runs/ID/events", web, route+"/events?limit=100", "started")
	t.gets(linear, "/nodes", web, "/nodes", "waiting")
	runs := run.New(t.controller(), t.store())
	t.again(linear, "run.Service.Status", func() {
		status, err := runs.Status(t.b.Context(), id)
		t.expect(err == nil && status.ID == id, err)
	})

	// Each of these gives the run's status, which counts its lanes.
	steer := func(want string, args ...string) {
		t.does(linear, "run "+args[0], cli(append([]string{args[0], id}, args[1:]...)...).prints(want))
	}
	steer("paused", "pause")
	steer("paused", "amend", "work", "n=0", "--lane", "0", "--reason", "a test")
	steer(id, "resume")
	steer(id, "answer", "ask", "--lane", "0", "this")
	t.sends(linear, "POST /runs/ID/answer", web, "POST "+route+`/answer {"step": "ask", "lane": 1, "decision": "answer", "value": "that"}`, id)
	steer(id, "edit", "review", "--", "echo")
	steer(id, "requeue", "check", "--lane", "0")
	steer("generation=2", "request-changes", "sign", "--note", "again")
	waits(route)
	steer(id, "approve", "sign")
	t.shows(linear, "run diff", cli("diff", id+"@1", id+"@2").prints("sign"))
	steer("generation=3", "rerun", "--from", "sign", "--detach")
	waits(route)
	steer("blocked", "reject", "sign")
	t.shows(linear, "run attach", cli("attach", id).exits(1).prints("blocked"))
	fork := t.does(linear, "run fork", cli("fork", id, "--from", "sign", "--detach").prints(runID))
	waits("/runs/" + fork)
	t.does(linear, "run cancel", cli("cancel", fork).prints("canceled"))
	t.does(linear, "run rm", cli("rm", id))
}

func growRuns(t *trial) {
	web, plan := t.httpAPI(), t.write("plan.yaml", "name: brief\nsteps: [{id: sign, approve: Go on}]\n")
	start := `POST /runs {"plan": "` + plan + `"}`
	for range t.size - 1 {
		web.call("POST /runs/"+gjson.Get(web.call(start, "brief"), "id").String()+"/cancel", "canceled")
	}
	web.await("/monitors?active=true", `[#].#(==0)`)
	t.settle()

	t.cycle(func(t *trial) {
		id := gjson.Get(t.sends(flat, "POST /runs", web, start, "brief"), "id").String()
		web.await("/nodes", "nodes.0.state")
		t.shows(flat, "run status", t.jobmon("run", "status", id).prints("needs-approval"))
		t.shows(flat, "run nodes", t.jobmon("run", "nodes").printsTimes(1, " waiting "))
		t.shows(linear, "run list", t.jobmon("run", "list").prints(id))
		t.gets(linear, "/runs", web, "/runs", id)
		t.gets(linear, "/overview", web, "/overview", "{")
		t.does(flat, "run approve", t.jobmon("run", "approve", id).prints(id))
		web.await("/runs/"+id, "completed_at")
		t.sends(flat, "DELETE /runs/ID", web, "DELETE /runs/"+id, "")
	})
}
