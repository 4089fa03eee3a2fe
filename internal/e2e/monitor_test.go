package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/monitor/monitortest"
	"jobmon/internal/lab"
)

// A watcher is a user with a webhook.
type watcher struct {
	*User
	hook *monitortest.Webhook
}

func newWatcher(t *testing.T, targets ...*Target) watcher {
	w := watcher{NewUser(t, targets...), monitortest.NewWebhook(t)}
	w.Configure("notifications: {webhook: " + w.hook.URL + "}\n")
	return w
}

// daemon has neither the user's directory nor their SSH config.
func (w watcher) daemon(env ...string) *Process {
	cmd := w.With(append(env, "JOBMON_SSH_CONFIG=")...).Command("daemon")
	cmd.Dir = "/"
	daemon := w.StartCommand(cmd)
	daemon.AwaitOutput("the daemon has started")
	return daemon
}

func (w watcher) add(spec string, args ...any) string {
	w.t.Helper()
	w.WriteFile("spec.yaml", "every: 200ms\n"+fmt.Sprintf(spec, args...))
	return w.Run("monitor", "add", "--file", "spec.yaml").OK().ID()
}

func (w watcher) await(id, what string, ok func(monitor.Monitor) bool) (m monitor.Monitor) {
	w.t.Helper()
	lab.Eventually(w.t, what+" of "+id, func() bool {
		m = monitor.Monitor{}
		w.Run("monitor", "show", id, "--history", "--json").OK().JSON(&m)
		return ok(m)
	})
	return m
}

func (w watcher) awaitState(id string, state monitor.State) monitor.Monitor {
	w.t.Helper()
	return w.await(id, string(state), func(m monitor.Monitor) bool { return m.State == state })
}

func (w watcher) awaitSaid(id string, events ...string) {
	w.t.Helper()
	lab.Eventually(w.t, fmt.Sprint(events), func() bool { return len(w.hook.Events(id)) >= len(events) })
	if got := w.hook.Events(id); !slices.Equal(got, events) {
		w.t.Errorf("said %v, want %v", got, events)
	}
}

func (w watcher) approveNext(id string) {
	w.t.Helper()
	m := w.await(id, "a request", func(m monitor.Monitor) bool { return len(m.Requests) == 1 })
	w.Run("monitor", "approve", id, m.Requests[0].ID).OK()
}

// awaitAll waits until there are that many monitors, and each meets the condition.
func (w watcher) awaitAll(n int, what string, ok func(monitor.Summary) bool) (list []monitor.Summary) {
	w.t.Helper()
	lab.Eventually(w.t, what, func() bool {
		list = nil
		w.Run("monitor", "list", "--json").OK().JSON(&list)
		return len(list) == n && !slices.ContainsFunc(list, func(m monitor.Summary) bool { return !ok(m) })
	})
	return list
}

func TestLaunchIsMonitoredWithNoTyping(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	w, gate := newWatcher(t, target), target.NewPath()
	launch := w.TryLaunch(target, target.Job("await", gate, "exit", "3"), "--stall-after", "1s").OK().Says("unmonitored until a daemon runs")
	if strings.Count(launch.Stderr, "unmonitored") != 1 {
		launch.Fatalf("want one note")
	}
	job := launch.ID()
	w.TryLaunch(target, target.Job("await", gate, "exit", "3"), "--stall-after", "1s", "--id", job).OK()
	w.TryLaunch(target, []string{"no-such-program"}).Exit(2)
	removed := w.TryLaunch(target, target.Job(), "--wait").OK().Omits("unmonitored").ID()
	w.Run("list").OK().Says(removed+` .*DONE`, job+` .*(WORKING|STALLED)`)
	w.Run("rm", target.Host, removed).OK()
	w.Run("list").OK().Omits(removed)

	daemon := w.daemon()
	id := w.await(job, "the stall", func(m monitor.Monitor) bool { return m.Status == controller.Stalled }).ID
	w.Run("monitor", "list", "--attention").OK().Says(id+` +stalled`).Omits(removed, "no daemon")
	w.awaitSaid(id, "stalled")
	daemon.Signal(syscall.SIGTERM)
	daemon.Wait().OK().Says("event=stalled")
	target.Touch(t, gate)
	w.Wait(target, job, "FAILED exit")
	w.daemon()
	w.awaitSaid(id, "stalled", "settled")
	w.awaitAll(2, "both ends", func(m monitor.Summary) bool { return !m.EndedAt.IsZero() })
	w.Run("monitor", "show", id, "--history").OK().Says(`FAILED \(exit\)`, "webhook: delivered", "jobmon logs")
	if messages := w.hook.Messages(); len(messages) != 2 {
		t.Errorf("said %+v", messages)
	}
}

func TestLaunchOutlivesABrokenDatabase(t *testing.T) {
	t.Parallel()
	target := Local(t)
	w := newWatcher(t, target)
	database, junk := filepath.Join(w.StateDir, "jobmon.db"), strings.Repeat("junk", 2000)
	check(t, os.WriteFile(database, []byte(junk), 0o600))
	job := w.TryLaunch(target, target.Job()).OK().Says("unmonitored").ID()
	w.Wait(target, job, "DONE")
	w.Run("status", target.Host, job).Want("DONE")
	w.Run("monitor", "list").Refused("jobmon.db is damaged")
	w.Run("daemon").Refused("jobmon.db is damaged")
	if content, _ := os.ReadFile(database); string(content) != junk {
		t.Error("the database was overwritten")
	}
	check(t, os.Remove(database))
	w.daemon()
	w.awaitSaid(w.awaitState(job, monitor.Finished).ID, "settled")

	w.WriteFile("bad.yaml", "source:\n  type: job\n  reference: local/no-such-job\n")
	w.Run("monitor", "add", "--file", "bad.yaml").Refused("bad.yaml:3: .*has no job")
	w.awaitAll(1, "one monitor", func(monitor.Summary) bool { return true })
}

func TestJobRemedies(t *testing.T) {
	t.Parallel()
	target := Local(t)
	w := newWatcher(t, target)
	w.daemon()
	job := w.Launch(target, []string{"test", "-e", "fixed"}, "--dir", w.Dir)
	id := w.add(`source: {type: job, reference: local/%s}
actions:
  on_failure: [{type: collect_logs}, {type: command, command: [sh, -c, "echo >>fixed"]}, {type: rerun}]
  on_success: [{type: launch, name: next, command: [sh, -c, "echo >>next"]}]`, job)
	w.awaitState(id, monitor.Waiting)
	w.Run("monitor", "show", id, "--history").OK().Says(job+"-FAILED", `request: .*echo >>fixed`)
	for range 3 {
		w.approveNext(id)
	}
	m := w.awaitState(id, monitor.Finished)
	if m.Status != controller.Done || m.Attempt != 2 {
		t.Errorf("%+v", m)
	}
	w.Run("monitor", "show", m.Reference).OK().Says("monitor: +" + id)
	w.awaitSaid(id, "settled", "needs-approval", "needs-approval", "settled", "needs-approval")
	w.Wait(target, "next", "DONE")
	w.Run("list").OK().Says(`next +DONE`, m.Reference+` .*DONE`)
	w.Run("monitor", "list", "--json").OK().Says(`"name":"next"`)
	for _, name := range []string{"fixed", "next"} {
		if content, _ := os.ReadFile(filepath.Join(w.Dir, name)); string(content) != "\n" {
			t.Errorf("%s holds %q", name, content)
		}
	}

	hanging := w.Launch(target, target.Job("hang"))
	spec := "source: {type: job, host: local, reference: %s}\nactions: {on_failure: [{type: rerun}]}"
	dropped, kept := w.add(spec, hanging), w.add(spec, hanging)
	w.Run("monitor", "cancel", dropped).OK()
	w.Run("status", target.Host, hanging).Want("WORKING")
	w.Run("cancel", target.Host, hanging)
	if m := w.awaitState(kept, monitor.Finished); len(m.PastRequests) > 0 || len(w.hook.Events(dropped)) > 0 {
		t.Errorf("%+v", m)
	}
}

func TestUploadedScriptIsNeverRerunFromAnotherFile(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	w, model := newWatcher(t, target), monitortest.NewModel(t, `{"action": "rerun"}`)
	w.Configure("advisor: {enabled: true, model: m, url: " + model.URL + "/v1}")
	w.WriteFile("fail.sh", "#!/bin/sh\nexit 1\n")
	job := w.Launch(target, []string{"./fail.sh"})
	w.WriteFile("spec.yaml", fmt.Sprintf("source: {type: job, reference: %s/%s}\nactions: {on_failure: [{type: rerun}]}", target.Host, job))
	w.Run("monitor", "add", "--file", "spec.yaml").Refused("a job with uploads cannot be rerun")
	w.daemon()
	if m := w.awaitState(job, monitor.Finished); len(m.PastRequests) > 0 || len(model.Requests()) != 1 {
		t.Errorf("%+v", m)
	}
}

func TestLaunchesRerunListsBothJobs(t *testing.T) {
	t.Parallel()
	target := Local(t)
	w, model := newWatcher(t, target), monitortest.NewModel(t, `{"action": "rerun"}`)
	w.Configure("advisor: {enabled: true, model: m, url: " + model.URL + "/v1}")
	w.daemon()
	first := w.Launch(target, []string{"sh", "-c", "mkdir tried && exit 1; until test -e go; do sleep 0.1; done"}, "--dir", w.Dir)
	id := w.awaitState(first, monitor.Waiting).ID
	w.approveNext(id)
	second := w.await(id, "the rerun", func(m monitor.Monitor) bool { return m.Attempt == 2 }).Reference
	w.Run("list").OK().Says(first+` .*FAILED`, second+` .*WORKING`)
	w.Run("rm", target.Host, first).OK()
	w.WriteFile("go", "")
	if m := w.await(id, "the end", func(m monitor.Monitor) bool { return !m.EndedAt.IsZero() }); m.Status != controller.Done {
		t.Errorf("removing the first job left the monitor %s and %s", m.State, m.Status)
	}
}

func TestExitFileInAHostsHome(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	w, gate := newWatcher(t, target), target.NewPath()
	pid := target.AwaitStart(t, w.Launch(target, target.Job("await", gate))).Command
	id := w.add("source: {type: process, reference: %s/%d, exit_file: ~/exit code}", target.Host, pid)
	target.Put(t, target.Join(target.Home, "exit code"), "7\r\n")
	target.Touch(t, gate)
	w.daemon()
	w.await(id, "the exit code", func(m monitor.Monitor) bool { return m.Detail == "exit 7" })
}

func TestVerdictComesWhileARemedyRuns(t *testing.T) {
	t.Parallel()
	target := Local(t)
	w := newWatcher(t, target)
	w.daemon()
	id := w.add(`source: {type: probe, reference: 'file:done'}
deadlines: {stalled: 200ms}
actions: {on_stall: [{type: command, name: kick, command: [sh, -c, "touch done; until test -e go; do sleep 0.1; done"], timeout: 2m}]}`)
	w.approveNext(id)
	w.awaitSaid(id, "stalled", "needs-approval", "settled")
	w.Run("list").OK().Says(`kick +WORKING`)
	w.WriteFile("go", "")
	w.awaitState(id, monitor.Finished)
	w.awaitAll(2, "the ends", func(m monitor.Summary) bool { return m.State == monitor.Finished })
	if said := w.hook.Messages(); len(said) != 3 {
		t.Errorf("%+v", said)
	}
}

func TestLocalJobsLogKeepsNoOtherMonitorsSecret(t *testing.T) {
	t.Parallel()
	target := Local(t)
	w, github := newWatcher(t, target), monitortest.NewGitHub(t)
	w.daemon("GH_READ=" + monitortest.ReadToken)
	w.WriteFile("spec.yaml", strings.Replace(github.Source(github.Add(monitortest.Run{})), "env:GH_WRITE", "file:absent", 1))
	w.Run("monitor", "add", "--file", "spec.yaml").OK().Says("a rerun would fail: .*absent")
	job := w.Launch(target, []string{"sh", "-c", "echo got $GH_READ; false"})
	id := w.add("source: {type: job, reference: local/%s}\nactions: {on_failure: [{type: collect_logs}, {type: rerun}]}", job)
	w.approveNext(id)
	w.await(id, "the rerun's end", func(m monitor.Monitor) bool { return m.Attempt == 2 && m.State == monitor.Waiting })
	w.Run("monitor", "show", id, "--history").OK().Says(`got \[redacted\]`).Omits(monitortest.ReadToken)
}

func TestProcessAndProbeMonitors(t *testing.T) {
	t.Parallel()
	w := newWatcher(t, Local(t))
	w.Configure("notifications: {desktop: true, webhook: " + w.hook.URL + "}")
	tool := w.WriteFile("bin/notify-send", "#!/bin/sh\necho \"$@\" >>\"$0.calls\"\n")
	w.daemon("PATH=" + filepath.Dir(tool) + ":" + os.Getenv("PATH"))
	process := exec.CommandContext(t.Context(), "sh", "-c", "read line; echo 7 >exit")
	process.Dir = w.Dir
	stdin, err := process.StdinPipe()
	check(t, err)
	check(t, process.Start())
	w.WriteFile("stale", "0\n")
	source := "source: {type: process, reference: %d%s}\ndeadlines: {unhealthy: 1s}"
	pid := process.Process.Pid
	bare, recorded, stale := w.add(source, pid, ""), w.add(source, pid, ", exit_file: exit"), w.add(source, pid, ", exit_file: stale")
	probe := w.add("source: {type: probe, reference: 'cmd:test -e exit'}")
	w.awaitAll(4, "work", func(m monitor.Summary) bool { return m.Status == controller.Working })
	stdin.Close()
	check(t, process.Wait())
	for id, want := range map[string]string{bare: "UNKNOWN unhealthy", stale: "UNKNOWN unhealthy", recorded: "FAILED settled", probe: "DONE settled"} {
		status, event, _ := strings.Cut(want, " ")
		w.awaitSaid(id, event)
		w.Run("monitor", "show", id).OK().Says("status: +" + status)
	}
	lab.Eventually(t, "the desktop's messages", func() bool {
		calls, _ := os.ReadFile(tool + ".calls")
		return strings.Count(string(calls), "-- jobmon: ") == 4
	})
}

func TestMonitorsShareTheirHost(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	w := newWatcher(t, target)
	const jobs = 8
	for range jobs {
		w.Launch(target, target.Job("hang"))
	}
	working := func(m monitor.Summary) bool { return m.Status == controller.Working }
	before := proxy.Stats().Connections
	w.daemon()
	w.awaitAll(jobs, "work", working)
	if made := proxy.Stats().Connections - before; made != 1 {
		t.Errorf("%d connections for one host", made)
	}
	proxy.Refuse()
	proxy.Cut()
	list := w.awaitAll(jobs, "the outage", func(m monitor.Summary) bool { return m.Status == controller.Unknown && m.Reason == "unreachable" })
	if job := w.awaitState(list[0].ID, monitor.Watching).Evidence.Job; job.LastKnown == nil || job.LastKnown.Status != controller.Working {
		t.Errorf("the evidence is %+v", job)
	}
	proxy.Recover()
	w.awaitAll(jobs, "the recovery", working)
	if messages := w.hook.Messages(); len(messages) > 0 {
		t.Errorf("a short outage said %+v", messages)
	}
}

func TestDaemonFollowsAHostThatMovesInTheSSHConfig(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	w := newWatcher(t, target)
	w.daemon()
	job := w.Launch(target, target.Job("hang"))
	w.await(job, "work", func(m monitor.Monitor) bool { return m.Status == controller.Working })
	proxy.Refuse()
	proxy.Cut()
	w.await(job, "the outage", func(m monitor.Monitor) bool { return m.Reason == "unreachable" })
	check(t, os.WriteFile(w.SSHConfig, []byte(direct.Access.Stanza(target.Host)), 0o600))
	w.await(job, "work at the new port", func(m monitor.Monitor) bool { return m.Status == controller.Working })
}

func TestRejectedPasswordIsSentOnce(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{Config: []string{"PasswordAuthentication yes"}})
	w := newWatcher(t)
	w.AddSSHConfig("PubkeyAuthentication no\n" + target.Stanza)
	password := w.WriteFile("password", lab.Password)
	w.Configure(fmt.Sprintf("hosts: {%s: {password_ref: file:%s}}", target.Host, password))
	for range 3 {
		w.Launch(target, target.Job("hang"))
	}
	w.WriteFile("password", "not-this-one")
	w.daemon()
	// Three more seconds are past two pauses of a host that may be tried again.
	later := time.Now().Add(3500 * time.Millisecond)
	list := w.awaitAll(3, "refusals", func(m monitor.Summary) bool {
		return m.Reason == "auth" && m.Attention == "unhealthy" && m.CheckedAt.After(later)
	})
	refusals := func() int { return strings.Count(target.Server.Log(), "Failed password") }
	if refusals() != 1 {
		t.Errorf("the password was sent %d times", refusals())
	}
	w.Run("monitor", "retry", list[0].ID).OK()
	lab.Eventually(t, "the try that was asked for", func() bool { return refusals() == 2 })
	w.WriteFile("password", lab.Password)
	w.awaitAll(3, "work", func(m monitor.Summary) bool { return m.Status == controller.Working })

	w.Configure("")
	w.With("JOBMON_PASSWORD="+lab.Password).TryLaunch(target, target.Job()).OK().Says("daemon's environment lacks JOBMON_PASSWORD")
}

func TestDaemonInstallsAsASystemdUserUnit(t *testing.T) {
	t.Parallel()
	account := LingeringUser(t, SharedSystemd(t))
	program, err := Binary()
	check(t, err)
	binary, err := os.Open(program)
	check(t, err)
	defer binary.Close()
	const setUp = `dir=$HOME/'odd $dir 100%h "x"'; export JOBMON_HOME="$dir/state"; `
	remote := func(line string, want ...string) string {
		t.Helper()
		cmd := account.Access.SSH(setUp + line)
		if strings.Contains(line, "cat >") {
			cmd.Stdin = binary
		}
		output, err := cmd.CombinedOutput()
		if err != nil || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(string(output), text) }) {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		return string(output)
	}
	remote(`mkdir "$dir" && cat >"$dir/jobmon" && chmod +x "$dir/jobmon" && "$dir/jobmon" daemon install && systemctl --user is-enabled jobmon-daemon`, "installed", "enabled")
	id, _, _ := strings.Cut(remote(`systemctl --user kill -s KILL jobmon-daemon; echo 'source: {type: probe, reference: "local-cmd:true"}' | "$dir/jobmon" monitor add -f - 2>/dev/null`), "\n")
	lab.Eventually(t, "the restarted daemon", func() bool {
		return strings.Contains(remote(`"$dir/jobmon" monitor show --history `+id), "log: delivered")
	})
	remote(`"$dir/jobmon" daemon uninstall; systemctl --user is-active jobmon-daemon; ! find ~/.config/systemd | grep jobmon-daemon`, "removed", "inactive")
}
