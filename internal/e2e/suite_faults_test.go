package e2e

import (
	"fmt"
	"math/rand"
	"os"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
)

func outageIsUnknown(direct scene) {
	s, proxy := direct.proxied()
	gate, ended := s.NewPath(), s.NewPath()
	job := s.launch("print", "::jobmon phase before", "await", gate, "count", "1", "500", "0s", "create", ended, "")
	wait, follower := s.user.Start("wait", s.Host, job), s.user.Start("logs", s.Host, job, "-f")
	wait.AwaitOutput("phase=before")
	follower.AwaitOutput("before")

	proxy.Refuse()
	proxy.Cut()
	wait.AwaitOutput("status=UNKNOWN")
	s.on("status", job).Want("UNKNOWN unreachable").Says(`last known: WORKING, \d+\w+ ago`, `liveness=\?`)
	s.Touch(s.T, gate)
	s.AwaitFile(s.T, ended)
	proxy.Recover()
	wait.Wait().Want("DONE").Omits("FAILED")
	if followed, whole := follower.Wait().OK(), s.on("logs", job).OK().Stdout; followed.Stdout != whole {
		followed.Fatalf("want the whole log:\n%s", shorten(whole))
	}
}

func followsAcrossCuts(direct scene) {
	const pieces, size = 4, 150000
	s, proxy := direct.proxied()
	var steps, gates []string
	for piece := range pieces {
		gates = append(gates, s.NewPath())
		steps = append(steps, "noise", fmt.Sprint(piece), fmt.Sprint(size), "await", gates[piece])
	}
	job := direct.launch(steps...)
	random, want := rand.New(rand.NewSource(1)), ""
	proxy.CutNextAfter(size/2, lab.ToClient)
	follower := s.user.Start("logs", s.Host, job, "-f", "--raw")
	for piece, gate := range gates {
		want += noise(int64(piece), size)
		// The agent may hold back a few bytes that could begin a marker or a character.
		follower.Await(fmt.Sprint("piece ", piece), func() bool { return len(follower.Stdout()) > len(want)-16 })
		// One cut comes while the follower waits, and one amid the next piece.
		proxy.CutNextAfter(10000+random.Int63n(size-10000), lab.ToClient)
		proxy.Cut()
		s.Touch(s.T, gate)
	}
	if result := follower.Wait().OK(); result.Stdout != want || result.Stderr != "" {
		result.Fatalf("got %d bytes, want the job's %d and nothing else", len(result.Stdout), len(want))
	}
	if stats := proxy.Stats(); stats.Connections < pieces {
		s.Errorf("the follower hardly had to reconnect: %+v", stats)
	}
}

func traffic(proxy *lab.Proxy) int64 {
	stats := proxy.Stats()
	return stats.ToServer + stats.ToClient
}

// launchesOnceDespiteCuts cuts all connections at once, since a transport may use several.
func launchesOnceDespiteCuts(direct scene) {
	id, gate := "once-"+uniqueWord(), direct.NewPath()
	args := LaunchArgs(direct.Target, direct.Job("await", gate), "--id", id)
	for _, racer := range []*Process{direct.user.Start(args...), NewUser(direct.T, direct.Target).Start(args...)} {
		racer.Wait().OK().Says("^" + id + "$")
	}
	direct.Touch(direct.T, gate)
	direct.user.Wait(direct.Target, id, "DONE")
	direct.user.Run(args...).OK().Says("already started")
	direct.user.TryLaunch(direct.Target, direct.Job("exit", "1"), "--id", id).Refused(id, "another command")
	direct.wantStarts(id, 1)

	s, proxy := direct.proxied()
	proxy.SetDelay(5 * time.Millisecond)
	jobs := []string{s.launch()}
	whole, random := traffic(proxy), rand.New(rand.NewSource(2))
	for range 3 {
		// The first part of a launch is the login, where a cut is harmless.
		cutAt := traffic(proxy) + whole/3 + random.Int63n(whole*2/3)
		launch := s.user.Start(LaunchArgs(s.Target, s.Job())...)
		for traffic(proxy) < cutAt && !launch.Ended() {
			time.Sleep(time.Millisecond)
		}
		proxy.Cut()
		jobs = append(jobs, launch.Wait().OK().ID())
	}
	for _, job := range jobs {
		direct.user.Wait(direct.Target, job, "DONE")
		direct.wantStarts(job, 1)
	}
}

func outlivesItsController(s scene) {
	gate := s.NewPath()
	launch := s.user.Start(LaunchArgs(s.Target, s.Job("print", "before", "await", gate, "print", "after"), "--wait")...)
	launch.AwaitOutput("status=WORKING")
	launch.Signal(os.Kill)
	job := launch.Wait().ID()

	wait := s.user.Start("wait", s.Host, job)
	wait.AwaitOutput("status=WORKING")
	wait.Signal(os.Interrupt)
	wait.Wait().Exit(130)

	other := newScene(s.T, s.Target)
	other.on("status", job).Want("WORKING")
	s.Touch(s.T, gate)
	other.on("wait", job).Want("DONE")
	other.wantOutput(job, "before\nafter\n")
}

// restartFailsJobs takes accounts of one host, which it has to itself.
func restartFailsJobs(t *testing.T, targets ...*Target) {
	done := newScene(t, targets[0]).finish(targets[0].Job()).Want("DONE").ID()
	for _, restart := range []struct {
		name string
		do   func(testing.TB)
	}{
		{"reboot", targets[0].Reboot},
		{"power-cut", func(t testing.TB) { targets[0].PowerCut(t); targets[0].Boot(t) }},
	} {
		t.Run(restart.name, func(t *testing.T) {
			var checks []func()
			for i, target := range targets {
				s := newScene(t, target)
				// The job that the first restart ended must not keep the name from the second.
				name := fmt.Sprint(done, "-", i)
				job := s.user.Launch(target, s.Job("print", "::jobmon phase halfway", "hang"), "--name", name)
				wait := s.user.Start("wait", s.Host, job)
				wait.AwaitOutput("phase=halfway")
				checks = append(checks, func() {
					wait.Wait().Want("FAILED rebooted")
					other := newScene(t, target)
					other.on("status", job).Want("FAILED rebooted").Says("phase=halfway", "liveness=false")
					if log := other.on("logs", job, "-f").OK(); !strings.Contains(log.Stdout, "halfway") {
						log.Fatalf("want the log from before the restart")
					}
					s.wantStarts(job, 1)
				})
			}
			restart.do(t)
			for _, check := range checks {
				check()
			}
			newScene(t, targets[0]).on("status", done).Want("DONE")
		})
	}
}
