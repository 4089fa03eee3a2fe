package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
)

func survivesSSHRestart(s scene, stop, start func()) {
	gate := s.NewPath()
	job := s.launch("await", gate)
	wait := s.user.Start("wait", s.Host, job)
	wait.AwaitOutput("status=WORKING")
	stop()
	wait.AwaitOutput("status=UNKNOWN")
	s.on("status", job).Want("UNKNOWN unreachable")
	s.on("wait", job, "--timeout", "300ms").Want("UNKNOWN unreachable")
	start()
	s.on("status", job).Want("WORKING")
	s.Touch(s.T, gate)
	wait.Wait().Want("DONE").Omits("FAILED")
}

func TestDropbearRestartsDuringTheJob(t *testing.T) {
	t.Parallel()
	s := newScene(t, Dropbear(t))
	survivesSSHRestart(s, s.Server.Stop, s.Server.Start)
}

// Each of these takes a deadline to pass, so all run at once.
func TestNothingHangsOnADeadLink(t *testing.T) {
	t.Parallel()
	direct := newServer(t, lab.SSHOptions{})
	gate := direct.NewPath()
	job := direct.launch("await", gate)

	halfOpen, silent := direct.proxied()
	wait := direct.user.Start("wait", halfOpen.Host, job)
	wait.AwaitOutput("status=WORKING")
	silent.Silence()

	muted, mute := direct.proxied()
	mute.Mute()
	closed, refusing := direct.proxied()
	refusing.Refuse()
	status := direct.user.Start("status", muted.Host, job)
	others := []*Process{
		direct.user.Start(LaunchArgs(muted.Target, direct.Job(), "--id", "unsent")...),
		direct.user.Start(LaunchArgs(closed.Target, direct.Job(), "--id", "unsent")...),
		direct.user.Start("doctor", muted.Host),
		direct.user.Start("list", closed.Host),
		direct.user.Start("logs", closed.Host, job),
		direct.user.Start("cancel", closed.Host, job),
		direct.user.Start("rm", closed.Host, job),
	}

	status.Wait().Want("UNKNOWN unreachable").Says(`target=tcp-\d+-open`)
	for _, other := range others {
		other.Wait().Exit(5)
	}
	direct.wantStarts("unsent", 0)
	wait.AwaitOutput("status=UNKNOWN")
	direct.Touch(t, gate)
	silent.Recover()
	wait.Wait().Want("DONE")
}

func TestUncertainLaunchPrintsTheIDAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	direct := newServer(t, lab.SSHOptions{})
	direct.on("doctor").OK()
	s, proxy := direct.proxied()
	// The cut must come after the job's start and before the reply, which a loaded machine may miss.
	for _, delay := range []time.Duration{500 * time.Millisecond, time.Second, 3 * time.Second} {
		id := "in-doubt-" + uniqueWord()
		args := LaunchArgs(s.Target, s.Job("hang"), "--id", id)
		proxy.SetDelay(delay)
		launch := s.user.Start(args...)
		s.AwaitStart(t, id)
		proxy.Refuse()
		proxy.Cut()
		result := launch.Wait()
		proxy.SetDelay(0)
		proxy.Recover()
		if result.Code == 0 {
			continue
		}
		if result.Exit(5).Says("^hint: .*--id " + id); result.Stdout != id+"\n" {
			result.Fatalf("want the id alone on stdout")
		}
		s.user.Run(args...).OK().Says("already started")
		s.wantStarts(id, 1)
		return
	}
	t.Error("no launch was left in doubt")
}

func TestLogins(t *testing.T) {
	t.Parallel()
	server := OpenSSH(t, lab.SSHOptions{Config: []string{"PasswordAuthentication yes"}})
	job := newScene(t, server).finish(server.Job()).Want("DONE").ID()
	// configured is a user whose own lines come before the lab's.
	configured := func(t *testing.T, lines string) scene {
		user := NewUser(t)
		user.AddSSHConfig(lines + "\n" + server.Stanza)
		return scene{t, server, user}
	}
	t.Run("password", func(t *testing.T) {
		s := configured(t, "PubkeyAuthentication no")
		s.on("status", job).Want("UNKNOWN auth").Says("password")
		s.user.With("JOBMON_PASSWORD="+lab.Password).Run("status", s.Host, job).Want("DONE")
		s.user = s.user.With("JOBMON_PASSWORD=not-this")
		s.on("wait", job).Want("UNKNOWN auth").Says("password").Omits("not-this")
		s.user.TryLaunch(server, s.Job()).Exit(5).Says("password").Omits("not-this")
		if tries := strings.Count(server.Server.Log(), "Failed password"); tries != 2 {
			t.Errorf("two commands sent a wrong password %d times", tries)
		}
	})
	t.Run("unknown host key", func(t *testing.T) {
		knownHosts := "UserKnownHostsFile " + server.NewPath()
		s := configured(t, knownHosts)
		s.on("status", job).Want("UNKNOWN host-key").Says("SHA256:", "^hint: ")
		s.user.TryLaunch(server, s.Job(), "--id", "untrusted").Exit(5).Says("host key")
		s.wantStarts("untrusted", 0)
		configured(t, knownHosts+"\nStrictHostKeyChecking accept-new").on("status", job).Want("DONE")
		s.on("status", job).Want("DONE")
	})
	t.Run("changed host key", func(t *testing.T) {
		otherKey, err := os.ReadFile(server.Access.KeyFile + ".pub")
		check(t, err)
		knownHosts := server.NewPath()
		server.Put(t, knownHosts, fmt.Sprintf("# mine\n[127.0.0.1]:%d %s", server.Access.Port, otherKey))
		configured(t, "UserKnownHostsFile "+knownHosts).on("wait", job).
			Want("UNKNOWN host-key").Says(regexp.QuoteMeta(knownHosts)+":2", "^hint: .*ssh-keygen -R")
	})
	t.Run("jump host and Match block", func(t *testing.T) {
		jump := lab.Dropbear(t)
		s := configured(t, jump.Stanza("bastion")+"Match originalhost "+server.Host+" exec true\n\tProxyJump bastion\nMatch final all\n\tHashKnownHosts yes")
		if s.on("status", job).Want("DONE"); !strings.Contains(jump.Log(), "auth succeeded") {
			t.Errorf("the jump host logged:\n%s", jump.Log())
		}
	})
	t.Run("-F and forms of the address", func(t *testing.T) {
		user, access := NewUser(t), server.Access
		config := user.WriteFile("config", strings.Replace(access.Stanza("127.0.0.1"), fmt.Sprint("Port ", access.Port), "", 1))
		for _, host := range []string{access.User + "@" + access.Addr(), "ssh://" + access.Addr()} {
			user.Run("-F", config, "status", host, job).Want("DONE")
		}
	})
}

func TestParallelLaunchesGetPastSSHDsLimits(t *testing.T) {
	t.Parallel()
	s := newServer(t, lab.SSHOptions{Config: []string{"MaxStartups 3", "MaxSessions 1"}})
	s.on("doctor").OK()
	var launches []*Process
	for range 10 {
		launches = append(launches, s.user.Start(LaunchArgs(s.Target, s.Job(), "--wait")...))
	}
	for _, launch := range launches {
		s.wantStarts(launch.Wait().Want("DONE").ID(), 1)
	}
}
