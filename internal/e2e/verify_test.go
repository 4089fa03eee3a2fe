package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"jobmon/internal/lab"
)

func TestExitZeroWithAFailingVerify(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, target *Target, user *User) {
		path := target.NewPath()
		failing := user.Launch(target, target.Job("exit", "0"), "--verify", "file:"+path, "--verify-timeout", "1s")
		patient := user.Launch(target, target.Job("exit", "0"), "--verify", "file:"+path, "--name", "n"+failing)
		if status := user.Wait(target, failing, "FAILED verify"); *status.ExitCode != 0 {
			t.Errorf("got %+v", status)
		}
		user.AwaitVerdict(target, patient, "WORKING verify")
		user.Run("rm", target.Host, patient).Refused("still live")
		user.TryLaunch(target, target.Job("hang"), "--name", "n"+failing).Refused("still live")

		// Each verdict is recorded on the host, and no later state changes it.
		target.Touch(t, path)
		user.Wait(target, patient, "DONE")
		NewUser(t, target).Run("status", target.Host, failing).Want("FAILED verify")
		target.Do(t, "remove", path)
		NewUser(t, target).Run("status", target.Host, patient).Want("DONE")
	})
}

func TestAVerifyProbeThatCannotBeReadIsUnknown(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := NewUser(t, target)
	job := user.Launch(target, target.Job("exit", "0"), "--verify", "cmd:no-such-program", "--verify", "cmd:true", "--verify-timeout", "500ms")
	user.Wait(target, job, "UNKNOWN verify")
	canceled := user.Launch(target, target.Job("exit", "0"), "--verify", "cmd:false")
	user.AwaitVerdict(target, canceled, "WORKING verify")
	user.Run("cancel", target.Host, canceled).OK()
	user.Wait(target, canceled, "FAILED canceled")
}

func TestAControllersVerifyProbeWaitsForAControllerThatMayRunIt(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user, stranger := NewUser(t, target), NewUser(t, target)
	job := user.Launch(target, target.Job("exit", "0"), "--verify", "local-cmd:touch ran", "--verify-timeout", "1ms")
	stranger.Run("wait", target.Host, job).Want("UNKNOWN verify").Says("--allow-probe")
	for _, dir := range []string{user.Dir, stranger.Dir} {
		if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
			t.Fatal("a command was run on the host's word")
		}
	}
	// The probe runs where the launch was made, wherever its user is now.
	elsewhere := user.With()
	elsewhere.Dir = t.TempDir()
	elsewhere.Run("status", target.Host, job).Want("DONE")
	if _, err := os.Stat(filepath.Join(user.Dir, "ran")); err != nil {
		t.Error(err)
	}
	stranger.Run("status", target.Host, job).Want("DONE")
}

func TestVerifyWaitsForAPortToOpen(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	service := lab.NewProxy(t, listener.Addr().String())
	service.Refuse()
	probe := fmt.Sprint("tcp:", service.Port)
	user.Wait(target, user.Launch(target, target.Job("exit", "0"), "--verify", probe, "--verify-timeout", "500ms"), "FAILED verify")
	launch := user.Start(LaunchArgs(target, target.Job("exit", "0"), "--verify", probe, "--wait")...)
	launch.AwaitOutput("reason: verify")
	service.Recover()
	launch.Wait().OK()
}

func TestVerificationOutlivesItsSupervisor(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user, path := NewUser(t, target), target.NewPath()
	job := user.Launch(target, target.Job("exit", "0"), "--verify", "file:"+path)
	user.AwaitVerdict(target, job, "WORKING verify")
	target.Do(t, "kill", fmt.Sprint(target.AwaitStart(t, job).Supervisor))
	user.Run("status", target.Host, job).Want("WORKING verify")
	target.Touch(t, path)
	user.Wait(target, job, "DONE")
}

func TestCleanupFollowsEveryVerdictAndChangesNone(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, target *Target, user *User) {
		awaitCleanup := func(job, verdict string) {
			user.Wait(target, job, verdict)
			lab.Eventually(t, "the cleanup", func() bool {
				return user.Run("status", target.Host, job, "--json").Want(verdict).Status().Cleanup == "exit 7"
			})
		}
		made := target.NewPath()
		cleanup := []string{"--cleanup", "echo tearing; rm " + made + "; exit 7"}
		job := user.Launch(target, target.Job("create", made, "x"), append(cleanup, "--verify", "file:"+made)...)
		awaitCleanup(job, "DONE")
		if _, found := target.Read(t, made); found {
			t.Error("the cleanup did not run")
		}
		user.Run("logs", target.Host, job).Says(`(?s)-VERIFIED.*CLEANUP> tearing`)

		failed, lost := user.Launch(target, target.Job("exit", "3"), cleanup...), user.Launch(target, target.Job("hang"), cleanup...)
		target.KillJob(t, lost)
		awaitCleanup(failed, "FAILED exit")
		awaitCleanup(lost, "FAILED lost")
	})
}

func TestVerificationAndCleanupOfAJobThatDeletedItsDirectory(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := NewUser(t, target)
	user.WriteFile("install.sh", "#!/bin/sh\nrm -rf \"$PWD\"\n")
	job := user.Launch(target, []string{"./install.sh"}, "--id", "once", "--verify", `cmd:test -z "$(ls -A)"`, "--verify-timeout", "1s")
	user.Wait(target, job, "DONE")
	user.WriteFile("install.sh", "#!/bin/sh\nexit 1\n")
	user.TryLaunch(target, []string{"./install.sh"}, "--id", "once", "--verify", `cmd:test -z "$(ls -A)"`, "--verify-timeout", "1s").Refused("other content")
}

func TestWhatCannotBeMaskedAnyMoreIsNotRecorded(t *testing.T) {
	t.Parallel()
	target := ownSystemd(t)
	user := NewUser(t, target).With("TOKEN=s3cret-value")
	job := user.Launch(target, []string{"sh", "-c", `echo "$KEY" >/etc/app.conf; reboot`}, "--secret-env", "KEY=env:TOKEN",
		"--on-reboot", "verify", "--verify", "cmd:cat /etc/app.conf", "--cleanup", "cat /etc/app.conf")
	user.Wait(target, job, "DONE")
	lab.Eventually(t, "the cleanup", func() bool { return user.Status(target, job).Cleanup == "exit 0" })
	if found := target.Systemd.Run(t, "grep -rl s3cret-value /root/.jobmon || true"); found != "" {
		t.Errorf("the secret is in %s", found)
	}
}
