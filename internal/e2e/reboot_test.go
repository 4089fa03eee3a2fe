package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// onOwnHosts runs a scenario on a Linux and a Windows host that it may restart.
func onOwnHosts(t *testing.T, scenario func(*testing.T, *Target, *User)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *Target{
		"linux":   ownSystemd,
		"windows": func(t *testing.T) *Target { return WinRM(t, windows.New(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := start(t)
			scenario(t, target, NewUser(t, target))
		})
	}
}

func ownSystemd(t *testing.T) *Target {
	host := lab.Systemd(t, lab.SystemdOptions{})
	return Systemd(t, host, host.Access)
}

func rebootCode(target *Target) string {
	if target.Windows {
		return "3010"
	}
	return "194"
}

func wantNothingInstalled(t *testing.T, target *Target) {
	t.Helper()
	if target.Windows {
		lab.Eventually(t, "the tasks are gone", func() bool { return len(target.Wine.Tasks()) == 0 })
		return
	}
	if left := target.Systemd.Run(t, `find /etc/systemd /home /root -name 'jobmon-resume*' -o -name 'carried*'`); left != "" {
		t.Errorf("still installed: %s", left)
	}
	lab.Eventually(t, "the units are gone", func() bool {
		return target.Systemd.Run(t, `systemctl list-units --all --no-legend 'jobmon*'`) == ""
	})
}

func TestAJobRebootsItsHostTwice(t *testing.T) {
	onOwnHosts(t, func(t *testing.T, target *Target, user *User) {
		code := rebootCode(target)
		job := user.With("TOKEN=s3cret-value").Launch(target, target.Job(
			"env", "JOBMON_ATTEMPT", "env", "JOBMON_LAST_PHASE", "env", "KEY",
			"attempt", "1", "[", "print", "::jobmon phase one", "exit", code, "]",
			"attempt", "2", "[", "print", "::jobmon phase two", "exit", code, "]",
			"print", "last",
		), "--on-reboot", "resume", "--secret-env", "KEY=env:TOKEN")
		follower := user.Start("logs", target.Host, job, "-f", "--raw")
		status := user.Wait(target, job, "DONE")
		if *status.Attempt != 3 || *status.Epoch != 3 {
			t.Errorf("attempt %d in epoch %d", *status.Attempt, *status.Epoch)
		}
		const want = "1\n\n***\n::jobmon phase one\n2\none\n***\n::jobmon phase two\n3\ntwo\n***\nlast\n"
		if got := follower.Wait().OK().Stdout; got != want {
			t.Errorf("followed %q, want %q", got, want)
		}
		user.Run("logs", target.Host, job).Says(`(?s)job: START.*job: RESUME.*job: RESUME.*job: ` + job + `-DONE`)
		wantNothingInstalled(t, target)
	})
}

func TestABootHookThatAReloadLoadedIsRemoved(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user := NewUser(t, target)
	user.Wait(target, user.Launch(target, []string{"systemctl", "daemon-reload"}, "--on-reboot", "resume"), "DONE")
	wantNothingInstalled(t, target)
}

func TestAPowerCutUnderEachPolicy(t *testing.T) {
	onOwnHosts(t, func(t *testing.T, target *Target, user *User) {
		made, never := target.NewPath(), target.NewPath()
		cutShort := target.Job("attempt", "1", "[", "print", "::jobmon phase writing", "hang", "]", "env", "JOBMON_LAST_PHASE")
		verify := func(path string) []string {
			return []string{"--on-reboot", "verify", "--verify", "file:" + path, "--verify-timeout", "1s"}
		}
		target.Touch(t, made)
		cleaned := target.NewPath()
		jobs := map[string]string{
			user.Launch(target, cutShort, "--cleanup", "echo x > "+cleaned):               "FAILED rebooted",
			user.Launch(target, cutShort, "--on-reboot", "resume"):                        "DONE",
			user.Launch(target, cutShort, "--on-reboot", "resume", "--max-attempts", "1"): "FAILED rebooted",
			user.Launch(target, cutShort, verify(made)...):                                "DONE",
			user.Launch(target, cutShort, verify(never)...):                               "FAILED verify",
		}
		for job := range jobs {
			user.Await(target, job, "the phase", func(s controller.Status) bool { return s.Phase == "writing" })
		}
		target.PowerCut(t)
		for job := range jobs {
			if last := user.Run("status", target.Host, job, "--json").Want("UNKNOWN unreachable").Status().LastKnown; last == nil || last.Phase != "writing" {
				t.Errorf("last known: %+v", last)
			}
		}
		target.Boot(t)
		for job, verdict := range jobs {
			status := user.Wait(target, job, verdict)
			if starts := len(target.Starts(t, job)); starts != *status.Attempt {
				t.Errorf("%d starts in %d attempts", starts, *status.Attempt)
			} else if starts == 2 && !strings.HasSuffix(user.Output(target, job), "\nwriting\n") {
				t.Errorf("resumed with %q", user.Output(target, job))
			}
		}
		target.AwaitFile(t, cleaned)
		wantNothingInstalled(t, target)
	})
}

func TestRebootReturnsOnlyInANewBoot(t *testing.T) {
	onOwnHosts(t, func(t *testing.T, target *Target, user *User) {
		verified := target.NewPath()
		target.Touch(t, verified)
		// Its probe would pass at once, but only a new boot counts.
		job := user.Launch(target, target.Job("print", "rebooting soon"), "--on-reboot", "verify", "--verify", "file:"+verified)
		user.AwaitVerdict(target, job, "WORKING restarting")
		resumed := user.Launch(target, target.Job("attempt", "1", "[", "hang", "]"), "--on-reboot", "resume")
		var before, after controller.Readiness
		user.Run("ready", target.Host, "--json").OK().JSON(&before)
		user.Run("reboot", target.Host, "file:"+verified, "--json").OK().JSON(&after)
		if !after.Ready || after.Boot == "" || after.Boot == before.Boot {
			t.Errorf("from %+v to %+v", before, after)
		}
		user.Wait(target, job, "DONE")
		user.Wait(target, resumed, "DONE")
		wantNothingInstalled(t, target)
	})
}

func TestAHostThatStillAnswersAsItGoesDown(t *testing.T) {
	t.Parallel()
	// This unit holds the shutdown up, and sshd's sessions with it.
	host := lab.Systemd(t, lab.SystemdOptions{})
	target := Systemd(t, host, host.Access)
	user := NewUser(t, target)
	failing := user.Launch(target, target.Job("hang"))
	host.Run(t, `systemd-run --unit=slow -p After=ssh.service -p After=systemd-logind.service -p After=dbus.service -p After=systemd-user-sessions.service \
		-p RemainAfterExit=yes -p 'ExecStop=/bin/sh -c "touch /stopping; until [ -e /go-on ]; do sleep 0.05; done"' true`)
	old := host.BootID(t)
	reboot := user.Start("reboot", target.Host)
	lab.Eventually(t, "the shutdown is held up", func() bool { return host.Succeeds("test -e /stopping") })

	// The shutdown has ended the job, which is no evidence that it was lost.
	user.AwaitVerdict(target, failing, "UNKNOWN unreachable")
	user.Run("ready", target.Host, "--timeout", "2s").Exit(5).Says("going down")
	if reboot.Ended() {
		reboot.Wait().Fatalf("reboot returned in the old boot")
	}
	host.Run(t, "touch /go-on")
	reboot.Wait().OK()
	if host.BootID(t) == old {
		t.Error("the boot id is the same")
	}
	user.Run("status", target.Host, failing).Want("FAILED rebooted")
}

func TestARestartThatWasAskedForIsWorkingUntilItStalls(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user, gate := NewUser(t, target), target.NewPath()
	release := target.Systemd.HoldReboot()
	job := user.Launch(target, target.Job("attempt", "1", "[", "await", gate, "print", "::jobmon phase reboot expect=2s", "exit", "194", "]"), "--on-reboot", "resume")
	waiter := user.Start("wait", target.Host, job)
	waiter.AwaitOutput("status=WORKING")
	target.Touch(t, gate)
	waiter.AwaitOutput("reason: restarting")
	lab.Eventually(t, "the host is down", target.Systemd.Down)
	user.AwaitVerdict(target, job, "STALLED restarting")
	NewUser(t, target).Run("status", target.Host, job).Want("UNKNOWN unreachable")
	release()
	waiter.Wait().Want("DONE")
}

func TestResumeForUsersWhoAreNotRoot(t *testing.T) {
	t.Parallel()
	host := lab.Systemd(t, lab.SystemdOptions{})
	plain := SystemdUser(t, host, lab.UserOptions{})
	barred := SystemdUser(t, host, lab.UserOptions{NoLinger: true})
	admin := SystemdUser(t, host, lab.UserOptions{Sudo: "ALL=(ALL) NOPASSWD: ALL"})
	user := NewUser(t, plain, barred, admin)

	user.TryLaunch(barred, barred.Job("hang"), "--on-reboot", "resume").Refused("after a boot", "enable-linger")
	user.TryLaunch(plain, plain.Job("exit", "194"), "--on-reboot", "resume", "--wait").Exit(1).Says("turned on linger", "asks for a reboot, but the host refused")
	lingering := user.Launch(plain, plain.Job("attempt", "1", "[", "hang", "]"), "--on-reboot", "resume")
	// With nothing to start it at boot, this one is verified by whoever looks.
	unhooked := user.Launch(barred, barred.Job("hang"), "--on-reboot", "verify", "--verify", "cmd:true")
	canceled := user.Launch(admin, admin.Job("exit", "0"), "--sudo", "--on-reboot", "verify", "--verify", "cmd:true")
	user.AwaitVerdict(admin, canceled, "WORKING restarting")
	user.Run("cancel", admin.Host, canceled).OK()

	endless := user.Launch(admin, admin.Job("exit", "194"), "--sudo", "--on-reboot", "resume", "--max-attempts", "2")
	if status := user.Wait(admin, endless, "FAILED exit"); *status.Attempt != 2 || !strings.Contains(string(status.Detail), "all 2 attempts") {
		t.Errorf("got %+v", status)
	}
	user.Wait(plain, lingering, "DONE")
	user.Wait(barred, unhooked, "DONE")
	user.Wait(admin, canceled, "FAILED canceled")
	wantNothingInstalled(t, admin)
}

func TestResumeIsRefusedWithoutSystemd(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	user.TryLaunch(target, target.Job("hang"), "--on-reboot", "resume").Refused("no systemd")
	user.TryLaunch(target, target.Job("hang"), "--on-reboot", "verify").Refused("needs a --verify")
	// By default the code that asks for a reboot is only a failure.
	user.Wait(target, user.Launch(target, target.Job("exit", "194")), "FAILED exit")
}

func TestTheExampleInTheManual(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user := NewUser(t, target)
	script, err := os.ReadFile("../../examples/provision.sh")
	manual, manualErr := os.ReadFile("../../docs/reboots.md")
	if err != nil || manualErr != nil {
		t.Fatal(err, manualErr)
	}
	user.WriteFile(filepath.Join("examples", "provision.sh"), string(script))
	target.PowerCut(t)
	launch := user.Start("launch", target.Host, "--name", "provision", "--sudo", "--ready", "ssh", "--on-reboot", "resume",
		"--verify", "file:/etc/lab-provisioned", "--wait", "--", "./examples/provision.sh")
	launch.AwaitOutput("waiting")
	target.Boot(t)
	job := launch.Wait().OK().ID()

	records := func(text, id string) (found []string) {
		for line := range strings.Lines(strings.ReplaceAll(text, id, "ID")) {
			if _, record, ok := strings.Cut(line, "job: "); ok {
				found = append(found, record)
			}
		}
		return found
	}
	if got, want := records(user.Run("logs", target.Host).OK().Stdout, job), records(string(manual), "j4qj6p2fntv"); !slices.Equal(got, want) {
		t.Errorf("the log has\n%s\nand the manual\n%s", strings.Join(got, ""), strings.Join(want, ""))
	}
}

func TestAJobThatExitsZeroOnTheShutdownsSignalIsNotDone(t *testing.T) {
	t.Parallel()
	host := lab.Systemd(t, lab.SystemdOptions{})
	target := SystemdUser(t, host, lab.UserOptions{})
	user := NewUser(t, target)
	var jobs []string
	for range 8 {
		job := user.Launch(target, []string{"sh", "-c", `trap "exit 0" TERM HUP; echo ::jobmon progress trapped; sleep 1000 & wait`})
		if status := user.Await(target, job, "its trap", hasProgress("trapped")); status.Detach != "setsid" {
			t.Fatalf("detached by %s, so the shutdown would not signal the job itself", status.Detach)
		}
		jobs = append(jobs, job)
	}
	target.Reboot(t)
	for _, job := range jobs {
		user.Wait(target, job, "FAILED rebooted")
	}
}

func TestARestartUndoesNoErrorLineAndNoCancel(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user, termed, gone := NewUser(t, target), target.NewPath(), "/run/gone"
	target.Systemd.Run(t, `mkdir "$1"`, gone)
	erred := user.Launch(target, target.Job("print", "::jobmon error broken", "print", "::jobmon progress 1", "hang"), "--on-reboot", "verify", "--verify", "cmd:true")
	canceled := user.Launch(target, target.Job("attempt", "1", "[", "on-term", termed, "print", "::jobmon progress 1", "hang", "]"), "--on-reboot", "resume", "--grace", "1h")
	homeless := user.Launch(target, target.Job("hang"), "--on-reboot", "resume", "--dir", gone)
	// These resume at once, while the first to end has systemd reload its units.
	var crowd []string
	for range 6 {
		crowd = append(crowd, user.Launch(target, target.Job("attempt", "1", "[", "hang", "]"), "--on-reboot", "resume"))
	}
	user.Await(target, erred, "its error line", hasProgress("1"))
	user.Await(target, canceled, "its trap", hasProgress("1"))
	cancel := user.Start("cancel", target.Host, canceled)
	target.AwaitFile(t, termed)
	cancel.Signal(os.Kill)
	target.PowerCut(t)
	target.Boot(t)
	user.Wait(target, erred, "FAILED error-marker")
	user.Wait(target, canceled, "FAILED canceled")
	user.Run("wait", target.Host, homeless).Want("FAILED rebooted").Says("cannot enter the working directory.*" + gone)
	for _, job := range crowd {
		user.Wait(target, job, "DONE")
	}
	wantNothingInstalled(t, target)
}

func TestAJobThatRestartsUnitsOrEndsByRebootingIsDone(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user := NewUser(t, target)
	user.Wait(target, user.Launch(target, []string{"sh", "-ec", `systemctl restart "jobmon-job-$JOBMON_JOB-*" || true; systemctl isolate multi-user.target; sleep 0.2`}), "DONE")
	boots := target.Systemd.Boots()
	job := user.Launch(target, []string{"sh", "-c", "sleep 0.5; reboot; sleep 0.2"})
	lab.Eventually(t, "the next boot", func() bool { return target.Systemd.Boots() > boots })
	user.Wait(target, job, "DONE")
}

func TestAUnitHasTheLoginsLimitsInEveryBoot(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	target.Systemd.WriteFile(t, "/etc/security/limits.d/test.conf", "root soft nofile 3000\n", 0o644)
	user := NewUser(t, target)
	job := user.Launch(target, []string{"sh", "-c", `ulimit -n; [ "$JOBMON_ATTEMPT" = 2 ] || exit 194`}, "--on-reboot", "resume")
	user.Wait(target, job, "DONE")
	if got := user.Output(target, job); got != "3000\n3000\n" {
		t.Errorf("got %q", got)
	}
}
