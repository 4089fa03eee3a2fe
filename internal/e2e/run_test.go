//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"jobmon/controller"
	"jobmon/controller/run"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
	"jobmon/internal/lab"
)

// A runUser also reads the user's runs directly, which costs less than a process.
type runUser struct {
	*User
	db   *store.Store
	runs *run.Service
}

func newRunUser(t *testing.T, targets ...*Target) *runUser {
	user := NewUser(t, targets...)
	db, err := store.Open(t.Context(), user.StateDir)
	check(t, err)
	t.Cleanup(db.Close)
	return &runUser{user, db, run.New(nil, db)}
}

func (u *runUser) status(id string) *run.Status {
	u.t.Helper()
	status, err := u.runs.Status(u.t.Context(), id)
	check(u.t, err)
	return status
}

// attempt is the latest of a step's first lane, or an empty one.
func (u *runUser) attempt(id string, step int) run.Attempt {
	if lanes := u.status(id).Steps[step].Lanes; len(lanes) > 0 && len(lanes[0].Attempts) > 0 {
		return *lanes[0].Attempts[len(lanes[0].Attempts)-1]
	}
	return run.Attempt{}
}

// writePlan writes a plan in which HOST is the target and PUPPET its puppet.
func writePlan(user *User, target *Target, text string) string {
	return user.WriteFile("plan.yaml", strings.NewReplacer("HOST", target.Host, "PUPPET", target.Puppet, "DIR", target.Dir, "\t", "  ").Replace(text))
}

func (u *runUser) startRun(args ...string) (*Process, string) {
	process := u.Start(append([]string{"run", "start"}, args...)...)
	process.Await("the run's id", func() bool { return strings.Contains(process.Stdout(), "\n") })
	return process, firstLineOf(process)
}

func firstLineOf(process *Process) string {
	line, _, _ := strings.Cut(process.Stdout(), "\n")
	return line
}

const awaitingPlan = `
name: awaiting
steps:
- {id: work, host: HOST, command: [PUPPET, hold, DIR/alive, await, DIR/go]}
- {id: after, needs: work, host: HOST, command: [PUPPET, create, DIR/after, x]}`

func TestBadInputAndADryRunCreateNothing(t *testing.T) {
	t.Parallel()
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := NewUser(t, target).With("KEY=s3cret-value")
	path := writePlan(user, target, `
name: typed
inputs:
	size: {type: number, required: true}
	key: {type: secret, default: "env:KEY"}
steps:
- {id: work, host: HOST, command: [echo, "${{ inputs.size * 2 }} units"], secret-env: {K: "${{ inputs.key }}"}}`)
	var report struct {
		Fault plan.InputError `json:"input_validation"`
	}
	user.Run("run", "start", path, "--json", "--input", "size=big").Exit(2).JSON(&report)
	if got, _ := json.Marshal(report.Fault); string(got) != `{"plan":"typed","field":"size","kind":"number","value":"big","origin":"run","reason":"it is not a number"}` {
		t.Errorf("input_validation is %s", got)
	}
	user.Run("run", "start", path).Refused("size .* required", "--input size=NUMBER")
	user.Run("run", "start", path, "--json", "--input", "size=1", "--input", "key=s3cret-value").Exit(2).Says(`"value":null`).Omits("s3cret")
	user.Run("run", "start", path, "--input", "s3cret-value").Refused("takes NAME=VALUE").Omits("s3cret")
	user.Run("run", "start", path, "--dry-run", "--input", "size=21").OK().Says(`echo "42 units"`, "K=env:KEY").Omits("s3cret")

	user.StartOnTerminal("run", "start", path, "--no-prompt").Wait().Exit(2).Omits("(number)")
	terminal := user.StartOnTerminal("run", "start", path, "--dry-run")
	terminal.AwaitOutput("size (number): ")
	terminal.Type("big\n")
	terminal.AwaitOutput("not a number")
	terminal.Type("4\n")
	terminal.Wait().OK().Says(`"8 units"`)

	if _, err := os.Stat(filepath.Join(user.StateDir, store.FileName)); err == nil || proxy.Stats().Connections > 0 {
		t.Errorf("the database: %v; connections: %d", err, proxy.Stats().Connections)
	}
}

func TestWhatAHostPrintsStaysData(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := newRunUser(t, target)
	evil := `a b'; touch ` + target.Path("harm") + `; "$(touch ` + target.Path("harm") + `)`
	path := writePlan(user.User, target, `
name: data
inputs: {text: {}}
steps:
- id: tell
	host: HOST
	command: [PUPPET, print, "::jobmon output v=${{ inputs.text }}", print, "::jobmon output host=local"]
- id: use
	needs: tell
	host: HOST
	command: [PUPPET, create, DIR/argument, "${{ steps.tell.outputs.v }}"]
	verify: cmd:printf %s "${{ steps.tell.outputs.v }}" > DIR/verify
	cleanup: printf %s '${{ steps.tell.outputs.v }}' > DIR/c && mv DIR/c DIR/cleanup
- id: judge
	needs: use
	host: HOST
	gate: {checks: ["local-cmd:printf %s ${{ steps.tell.outputs.v }} > DIR/local"]}
- {id: script, needs: judge, host: HOST, command: [sh, -c, "printf %s ${{ inputs.text }} > DIR/script"]}
- {id: hop, needs: script, host: "${{ steps.tell.outputs.host }}", command: [touch, DIR/harm]}`)
	terminal := user.StartOnTerminal("run", "start", path, "--input", "text="+evil)
	terminal.Wait().Exit(1).Says(`step hop failed: host "local" is not one that the plan`, `\x1b\[\d*A`)
	for _, name := range []string{"argument", "verify", "cleanup", "local", "script"} {
		if got := target.AwaitFile(t, target.Path(name)); got != evil {
			t.Errorf("the %s got %q", name, got)
		}
	}
	if _, harmed := target.Read(t, target.Path("harm")); harmed {
		t.Error("a value ran as code")
	}
}

func TestACancelOutlastsAnUnreachableHostAndARestart(t *testing.T) {
	t.Parallel()
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := newRunUser(t, target)
	proxy.Refuse()
	path := writePlan(user.User, target, awaitingPlan)
	// Nothing can have been launched here, so nothing is left to stop.
	start, id := user.startRun(path)
	start.Await("UNKNOWN", func() bool { return user.attempt(id, 0).Held })
	user.Run("run", "cancel", id).OK().Omits("still to be stopped")
	start.Wait().Exit(1)

	start, id = user.startRun(path)
	start.Await("UNKNOWN", func() bool { return user.attempt(id, 0).Status == controller.Unknown })
	proxy.Recover()
	target.AwaitFile(t, target.Path("alive"))
	proxy.Refuse()
	proxy.Cut()
	start.Signal(syscall.SIGKILL)
	start.Wait()

	user.Run("run", "cancel", id).OK().Says(": canceled", "still to be stopped: 1")
	user.Run("run", "requeue", id, "work").Refused("canceled, which is final")
	daemon := user.Start("daemon")
	if !target.Held(t, target.Path("alive")) {
		t.Fatal("the job ended while its host was out of reach")
	}
	proxy.Recover()
	daemon.Await("the stop", func() bool { return !user.status(id).Busy })
	daemon.AwaitOutput("settled")
	if status := user.status(id); target.Held(t, target.Path("alive")) || status.Status != run.Canceled || status.Steps[1].State != run.StateNeverStarted {
		t.Errorf("the job lives, or the run is %+v", status)
	}
}

func TestACancelCoversALaunchThatIsOnItsWay(t *testing.T) {
	t.Parallel()
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	user := newRunUser(t, target)
	proxy.Silence()
	start, id := user.startRun(writePlan(user.User, target, awaitingPlan))
	start.Await("the claim", func() bool { return user.attempt(id, 0).Job != "" })
	job := user.attempt(id, 0).Job
	start.Signal(syscall.SIGKILL)
	start.Wait()
	proxy.Recover()
	user.Run("run", "cancel", id).OK().Omits("still to be stopped")

	late := target.Job("hold", target.Path("alive"), "await", target.Path("go"))
	user.TryLaunch(target, late, "--id", job, "--env", "JOBMON_RUN="+id, "--env", "JOBMON_GENERATION=1").Exit(2).Says("exists")
	if starts := target.Starts(t, job); len(starts) > 0 {
		t.Errorf("the job started %d times", len(starts))
	}
}

func TestAMissingJobIsNotLaunchedAgain(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := newRunUser(t, target)
	start, id := user.startRun(writePlan(user.User, target, awaitingPlan))
	start.Await("the launch", func() bool { return user.attempt(id, 0).Launched })
	job := user.attempt(id, 0).Job
	start.Signal(syscall.SIGKILL)
	start.Wait()
	target.Touch(t, target.Path("go"))
	user.Wait(target, job, "DONE")
	check(t, os.RemoveAll(filepath.Dir(string(user.Status(target, job).Log))))

	attach := user.Start("run", "attach", id)
	attach.AwaitOutput("UNKNOWN: missing")
	user.Run("run", "status", id).OK().Says("cancel the lane and requeue it")
	user.Run("run", "cancel", id, "work").OK()
	attach.Wait().Exit(1)
	user.Run("run", "requeue", id, "work").OK().Says("no process drives")
	user.Run("run", "attach", id).OK()
	user.Run("run", "events", id, "-f").OK().Says(`(?s)missing.*requeued.*work\.1\.0\.2.*\] done$`)
	if starts := target.Starts(t, job); len(starts) != 1 {
		t.Errorf("the missing job started %d times", len(starts))
	}
}

func TestAttachTakesARunFromADaemonThatLacksASecret(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	owner := user.With("KEY=s3cret-value")
	daemon := user.Start("daemon")
	id := owner.Run("run", "start", "--detach", writePlan(user.User, target, `
name: keyed
steps:
- {id: work, host: HOST, command: [PUPPET, save, K, DIR/key, env, K, exit, 0], secret-env: K=env:KEY}
- {id: sign-off, needs: work, approve: "Good?"}`)).OK().ID()
	daemon.Await("the lane to wait", func() bool { return user.attempt(id, 0).Reason == "settings" })
	attach := owner.Start("run", "attach", id)
	daemon.AwaitOutput("needs-approval")
	user.Run("run", "reject", id, "--note", "not today").OK()
	attach.Wait().Exit(1).Says(`: blocked`, "not today")
	user.Run("run", "approve", id).Refused("already answered .* rejected .*not today")
	if got, _ := target.Read(t, target.Path("key")); got != "s3cret-value" {
		t.Errorf("the job got %q", got)
	}
	files, _ := filepath.Glob(filepath.Join(user.StateDir, store.FileName+"*"))
	user.db.Close()
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), "s3cret-value") {
			t.Errorf("%s holds the secret", file)
		}
	}
}

func TestADriverThatStoodStillStartsNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	sleeper := user.With("JOBMON_LEASE_TERM=3s").Start("daemon")
	id := user.Run("run", "start", "--detach", writePlan(user.User, target, awaitingPlan)).OK().ID()
	target.AwaitFile(t, target.Path("alive"))
	sleeper.Signal(syscall.SIGSTOP)
	target.Touch(t, target.Path("go"))
	user.Run("run", "attach", id).OK()
	sleeper.Signal(syscall.SIGCONT)
	sleeper.AwaitOutput("settled")
	if jobs := user.Jobs(target); len(jobs) != 2 || len(target.Starts(t, user.attempt(id, 1).Job)) != 1 {
		t.Errorf("the host has the jobs %+v", jobs)
	}
}

func TestLimitsStopAJob(t *testing.T) {
	t.Parallel()
	for limit, want := range map[string]string{
		"no_progress=1s":    `: stalled .*\nreason: nothing has made progress for 1s`,
		"wall_clock=1s":     `: exhausted .*\nreason: .*wall clock of 1s`,
		"budgets.tokens=10": `(?s): exhausted .*tokens: 12 of 10, costing 6`,
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			target := Local(t)
			user := NewUser(t, target)
			user.Run("run", "start", "--limit", limit, writePlan(user, target, `
name: limited
limits: {prices: {tokens: 0.5}}
steps:
- {id: work, host: HOST, command: [PUPPET, hold, DIR/alive, print, "::jobmon count tokens 5", print, "::jobmon count tokens 7", hang]}`)).Exit(1).Says(want)
			if target.Held(t, target.Path("alive")) {
				t.Error("the job outlived its run")
			}
		})
	}
}

func TestAHostThatSaysNoFailsAStep(t *testing.T) {
	t.Parallel()
	target := SystemdUser(t, SharedSystemd(t), lab.UserOptions{})
	user := NewUser(t, target)
	user.Run("run", "start", writePlan(user, target, `
name: refusals
steps:
- {id: wait, host: HOST, ready: "file:DIR/never", ready-timeout: 1s}
- {id: start, host: HOST, command: [no-such-program]}
- {id: root, host: HOST, command: [id], sudo: true}`)).Exit(1).
		Says(`^wait +ready +failed .*not-ready: .*file:`, `^start +job +failed .*refused: .*no-such-program`, `^root +job +failed .*sudo`)
}

func TestSteeringARunFromAnotherTerminal(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := newRunUser(t, target)
	start, id := user.startRun(writePlan(user.User, target, awaitingPlan))
	target.AwaitFile(t, target.Path("alive"))
	user.Run("run", "pause", id, "work", "--cancel").OK()
	start.Await("the pause", func() bool { return user.status(id).Status == run.Paused })
	if target.Held(t, target.Path("alive")) {
		t.Error("the job outlived the pause")
	}
	target.Touch(t, target.Path("go"))
	user.Run("run", "resume", id).OK()
	start.Wait().OK()
	user.Run("run", "resume", id).Refused("the run has ended done")
	user.Run("run", "rerun", id, "--from", "after").OK().Says("repeats: after", "keeps: work", `after\.2\.0\.1`).Omits("work.2")
	fork := user.Run("run", "fork", id+"@1").OK().Says("forked from: " + id + "@1").ID()
	user.Run("run", "rm", id).OK()
	user.Run("run", "list", "--status", "done").OK().Says(fork).Omits(id)
}
