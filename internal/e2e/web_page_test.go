package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"jobmon/controller/run"
	"jobmon/internal/browser"
	"jobmon/internal/lab"
)

// A visit is a user at the page, who works it by the keyboard alone.
type visit struct {
	*browser.Page
	*webServer
	target *Target
}

var pageScenarios = map[string]func(*testing.T, visit){
	"run": pageDrivesARun, "steering": pageSteersARun, "job": pageShowsAJob, "outage": pageShowsAnOutage,
	"monitor": pageApprovesARemedy, "opening": pageOpensByItself,
	"lanes": pageShowsLanesInTrouble, "old": pageMarksOldVerdicts, "counts": pageCountsWork, "links": pageDistrustsLinks,
}

func TestWebPage(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	for name, scenario := range pageScenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := Local(t)
			s := startUI(t, NewUser(t, target))
			v := visit{chromium.NewPage(t), s, target}
			v.Go(s.url)
			v.See(".empty", "This controller has no jobs, runs or monitors")
			v.Await(`!location.href.includes("token")`)
			scenario(t, v)
		})
	}
}

// confirm uses a control, and then the button of its dialog.
func (v visit) confirm(selector, control, button string) {
	v.Use(selector, control)
	v.Use("dialog button:not([type])", button)
	v.Gone("dialog", "")
}

func (v visit) runStatus() (status run.Status) {
	var id string
	v.Eval(`location.hash.split("/")[2]`, &id)
	v.user.Run("run", "status", id, "--json").JSON(&status)
	return status
}

func pageDrivesARun(t *testing.T, v visit) {
	writeWebPlan(v.user, v.target, v.target.NewPath())
	v.Use("a", "New run")
	v.Use("a", "web-lab")
	v.Use("button", "Start")
	v.Await(`document.activeElement.matches("[name=hosts][aria-invalid=true]")`)
	v.Type("[name=hosts]", "local")
	v.Type("[name=workers]", "many")
	v.Use("button", "Dry run")
	v.See(".field:has([name=workers]) .error", "number")
	v.Type("[name=workers]", "8")
	v.Focus("[name=channel]", "")
	v.Press("ArrowDown")
	v.Use("summary", "Limits")
	v.Type("[name=generations]", "0")
	v.Use("button", "Start")
	v.See(".field:has([name=generations]) .error", "whole number")
	v.Type("[name=generations]", "5")
	v.Use("button", "Dry run")
	v.See(".card", "nothing was started")
	v.See(".steps code", "build=beta-8")
	if _, runs := v.want(200, "GET", "/api/runs", ""); runs != "[]\n" {
		t.Fatalf("before Start there are runs: %s", runs)
	}
	v.Use("button", "Start")
	v.See(".prompt", "How many <b>colours</b>?")
	v.See("[data-step=build]", "1 succeeded")
	v.See(".meter", "1 of 5")
	v.Type(".asking input", "3")

	// What was typed outlasts the server, and whoever has the port meanwhile gets no token.
	v.stop(syscall.SIGKILL)
	v.See("#outage", "Reconnecting")
	for _, request := range v.lendPort(t) {
		if strings.Contains(request, v.token) {
			t.Errorf("another server got the token:\n%s", request)
		}
	}
	v.start()
	v.See("#connection", "Live")
	v.Use("button", "Answer")

	v.See(".prompt", "Ship 3 colours?")
	if decisions := v.Text(".asking form button"); decisions != "Approve\nRequest changes\nReject" {
		t.Errorf("the decisions are %q", decisions)
	}
	v.Use("button", "Approve")
	v.See("[data-step=hold]", "holding")
	job := v.runStatus().Steps[3].Lanes[0].Job
	v.confirm(".heading button", "Cancel", "Cancel run")
	v.See("#state", "Canceled")
	v.Gone(".heading button", "Pause")
	v.user.Wait(v.target, job, "FAILED canceled")
	if status := v.runStatus(); status.Status != run.Canceled || status.Origin != "web" {
		t.Errorf("the run is %s, from %s", status.Status, status.Origin)
	}
	v.Use("[data-step=hold] a", "Log")
	v.See(".log", "PHASE holding")
}

// lendPort has another server answer at the page's address until the page has
// turned it down, and returns the requests that it got.
func (v visit) lendPort(t *testing.T) (requests []string) {
	got := make(chan string, 1000)
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := httputil.DumpRequest(r, true)
		got <- string(request)
		_, _ = w.Write([]byte(`{"address": "", "proof": ""}`))
	}))
	other.Listener.Close()
	var err error
	other.Listener, err = net.Listen("tcp", strings.TrimPrefix(v.origin, "http://"))
	check(t, err)
	other.Start()
	v.See("#outage", "does not have this page’s token")
	v.Use("button", "Answer")
	v.See(".asking .notice", "nothing was sent")
	other.Close()
	for len(got) > 0 {
		requests = append(requests, <-got)
	}
	return requests
}

func pageSteersARun(t *testing.T, v visit) {
	writeWebPlan(v.user, v.target, v.target.NewPath())
	id := v.user.Run("run", "start", "lab.yaml", "--input", "hosts=local", "--detach").OK().ID()
	v.See(".tile", "Awaiting you\n1")
	v.Use(".tabs a", "Waiting steps")
	v.Use("table a", "colour")
	v.confirm(".heading button", "Pause", "Pause")
	v.See("#state", "Paused")

	v.Use(".lanes button", "Amend")
	v.Type("dialog [name=value]", "mended")
	v.Press("Enter")
	v.See("dialog .notice", "needs a reason")
	v.Type("dialog [name=reason]", "a wrong label")
	v.Press("Enter")
	v.See(".amendment", "stable-4 → mended")
	v.confirm(".heading button", "Resume", "Resume")

	v.Use("[data-step=build] button", "Rerun")
	v.See("dialog", "build, colour, sign-off, hold")
	v.Use("dialog button", "Rerun")
	v.See(".feed", "a rerun from build")
	v.See(".meter", "60 of 100")
	v.Gone(".meter.near", "")
	v.confirm(".heading button", "Fork", "Start the fork")
	v.See(".card", "Forked from "+id)
	v.Use("[aria-label=Lineage] a", id)
	v.Use("a", "Diff with 1")
	v.See(".diff tr", "mended")
	if row := v.Text(".diff tbody tr"); !strings.Contains(row, "stable-4") {
		t.Errorf("the diff is %q", row)
	}
}

func pageShowsAJob(t *testing.T, v visit) {
	const markup = `<img src=x onerror=alert(1)>`
	stall, more := v.target.NewPath(), v.target.NewPath()
	job := v.user.Launch(v.target, v.target.Job("print", "a needle", "count", "1", "12000", "0s", "print", "::jobmon phase <i>unpack</i>", "print", markup,
		"await", stall, "print", "::jobmon phase slow expect=100ms", "await", more, "print", "a second NEEDLE", "hang"), "--name", "long", "--stall-after", "10m")
	v.user.Wait(v.target, v.user.Launch(v.target, v.target.Job("exit", "3"), "--name", "short"), "FAILED exit")

	v.See(".tile", "Needs a look\n1")
	v.Focus("[name=outcome]", "")
	v.Press("ArrowDown")
	v.Gone("table a", "short")
	v.Eval(`location.reload()`, nil)
	v.Await(`location.hash === "#/?outcome=working" && document.querySelector("[name=outcome]").value === "working"`)
	v.Use("table a", "long")

	v.See(".log", markup)
	v.See("[aria-label=Timeline]", "<i>unpack</i>")
	v.See("[aria-label=Readiness]", "local-ready")
	v.See("#line-count", "The last 5,0")
	v.Await(`!document.querySelector("main img, main i") && document.querySelectorAll(".rows > div").length < 100`)
	v.target.Touch(t, stall)
	v.See("#state", "Stalled")
	v.Type("[name=search]", "needle")
	v.See(".log .chosen", "a needle")

	// The log goes on where it stopped.
	v.stop(syscall.SIGTERM).OK()
	v.See("#outage", "Reconnecting")
	v.target.Touch(t, more)
	v.start()
	v.See("#matches", "1 of 2")
	v.Press("Enter")
	v.See(".log .chosen", "a second NEEDLE")

	v.confirm("button", "Cancel job", "Cancel job")
	v.See("#state", "Failed")
	log := v.user.Run("logs", "local", job).OK().Stdout
	v.Await(`document.getElementById("line-count").innerText.replace(",", "") === "` + asJSON(strings.Count(log, "\n")) + ` lines"`)
	dir := t.TempDir()
	v.SaveDownloads(dir)
	v.Eval(`navigation.addEventListener("navigate", (event) => (window.savedFrom = event.destination.url))`, nil)
	v.Use("button", "Download")
	lab.Eventually(t, "the download", func() bool {
		saved, _ := os.ReadFile(filepath.Join(dir, job+".log"))
		return string(saved) == log
	})
	// A browser attaches the address to the file.
	v.Await(`savedFrom && !savedFrom.includes("` + v.token + `")`)
}

func pageApprovesARemedy(t *testing.T, v visit) {
	ran := v.target.NewPath()
	job := v.user.Launch(v.target, v.target.Job("exit", "3"))
	v.user.Run("monitor", "add", "--file", v.user.WriteFile("monitor.yaml", "source: {type: job, host: local, reference: "+job+"}\nevery: 200ms\n"+
		"actions: {on_failure: [{type: launch, command: "+asJSON(v.target.Job("create", ran, "yes"))+"}]}")).OK()
	v.Use("[aria-label='Awaiting you'] a", "")
	v.See(".asking code", ran)
	v.See("[aria-label=Evidence]", "exit 3")
	v.See(".delivery", "Delivered")

	v.Use("button", "Approve")
	v.Press("Escape")
	v.Gone("dialog", "")
	if _, found := v.target.Read(t, ran); found {
		t.Fatal("the action ran unapproved")
	}
	v.confirm("button", "Approve", "Approve")
	v.target.AwaitFile(t, ran)
	v.See("[aria-label='Past requests']", "approve")

	v.Look(360, 700, "dark")
	v.Await(`document.documentElement.scrollWidth <= 360`)
}

// Any site can lead a browser to an address of the page.
func pageDistrustsLinks(t *testing.T, v visit) {
	own := v.user.Launch(v.target, v.target.Job("exit", "0"))
	v.Go(v.origin + "/#/jobs/local/" + own)
	v.See("#state", "Done")

	foreign := NewUser(t, v.target).Launch(v.target, v.target.Job("exit", "3"))
	v.Go(v.origin + "/#/jobs/local/" + foreign)
	v.See(".card", "would log in to local")
	v.Await(`!performance.getEntriesByType("resource").some(({name}) => name.includes("/jobs/` + foreign + `"))`)
	v.Use("button", "Ask the host")
	v.See("#state", "Failed")
}

func pageOpensByItself(t *testing.T, v visit) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a system that opens pages with xdg-open")
	}
	opened := v.target.NewPath()
	program := v.user.WriteFile("bin/xdg-open", "#!/bin/sh\nexec "+v.target.Puppet+" create "+opened+` "$*"`)
	v.stop(syscall.SIGTERM).OK()
	v.user = v.user.With("PATH=" + filepath.Dir(program))
	v.start("--no-open=false", "--new-token")
	address := v.target.AwaitFile(t, opened)
	if strings.Contains(address, v.token) {
		t.Errorf("every user can read the browser's command line, which is %s", address)
	}
	v.See("#outage", "does not have this page’s token")
	v.Go(address)
	v.See("#connection", "Live")
	v.See(".empty", "This controller has no jobs")
}
