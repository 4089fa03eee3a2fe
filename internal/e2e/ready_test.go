package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"jobmon/internal/lab"
)

// onSharedHosts runs a scenario over SSH and over WinRM.
func onSharedHosts(t *testing.T, scenario func(*testing.T, *Target, *User)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *Target{
		"ssh":   func(t *testing.T) *Target { return OpenSSH(t, lab.SSHOptions{}) },
		"winrm": func(t *testing.T) *Target { return WinRM(t, SharedWindows(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := start(t)
			scenario(t, target, NewUser(t, target))
		})
	}
}

func TestAPortThatOpensLongBeforeLoginsWork(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, direct *Target, user *User) {
		target, proxy := direct.Proxied(t)
		user.Know(target)
		open, gate := fmt.Sprintf("tcp-%d-open", proxy.Port), target.NewPath()
		proxy.Refuse()
		user.Run("ready", target.Host, "--timeout", "1s").Exit(5).Says("last step passed: none")
		proxy.Mute()
		user.Run("ready", target.Host, "--timeout", "2s").Exit(5).Says("last step passed: " + open)

		launch := user.Start(LaunchArgs(target, target.Job("print", "ran"), "--ready", "file:"+gate, "--wait")...)
		launch.AwaitOutput("waiting")
		proxy.Recover()
		launch.AwaitOutput("-ready; file:")
		if launch.Stdout() != "" {
			t.Fatalf("launched before its probe passed: %s", launch.Stdout())
		}
		direct.Touch(t, gate)
		launch.Wait().OK().Says("status=DONE")
	})
}

func TestAnOpenPortWithNoWorkingLoginIsNotReady(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	keys, err := os.ReadFile(target.Server.AuthorizedKeys)
	if err != nil {
		t.Fatal(err)
	}
	target.Put(t, target.Server.AuthorizedKeys, "")
	user.TryLaunch(target, target.Job("hang"), "--ready", "ssh", "--ready-timeout", "2s").Exit(5).Says(`last step passed: tcp-\d+-open`)
	ready := user.Start("ready", target.Host)
	ready.AwaitOutput("-open")
	if err := os.WriteFile(target.Server.AuthorizedKeys, keys, 0o600); err != nil {
		t.Fatal(err)
	}
	ready.Wait().OK().Says("ready; last step passed: ssh-ready")
	if jobs := user.Jobs(target); len(jobs) > 0 {
		t.Errorf("a launch that was never ready started %+v", jobs)
	}
}

func TestTheHypervisorsWordShowsInAStatus(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, target)
	hypervisor := func(answer string) { user.WriteFile("vm.sh", "#!/bin/sh\n"+answer+"\n") }
	user.Configure(fmt.Sprintf("hosts:\n  vm:\n    address: %s\n    vm: {type: command, command: [%q]}\n", target.Host, user.Dir+"/vm.sh"))
	hypervisor("echo VM 101 running")
	job := user.Run("launch", "vm", "--", target.Puppet, "hang").OK().ID()
	user.Run("status", "vm", job).Want("WORKING").Says(`target=VM 101 running \|`)

	proxy.Refuse()
	user.Run("status", "vm", job).Want("UNKNOWN unreachable").Says(`target=VM 101 running \|`, "last known: WORKING")
	hypervisor("echo VM 101 paused; exit 1")
	user.Run("status", "vm", job).Want("UNKNOWN unreachable").Says("target=VM 101 paused")
	hypervisor(`echo '{"summary": "VM 101 running", "restarting": true}'`)
	user.Run("status", "vm", job).Want("WORKING restarting")

	proxy.Recover()
	hypervisor("exit 126")
	user.Run("status", "vm", job).Want("WORKING").Says("target=ssh-ready")
	proxy.Refuse()
	user.Run("status", "vm", job).Want("UNKNOWN unreachable")
}

func TestMalformedProbesAndSettingsStopEverything(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, target)
	for flags, cause := range map[string]string{
		"--verify tcp:http":     "--verify: .*port",
		"--progress ping":       "--progress: .*probe",
		"--ready vm":            "--ready: .*vm",
		"--progress-regex (a":   "--progress-regex: .*missing closing",
		"--on-reboot again":     "want fail, resume or verify",
		"--verify-timeout soon": "verify-timeout",
	} {
		user.TryLaunch(target, target.Job("hang"), strings.Fields(flags)...).Refused(cause)
	}
	user.Run("ready", target.Host, "wsman").Refused("wsman")
	user.Configure("hosts:\n  a:\n    colour: blue\n")
	user.TryLaunch(target, target.Job("hang")).Refused(`config.yaml:3: .*colour`)
	if stats := proxy.Stats(); stats != (lab.ProxyStats{}) {
		t.Errorf("the host was touched: %+v", stats)
	}
}
