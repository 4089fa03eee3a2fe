package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"jobmon/controller"
	"jobmon/controller/logtext"
	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/internal/lab"
	"jobmon/marker"
)

// A describedAPI holds each reply to the server's own OpenAPI file.
type describedAPI struct {
	*webServer
	schemas *jsonschema.Compiler
	routes  *http.ServeMux
	// untried holds the operations that have not been called.
	untried map[string]bool
}

func describe(s *webServer) *describedAPI {
	d := &describedAPI{s, jsonschema.NewCompiler(), http.NewServeMux(), map[string]bool{}}
	_, text := s.want(200, "GET", "/api/openapi.json", "")
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	check(s.t, err)
	check(s.t, d.schemas.AddResource("urn:api", document))
	for path, operations := range document.(map[string]any)["paths"].(map[string]any) {
		for method := range operations.(map[string]any) {
			pattern := strings.ToUpper(method) + " " + path
			d.untried[pattern] = true
			d.routes.Handle(pattern, http.NotFoundHandler())
		}
	}
	return d
}

// success returns the pointer to an operation's reply in the file.
func (d *describedAPI) success(method, path string) string {
	_, pattern := d.routes.Handler(httptest.NewRequest(method, path, nil))
	delete(d.untried, pattern)
	template := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(strings.TrimPrefix(pattern, method+" "))
	return "/paths/" + template + "/" + strings.ToLower(method) + "/responses/200"
}

func (d *describedAPI) validate(pointer, text string) {
	d.t.Helper()
	schema, err := d.schemas.Compile("urn:api#" + pointer)
	check(d.t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	check(d.t, err)
	if err := schema.Validate(value); err != nil {
		d.t.Errorf("%s: %v", pointer, err)
	}
}

// call decodes the reply into each of the values, and returns it.
func (d *describedAPI) call(status int, method, path, body string, values ...any) string {
	d.t.Helper()
	_, reply := d.want(status, method, "/api"+path, body)
	pointer := d.success(method, path)
	if status != http.StatusOK {
		pointer = "/components/responses/Error"
	}
	d.validate(pointer+"/content/application~1json/schema", reply)
	for _, value := range values {
		check(d.t, json.Unmarshal([]byte(reply), value))
	}
	return reply
}

// follow reads a stream up to an event.
func (d *describedAPI) follow(path, last string) {
	d.t.Helper()
	for event := range d.events("/api"+path, "") {
		if d.validate(d.success("GET", path)+"/x-events/"+event.name, string(event.data)); event.name == last {
			return
		}
	}
	d.t.Errorf("%s ended with no %s", path, last)
}

// asCommand checks that a reply is byte for byte what a command prints with --json.
func (d *describedAPI) asCommand(reply string, args ...string) {
	d.t.Helper()
	if printed := d.user.Run(append(args, "--json")...).Stdout; printed != reply {
		d.t.Errorf("jobmon %v prints\n%sand the API replies\n%s", args, printed, reply)
	}
}

func TestWebAPIHasEveryVerbAsDescribed(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := NewUser(t, target)
	api := describe(startUI(t, user))
	job := tryJobVerbs(api, target)
	tryMonitorVerbs(api, job)
	tryRunVerbs(api, target)
	api.call(200, "DELETE", "/hosts/local/jobs/"+job, "")
	api.call(404, "GET", "/hosts/local/jobs/"+job, "")
	if len(api.untried) > 0 {
		t.Errorf("never called: %v", api.untried)
	}
}

// tryJobVerbs returns a job that has failed.
func tryJobVerbs(api *describedAPI, target *Target) string {
	t := api.t
	var status controller.Status
	api.call(200, "GET", "/hosts", "")
	api.call(200, "POST", "/hosts/local/doctor", "")
	api.call(200, "POST", "/hosts/local/ready", `{"timeout": "1m"}`)
	api.asCommand(api.call(400, "POST", "/hosts/local/reboot", `{"probes": ["nonsense"]}`), "reboot", "local", "nonsense")
	api.asCommand(api.call(404, "GET", "/hosts/local/jobs/nothing", ""), "status", "local", "nothing")

	api.call(200, "POST", "/hosts/local/jobs", asJSON(map[string]any{"command": target.Job("hang"), "name": "idle"}), &status)
	api.call(200, "GET", "/hosts/local/jobs/idle/wait?timeout=10ms", "")
	api.call(200, "GET", "/hosts/local/jobs/idle/sample", "")
	api.follow("/hosts/local/jobs/idle/watch?for=50ms&require_running=true", "report")
	if api.call(200, "POST", "/hosts/local/jobs/idle/cancel", "", &status); status.Summary() != "FAILED (canceled)" {
		t.Errorf("a canceled job is %s", status.Summary())
	}

	api.call(200, "POST", "/hosts/local/jobs", asJSON(map[string]any{"command": target.Job("print", "::jobmon phase one", "hex", "ff00", "warn", "oh", "exit", "3")}), &status)
	job := string(status.Job)
	path := "/hosts/local/jobs/" + job
	if api.call(200, "GET", path+"/wait", "", &status); status.Summary() != "FAILED (exit)" {
		t.Errorf("a job that exits 3 is %s", status.Summary())
	}
	api.call(200, "GET", path, "")
	api.call(200, "GET", path+"/epochs", "")
	api.follow(path+"/follow", "end")
	if marks := api.call(200, "GET", path+"/marks", ""); !strings.Contains(marks, "PHASE one") || strings.Contains(marks, `"oh"`) {
		t.Errorf("the marks are %s", marks)
	}
	api.success("GET", path+"/logs")
	_, lines := api.want(200, "GET", "/api"+path+"/logs?format=json", "")
	api.asCommand(lines, "logs", "local", job)
	if _, raw := api.want(200, "GET", "/api"+path+"/logs?format=stdout", ""); raw != "::jobmon phase one\n\xff\x00" {
		t.Errorf("stdout is %q", raw)
	}
	var onHost, stored []controller.Status
	api.call(200, "GET", "/hosts/local/jobs", "", &onHost)
	api.call(200, "GET", "/jobs?limit=1", "", &stored)
	if header, _ := api.want(200, "GET", "/api/jobs?limit=1", ""); len(onHost) != 2 || len(stored) != 1 || header.Get("X-Total-Count") != "2" {
		t.Errorf("the host lists %d jobs, and the store %d of %s", len(onHost), len(stored), header.Get("X-Total-Count"))
	}
	return job
}

func tryMonitorVerbs(api *describedAPI, job string) {
	for _, answer := range []string{"reject", "approve"} {
		var m monitor.Monitor
		api.call(200, "POST", "/monitors", asJSON(map[string]string{
			"spec": "source: {type: job, host: local, reference: " + job + "}\nactions: {on_failure: [{type: launch, command: ['true']}]}",
		}), &m)
		path := "/monitors/" + m.ID
		lab.Eventually(api.t, "the request", func() bool { api.call(200, "GET", path+"?history=true", "", &m); return len(m.Requests) > 0 })
		api.call(200, "GET", "/overview", "")
		api.asCommand(api.call(409, "POST", path+"/retry", ""), "monitor", "retry", m.ID)
		request := path + "/requests/" + m.Requests[0].ID + "/" + answer
		api.call(200, "POST", request, "")
		api.call(409, "POST", request, "")
		api.call(200, "POST", path+"/cancel", "")
	}
	api.call(200, "GET", "/monitors?attention=true", "")
	api.call(400, "POST", "/monitors", `{"spec": "source: {type: nothing}"}`)
	api.follow("/events?after=0&kind=monitor", "message")
}

func tryRunVerbs(api *describedAPI, target *Target) {
	t := api.t
	writeWebPlan(api.user, target, target.NewPath())
	if plans := api.call(200, "GET", "/plans", ""); !strings.Contains(plans, `"lab.yaml"`) {
		t.Errorf("the plans are %s", plans)
	}
	api.call(200, "GET", "/plans/form?plan=lab.yaml", "")
	api.call(200, "GET", "/plans/schema", "")
	request := `{"plan": "lab.yaml", "inputs": {"hosts": "local", "workers": %q}}`
	start := []string{"run", "start", "lab.yaml", "--input", "hosts=local", "--dry-run", "--input"}
	var replied, printed controller.ErrorReport
	api.call(400, "POST", "/runs", fmt.Sprintf(request, "many"), &replied)
	api.user.Run(append(start, "workers=many", "--json")...).JSON(&printed)
	// The command's hint names a flag.
	if printed.Hint = ""; replied.InputValidation == nil || asJSON(replied) != asJSON(printed) {
		t.Errorf("a bad input gives %s, and on the command line %s", asJSON(replied), asJSON(printed))
	}
	api.asCommand(api.call(200, "POST", "/plans/dry-run", fmt.Sprintf(request, "2")), append(start, "workers=2")...)

	var status, fork run.Status
	api.call(200, "POST", "/runs", fmt.Sprintf(request, "2"), &status)
	id, path := status.ID, "/runs/"+status.ID
	await := func(step string) {
		lab.Eventually(t, step, func() bool {
			api.call(200, "GET", path, "", &status)
			return len(status.Requests) > 0 && status.Requests[0].Step == step
		})
	}
	await("colour")
	api.asCommand(api.call(200, "GET", "/nodes", ""), "run", "nodes")
	answer := asJSON(map[string]string{"request": status.Requests[0].ID, "decision": "answer", "value": "3"})
	api.call(200, "POST", path+"/answer", answer)
	if second := api.call(409, "POST", path+"/answer", answer); !strings.Contains(second, `"value":"3"`) {
		t.Errorf("a second answer gets %s", second)
	}
	api.call(200, "POST", path+"/pause", "")
	api.call(200, "POST", path+"/amend", `{"step": "build", "lane": 0, "key": "build", "value": "x", "reason": "a test"}`)
	api.call(200, "POST", path+"/resume", "")
	api.asCommand(api.call(409, "POST", path+"/requeue", `{"step": "build"}`), "run", "requeue", id, "build")
	api.asCommand(api.call(200, "POST", path+"/rerun/preview", `{"from": "colour"}`), "run", "rerun", id, "--from", "colour", "--dry-run")
	api.call(200, "POST", path+"/rerun", `{"from": "colour"}`)
	await("colour")
	api.call(200, "POST", path+"/fork", "", &fork)
	api.asCommand(api.call(200, "GET", "/diff?a="+id+"@1&b="+id+"@2", ""), "run", "diff", id+"@1", id+"@2")
	api.asCommand(api.call(200, "GET", path+"/plan", ""), "run", "plan", id)
	api.call(200, "GET", path+"/nodes", "")
	api.call(200, "POST", path+"/cancel", "")
	api.follow(path+"/follow", "end")
	api.call(200, "GET", path+"/events", "")
	api.asCommand(api.call(200, "GET", "/runs?status=canceled", ""), "run", "list", "--status", "canceled")
	api.call(200, "DELETE", path, "")
	api.asCommand(api.call(404, "GET", path, ""), "run", "status", id)
}

func TestWebStreamsResumeWithoutGapOrRepeat(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := NewUser(t, target)
	s := startUI(t, user)

	// The reader hangs up after each part of the log, while the job prints.
	const count = 200
	job := user.Launch(target, target.Job("count", "1", strconv.Itoa(count), "3ms"))
	var numbers []string
	for lastID, ended := "", false; !ended; {
		for event := range s.events("/api/hosts/local/jobs/"+job+"/follow", lastID) {
			var part struct{ Lines []logtext.Line }
			check(t, json.Unmarshal(event.data, &part))
			for _, line := range part.Lines {
				if line.Source == marker.Stdout {
					numbers = append(numbers, line.Text)
				}
			}
			if ended = event.name == "end"; event.id != "" {
				lastID = event.id
				break
			}
		}
	}
	if got, want := strings.Join(numbers, "\n")+"\n", user.Output(target, job); got != want || len(numbers) != count {
		t.Errorf("the stream gave %q", numbers)
	}

	// The same for events, with a run that writes them meanwhile.
	writeWebPlan(user, target, target.NewPath())
	id := user.Run("run", "start", "lab.yaml", "--input", "hosts=local", "--detach").OK().ID()
	read := func(eachTime int) (ids []string) {
		for lastID := "0"; ; {
			taken := 0
			for event := range s.events("/api/events", lastID) {
				if lastID = event.id; event.name != "message" {
					continue
				}
				if ids = append(ids, event.id); strings.Contains(string(event.data), `"subject":"`+id+`","event":"question"`) {
					return ids
				} else if taken++; taken == eachTime {
					break
				}
			}
		}
	}
	if cut, whole := read(1), read(0); !slices.Equal(cut, whole) || len(whole) < 5 {
		t.Errorf("with cuts the events are %v, and without %v", cut, whole)
	}
}

func TestWebReaderThatStopsHoldsUpNobody(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user, printed := NewUser(t, target), target.NewPath()
	s := startUI(t, user)
	// This is more than the sockets between server and reader hold.
	job := user.Launch(target, target.Job("repeat", "80000", strings.Repeat("x", 100), "create", printed, "", "hang"))
	path := "/api/hosts/local/jobs/" + job
	target.AwaitFile(t, printed)
	stuck := s.open("GET", path+"/follow", "")
	defer stuck.Body.Close()
	if _, reply := s.want(200, "GET", path+"/logs?format=stdout", ""); len(reply) != 8_000_000 {
		t.Errorf("another reader got %d bytes", len(reply))
	}
	s.want(200, "POST", path+"/cancel", "")
	s.stop(syscall.SIGTERM).OK()
}
