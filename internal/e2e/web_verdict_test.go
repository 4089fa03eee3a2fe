package e2e

import (
	"fmt"
	"testing"

	"jobmon/internal/lab"
)

func pageShowsAnOutage(t *testing.T, v visit) {
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	// Only the launch's own settings reach this host.
	launcher := v.user.With("JOBMON_SSH_CONFIG=" + v.user.WriteFile("other_config", target.Stanza))
	launcher.Launch(target, target.Job("print", "::jobmon progress 1", "hang"), "--name", "far", "--stall-after", "1s")
	v.Use("table a", "far")
	v.See("[aria-label=Timeline]", "Stalled")

	proxy.Refuse()
	proxy.Cut()
	v.See("#state", "Unknown")
	v.See(".notice", "Last known: STALLED")
	v.See("[aria-label=Readiness] li", "No")
	v.See("[aria-label=Timeline]", "Could not be read")
	proxy.Recover()
	v.See("#state", "Stalled")
}

func pageShowsLanesInTrouble(t *testing.T, v visit) {
	target, proxy := OpenSSH(t, lab.SSHOptions{}).Proxied(t)
	v.user.Know(target)
	v.user.WriteFile("stuck.yaml", fmt.Sprintf(`name: stuck
steps:
  - {id: advice, host: local, gate: {checks: ["cmd:false"], advisory: true}}
  - {id: install, each: [one], host: %q, stall-after: 1s, command: %s}
`, target.Host, asJSON(target.Job("print", "::jobmon progress 1", "hang"))))
	v.user.WriteFile("calm.yaml", "name: calm\nsteps: [{id: idle, host: local, command: "+asJSON(v.target.Job("hang"))+"}]")
	v.user.Run("run", "start", "calm.yaml", "--detach").OK()
	id := v.user.Run("run", "start", "stuck.yaml", "--detach").OK().ID()

	v.Go(v.origin + "/#/?outcome=stalled")
	v.See("[aria-label=Active] tr", "Lane stalled")
	v.Gone("table a", "calm")
	v.Go(v.origin + "/#/?outcome=working")
	v.See("table a", "calm")
	v.Gone("table a", "stuck")
	v.Go(v.origin + "/#/runs/" + id + "/lanes")
	v.See("#state", "Lane stalled")
	v.Use("a", "Back to")
	v.See("[data-step=advice]", "Advisory gate failed")
	v.See("#state", "Lane stalled")
	v.See("[data-step=install] > .line", "Lane stalled")
	v.See("[aria-label=Events] li:has(.warn)", "STALLED")

	v.Use("[data-step=install] a", "Log")
	v.See("[aria-label=Timeline]", "Stalled")
	proxy.Refuse()
	proxy.Cut()
	v.See("[aria-label=Timeline]", "Could not be read")
	v.Go(v.origin + "/#/?outcome=unknown")
	v.See("[aria-label=Active] tr", "Lane unknown")
}

func pageMarksOldVerdicts(_ *testing.T, v visit) {
	job := v.user.Launch(v.target, v.target.Job("hang"), "--name", "left")
	v.See("[aria-label=Active] tr", "Working")
	v.user.Run("monitor", "cancel", job).OK()
	v.See("[aria-label=Past] tr", "Was working")
	v.See("[aria-label=Past] tr", "no longer watched")
	v.Use(".tabs a", "Monitors")
	v.Await(`document.querySelector(".tabs [aria-current]").innerText === "Monitors"`)
	v.See("[aria-label=Past] tr", "Was working")
	v.Use("table a", "left")
	v.See("[aria-label=Evidence]", "Was working")

	// A job's own page asks the host. Here time then flies, as over a laptop's sleep.
	v.Use("a", "Open the job")
	v.See("#state", "Working")
	v.Eval(`{ let now = Date.now(); Date.now = () => (now += 3600_000) }`, nil)
	v.See("#state", "Was working")

	// What can no longer be loaded is greyed.
	v.user.WriteFile("ask.yaml", "name: ask\nsteps: [{id: ask, approve: Go on?}]")
	id := v.user.Run("run", "start", "ask.yaml", "--detach").OK().ID()
	v.user.Run("run", "cancel", id).OK()
	v.Go(v.origin + "/#/runs/" + id)
	v.See("#state", "Canceled")
	v.user.Run("run", "rm", id).OK()
	v.See(".notice", id)
	v.Await(`getComputedStyle(document.querySelector(".slot:has(#state)")).opacity < 1`)
}

func pageCountsWork(_ *testing.T, v visit) {
	watch := func(job, actions string) {
		v.user.Run("monitor", "add", "--file", v.user.WriteFile("monitor.yaml", "source: {type: job, host: local, reference: "+job+"}\nevery: 200ms\n"+actions)).OK()
	}
	watch(v.user.Launch(v.target, v.target.Job("hang")), "")
	watch(v.user.Launch(v.target, v.target.Job("exit", "0")), "")
	watch(v.user.Launch(v.target, v.target.Job("exit", "3")), "actions: {on_failure: [{type: rerun}]}")
	unverified := v.user.Launch(v.target, v.target.Job("exit", "0"), "--verify", "cmd:no-such-program", "--verify-timeout", "1ms")
	v.user.Wait(v.target, unverified, "UNKNOWN verify")
	v.user.Run("monitor", "cancel", unverified).OK()

	v.See("[aria-label=Past] header", "4")
	v.See(".tile", "Awaiting you\n1")
	v.See(".tile", "Active now\n1")
	v.See(".tile", "Done today\n1")

	// UNKNOWN does not always mean that the log is out of reach.
	v.Use("table a", unverified)
	v.See("#state", "Unknown")
	v.See("[aria-label=Timeline]", "Command done")

	// A remedy counts as tried, whatever comes of it.
	v.Use("nav a", "Overview")
	v.Use("[aria-label='Awaiting you'] a", "")
	v.confirm("button", "Approve", "Approve")
	v.See("[aria-label=Watching]", "Remedies tried\n1")
}
