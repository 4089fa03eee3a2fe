package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// A scene is one scenario's part of a target that others use at the same time.
type scene struct {
	*testing.T
	*Target
	user *User
}

func newScene(t *testing.T, target *Target) scene {
	t.Helper()
	return scene{t, target, NewUser(t, target)}
}

// launch starts the puppet with these steps.
func (s scene) launch(steps ...string) string {
	s.Helper()
	return s.user.Launch(s.Target, s.Job(steps...))
}

// finish runs a command to its verdict.
func (s scene) finish(command []string, flags ...string) *Result {
	s.Helper()
	return s.user.TryLaunch(s.Target, command, append(flags, "--wait")...)
}

// on runs a verb on the scene's host.
func (s scene) on(verb string, args ...string) *Result {
	s.Helper()
	return s.user.Run(append([]string{verb, s.Host}, args...)...)
}

// proxied returns the same scene through a fault proxy.
func (s scene) proxied() (scene, *lab.Proxy) {
	s.Helper()
	target, proxy := s.Proxied(s.T)
	s.user.Know(target)
	return scene{s.T, target, s.user}, proxy
}

func (s scene) wantOutput(job, want string) {
	s.Helper()
	if result := s.on("logs", job, "--raw").OK(); result.Stdout != want {
		result.Fatalf("want the output %q", shorten(want))
	}
}

func (s scene) wantStarts(job string, want int) {
	s.Helper()
	if starts := s.Starts(s.T, job); len(starts) != want {
		s.Fatalf("job %s started %d times, want %d", job, len(starts), want)
	}
}

var scenarios = map[string]func(scene){
	"verdicts":          givesVerdicts,
	"stall":             stallsAndRecovers,
	"arguments":         passesArgumentsExactly,
	"output":            keepsOutputExactly,
	"cancel":            cancelEndsTheTree,
	"timeout":           timeoutEndsTheTree,
	"daemons":           daemonsOutliveTheJob,
	"lost":              killedJobIsLost,
	"uploads":           uploadsAndRemoves,
	"secrets":           masksSecrets,
	"names":             nameHasOneLiveJob,
	"outage":            outageIsUnknown,
	"follow":            followsAcrossCuts,
	"exactly-once":      launchesOnceDespiteCuts,
	"killed-controller": outlivesItsController,
}

// TestSuite runs the same scenarios on every kind of host in the lab, or else on JOBMON_TEST_HOST alone.
func TestSuite(t *testing.T) {
	t.Parallel()
	if address := os.Getenv("JOBMON_TEST_HOST"); address != "" {
		target := Named(t, address, os.Getenv("JOBMON_SSH_CONFIG"))
		t.Run("host", func(t *testing.T) { runScenarios(t, target) })
		t.Run("restarts", func(t *testing.T) { restartFailsJobs(t, target) })
		return
	}
	for name, newTarget := range map[string]func(testing.TB) *Target{
		"local":       Local,
		"openssh":     func(t testing.TB) *Target { return OpenSSH(t, lab.SSHOptions{Config: []string{"MaxStartups 100"}}) },
		"dropbear":    Dropbear,
		"root":        func(t testing.TB) *Target { return asRoot(t, SharedStrictSystemd(t)) },
		"setsid":      func(t testing.TB) *Target { return SystemdUser(t, SharedSystemd(t), lab.UserOptions{}) },
		"linger":      func(t testing.TB) *Target { return LingeringUser(t, SharedStrictSystemd(t)) },
		"winrm":       func(t testing.TB) *Target { return WinRM(t, SharedWindows(t)) },
		"windows-ssh": func(t testing.TB) *Target { return WindowsSSH(t, SharedWindows(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runScenarios(t, newTarget(t))
		})
	}
	t.Run("systemd-restarts", func(t *testing.T) {
		t.Parallel()
		host := lab.Systemd(t, lab.SystemdOptions{})
		restartFailsJobs(t, asRoot(t, host), SystemdUser(t, host, lab.UserOptions{}), LingeringUser(t, host))
	})
	t.Run("windows-restarts", func(t *testing.T) {
		t.Parallel()
		host := windows.New(t)
		restartFailsJobs(t, WinRM(t, host), WindowsSSH(t, host))
	})
}

func asRoot(t testing.TB, host *lab.SystemdHost) *Target {
	t.Helper()
	return Systemd(t, host, host.Access)
}

func runScenarios(t *testing.T, target *Target) {
	// One login installs the agent, so that the scenarios do not each upload it.
	newScene(t, target).on("doctor").OK()
	for name, scenario := range scenarios {
		if target.Host == "local" && slices.Contains([]string{"outage", "follow", "exactly-once"}, name) {
			continue // it has no connection to cut
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newScene(t, target))
		})
	}
}

// The suite must stay able to stage its faults on a host that it reaches through jobmon alone.
func TestNamedHostNeedsOnlyJobmon(t *testing.T) {
	t.Parallel()
	server := OpenSSH(t, lab.SSHOptions{})
	t.Run("lost", func(t *testing.T) {
		s, _ := newScene(t, Named(t, server.Access.Alias, server.Access.Config)).proxied()
		job := s.launch("hang")
		s.KillJob(t, job)
		s.on("wait", job).Want("FAILED lost")
	})
	dirs, _ := filepath.Glob(filepath.Join(server.Home, "jobmon-test*"))
	if jobs := NewUser(t, server).Jobs(server); len(jobs)+len(dirs) > 0 {
		t.Errorf("the host was left with %q and %+v", dirs, jobs)
	}
}
