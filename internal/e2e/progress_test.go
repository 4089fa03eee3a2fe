package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"jobmon/controller"
	"jobmon/internal/lab"
)

func hasProgress(token controller.Text) func(controller.Status) bool {
	return func(s controller.Status) bool { return s.Progress == token }
}

func TestAChattyJobWithAFrozenTokenStalls(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, target *Target, user *User) {
		moveOn, finish := target.NewPath(), target.NewPath()
		job := user.Launch(target, target.Job(
			"print", "::jobmon phase copy expect=1s", "print", "::jobmon progress 1/2",
			"spawn", "[", "count", "1", "100000", "20ms", "]",
			"await", moveOn, "print", "::jobmon phase long expect=1h next=the end", "await", finish,
		))
		waiter := user.Start("wait", target.Host, job)
		waiter.AwaitOutput("status=STALLED")
		status := user.Run("status", target.Host, job, "--json").Want("STALLED no-progress").Status()
		if status.Confidence != "high" || status.Progress != "1/2" || !*status.Liveness || len(status.Tail) == 0 {
			t.Errorf("got %+v", status)
		}
		target.Touch(t, moveOn)
		waiter.AwaitOutput("status=WORKING | next=the end")
		target.Touch(t, finish)
		waiter.Wait().Want("DONE")
	})
}

func TestWhatGoesBackAndForthIsNoProgress(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	forEver := func(body string) []string { return []string{"sh", "-c", "while :; do " + body + "; sleep 0.05; done"} }
	for _, job := range []string{
		user.Launch(target, forEver("echo ::jobmon progress a; echo ::jobmon progress b"), "--stall-after", "1s"),
		user.Launch(target, forEver("echo ::jobmon phase a; echo ::jobmon phase b; echo ::jobmon progress 1"), "--stall-after", "1s"),
		user.Launch(target, forEver(`printf 'at %s: 40%%\r' "$(date +%N)"`), "--stall-after", "1s", "--progress-regex", `(\d+)%`),
		user.Launch(target, forEver("date +%N"), "--stall-after", "1s", "--progress", `cmd:echo "{\"summary\": \"$(date +%N)\", \"progress\": 7}"`),
		user.Launch(target, forEver("date +%N"), "--stall-after", "1s", "--progress", "cmd:date +%N; false"),
	} {
		user.AwaitVerdict(target, job, "STALLED no-progress")
		user.Run("cancel", target.Host, job).OK()
	}
}

func TestOutputStandsInWhereThereIsNoToken(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user, gate := NewUser(t, target), target.NewPath()
	job := user.Launch(target, target.Job("print", "quiet now", "await", gate, "count", "1", "100000", "20ms"), "--stall-after", "1s")
	user.AwaitVerdict(target, job, "STALLED no-progress")
	user.Run("status", target.Host, job).Says("confidence: low", "quiet now")
	target.Touch(t, gate)
	user.Await(target, job, "output to count", func(s controller.Status) bool { return s.Status == controller.Working && s.Confidence == "low" })
}

func TestASilentJobWhoseProbeAdvances(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, target *Target, user *User) {
		gate, tree := target.NewPath(), target.NewPath()
		file := target.Join(tree, "work")
		steps := []string{"await", gate}
		for range 60 {
			steps = append(steps, "append", file, "x", "sleep", "500ms")
		}
		target.Put(t, file, "")
		job := user.Launch(target, target.Job(steps...), "--progress", "dir:"+tree, "--stall-after", "3s")
		user.AwaitVerdict(target, job, "STALLED no-progress")
		target.Touch(t, gate)
		began := user.AwaitVerdict(target, job, "WORKING")
		user.Await(target, job, "more than the threshold to pass", func(s controller.Status) bool {
			if s.Status != controller.Working || s.Confidence != "high" {
				t.Fatalf("got %+v", s)
			}
			return *s.Elapsed > *began.Elapsed+controller.Seconds(4*time.Second)
		})
		if output := user.Output(target, job); output != "" {
			t.Errorf("the job printed %q", output)
		}
		user.Run("logs", target.Host, job).Says(`(?s)SAMPLE pass.*SAMPLE pass`)
	})
}

func TestProbesThatHangOrFloodHarmNothing(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	for probe, cause := range map[string]string{"cmd:yes": "more than 1 MiB", "cmd:no-such-program": "exit 127"} {
		gate := target.NewPath()
		job := user.Launch(target, target.Job("await", gate), "--progress", probe)
		user.Await(target, job, "a reading", func(s controller.Status) bool { return s.Probe.Outcome != "" })
		user.Run("status", target.Host, job).Want("WORKING").Says("could not be read: .*" + cause)
		target.Touch(t, gate)
		user.Wait(target, job, "DONE")
	}
	held, gate := target.NewPath(), target.NewPath()
	job := user.Launch(target, target.Job("await", gate), "--progress", "cmd:"+target.Puppet+" hold "+held+" hang")
	target.AwaitFile(t, held)
	user.Run("status", target.Host, job).Want("WORKING")
	target.Touch(t, gate)
	user.Wait(target, job, "DONE")
	lab.Eventually(t, "the hung probe is ended", func() bool { return !target.Held(t, held) })
}

func TestOnlySampledTimeCountsForAControllersProbe(t *testing.T) {
	t.Parallel()
	var done, requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"done": %d, "request": %d}`, done.Load(), requests.Add(1))
	}))
	defer server.Close()
	target := OpenSSH(t, lab.SSHOptions{})
	user, stranger, probe := NewUser(t, target), NewUser(t, target), server.URL+"#done"
	job := user.Launch(target, target.Job("hang"), "--progress", probe, "--stall-after", "2s")
	user.Await(target, job, "a sample", hasProgress("0"))

	// A controller with only the host's word for the probe does not run it.
	before := requests.Load()
	status := stranger.Await(target, job, "the threshold to pass", func(s controller.Status) bool { return *s.LastProgress >= controller.Seconds(3*time.Second) })
	if status.Status != controller.Working || status.Probe.Outcome != "unreadable" || requests.Load() != before {
		t.Errorf("after %d requests: %+v", requests.Load()-before, status)
	}
	user.Run("status", target.Host, job).Want("WORKING")

	waiter := stranger.Start("wait", target.Host, job, "--allow-probe", probe)
	waiter.AwaitOutput("status=STALLED")
	NewUser(t, target).Run("status", target.Host, job).Want("STALLED no-progress")
	done.Add(1)
	waiter.Await("progress", func() bool { return strings.Contains(waiter.Stderr(), "progress=1 |") })
	user.Run("logs", target.Host, job).Says(`SAMPLE pass token="0"`, `SAMPLE pass token="1"`)
}

// In a synctest bubble it is the year 2000, and the host's clock is the real one.
func TestAControllerWhoseClockIsFarOff(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	working := user.Launch(target, target.Job("print", "::jobmon progress 1", "hang"), "--stall-after", "1h")
	stalled := user.Launch(target, target.Job("hang"), "--stall-after", "100ms")
	user.AwaitVerdict(target, stalled, "STALLED no-progress")
	synctest.Test(t, func(t *testing.T) {
		api := user.Controller()
		defer api.Close()
		host, err := api.Host(target.Host)
		if err != nil {
			t.Fatal(err)
		}
		for job, want := range map[string]controller.Verdict{working: controller.Working, stalled: controller.Stalled} {
			status, err := host.Status(t.Context(), job)
			if err != nil || status.Status != want || status.CheckedAt.Year() != 2000 || *status.Elapsed > controller.Seconds(10*time.Minute) {
				t.Errorf("got %+v, %v; want %s", status, err, want)
			}
		}
	})
}

func TestASlowFilterGetsToPassOnTheLastLines(t *testing.T) {
	t.Parallel()
	lab.Need(t, "bash")
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	job := user.Launch(target, []string{"bash", "-c",
		`exec > >(while read -r line; do sleep 0.01; echo "$line"; done); seq 300; echo "::jobmon error at the very end"`})
	if status := user.Wait(target, job, "FAILED error-marker"); status.Detail != "at the very end" {
		t.Errorf("got %+v", status)
	}
	chatty := user.Launch(target, target.Job("spawn", "[", "count", "1", "100000", "20ms", "]"))
	user.Wait(target, chatty, "DONE")
	user.Run("logs", target.Host, chatty).Says("NOTE .* not recorded from here on")
}
