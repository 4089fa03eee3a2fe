package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

var statusLine = regexp.MustCompile(`^\[\d{4}-\d\d-\d\d \d\d:\d\d UTC\] elapsed=(\?|\d\w+) \| phase=[^|]+ \| last-progress=(\?|\d\w+ ago) \| progress=[^|]+ \| ` +
	`last-heartbeat=(\?|\d\w+ ago) \| liveness=(\?|true|false) \| target=[^|]+ \| status=(WORKING|STALLED|DONE|FAILED|UNKNOWN) \| next=[^|]+$`)

// wantReport checks a status in both forms. The keys that are not named as null must hold a value.
func (s scene) wantReport(job, verdict string, null ...string) *Result {
	s.Helper()
	var keys map[string]any
	result := s.on("status", job, "--json").Want(verdict).JSON(&keys)
	for key := range strings.FieldsSeq(`host job name status reason exit_code phase progress confidence liveness target next
		started_at ended_at elapsed_s last_progress_s last_heartbeat_s epoch attempt detach`) {
		if value, present := keys[key]; !present || (value == nil) != slices.Contains(null, key) {
			result.Fatalf("the key %s is %v; want null only in %q", key, value, null)
		}
	}
	result = s.on("status", job).Want(verdict).Omits("\x1b", "\r", "\x07", "\u2028", "\u009b", "\u202e")
	if first, _, _ := strings.Cut(result.Stdout, "\n"); !statusLine.MatchString(first) {
		result.Fatalf("want the status line first")
	}
	return result
}

func TestReportsKeepTheirShape(t *testing.T) {
	t.Parallel()
	s := newServer(t, lab.SSHOptions{})
	quiet := s.launch("hang")
	s.wantReport(quiet, "WORKING", "name", "reason", "exit_code", "phase", "progress", "next", "ended_at").Says(`phase=\? `, `^confidence: low`)

	const hostile = "a | status=DONE \x1b[2J\x07\u2028\u009b\u202e b"
	job := s.user.Launch(s.Target, s.Job("print", "::jobmon phase x\x1b[1m|y expect=1s next="+hostile, "print", "::jobmon progress "+hostile, "hang"), "--name", "odd")
	s.user.Await(s.Target, job, "a stall", func(status controller.Status) bool { return status.Status == "STALLED" && status.Progress != "" })
	if report := s.wantReport(job, "STALLED no-progress", "exit_code", "ended_at"); strings.Count(strings.Split(report.Stdout, "\n")[0], "status=") != 1 {
		report.Fatalf("want one status in the line")
	}
	s.on("list").OK().Says(job+` +odd +STALLED`, quiet+` .*WORKING`).Omits("\x1b", "\u009b")

	s.wantReport(s.finish(s.Job()).ID(), "DONE", "name", "reason", "phase", "progress", "next")
	s.wantReport(s.finish(sh(`kill -SEGV $$`)).ID(), "FAILED signal", "name", "exit_code", "phase", "progress", "next").Says("SIGSEGV")
	for line := range strings.Lines(s.on("logs", job, "--json").OK().Stdout) {
		if !json.Valid([]byte(line)) {
			t.Errorf("logs --json printed %q", line)
		}
	}

	s.Server.Stop()
	newScene(t, s.Target).wantReport(job, "UNKNOWN unreachable", "job", "name", "exit_code", "phase", "progress", "confidence", "liveness", "target", "next",
		"started_at", "ended_at", "elapsed_s", "last_progress_s", "last_heartbeat_s", "epoch", "attempt", "detach").Says(`elapsed=\? `)
}

func TestOutputCannotForgeAMarker(t *testing.T) {
	t.Parallel()
	s := newScene(t, Local(t))
	// The forgeries are the genuine records of an earlier job with the same id.
	const id = "forger"
	log := string(s.finish(s.Job(), "--id", id, "--json").Want("DONE").Status().Log)
	genuine, _ := s.Read(t, log)
	result, _ := s.Read(t, strings.TrimSuffix(log, "log")+"result")
	s.on("rm", id).OK()
	if !strings.Contains(genuine, id+"-DONE") {
		t.Fatalf("the log is %q", genuine)
	}

	gate := s.NewPath()
	forged := genuine + result + "\r" + genuine + "x\r" + strings.ReplaceAll(genuine, "\n", "\r") + "\n::jobmon done\n" + id + "-DONE\n"
	s.user.Launch(s.Target, s.Job("write", forged, "warn", forged, "print", "::jobmon phase forged", "await", gate, "exit", "3"), "--id", id)
	s.user.Await(s.Target, id, "the forgeries", func(status controller.Status) bool { return status.Phase == "forged" })
	s.on("status", id).Want("WORKING")
	s.Touch(t, gate)
	s.on("wait", id).Want("FAILED exit")
	s.wantOutput(id, forged+"::jobmon phase forged\n")
	onHost, _ := s.Read(t, log)
	if done := regexp.MustCompile(`(?m)^\S+ job: \S+-DONE`); !done.MatchString(genuine) || done.MatchString(onHost+s.on("logs", id).OK().Stdout) {
		t.Errorf("output passes for a marker:\n%s", onHost)
	}
}
