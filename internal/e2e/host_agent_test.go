package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/internal/lab"
)

func newServer(t *testing.T, options lab.SSHOptions) scene {
	t.Helper()
	return newScene(t, OpenSSH(t, options))
}

// agents lists what a host on this machine has in the agent's directory.
func (s scene) agents() []string {
	paths, _ := filepath.Glob(filepath.Join(s.Home, ".jobmon", "bin", "*"))
	return paths
}

func TestAgentIsUploadedOnce(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]lab.SSHOptions{"sftp": {}, "no-sftp": {NoSFTP: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, proxy := newServer(t, options).proxied()
			// The first upload is cut, and two more race with its retry.
			proxy.CutNextAfter(500000, lab.ToServer)
			var launches []*Process
			for range 3 {
				launches = append(launches, NewUser(t, s.Target).Start(LaunchArgs(s.Target, s.Job(), "--wait")...))
			}
			for _, launch := range launches {
				s.wantStarts(launch.Wait().Want("DONE").ID(), 1)
			}
			before := traffic(proxy)
			newScene(t, s.Target).finish(s.Job()).Want("DONE")
			if sent := traffic(proxy) - before; sent > 100000 || proxy.Stats().Cuts != 1 {
				t.Errorf("a later launch moved %d bytes; %+v", sent, proxy.Stats())
			}
		})
	}
}

func TestDamagedAgentIsReplaced(t *testing.T) {
	t.Parallel()
	s := newServer(t, lab.SSHOptions{})
	job := s.launch("hang")
	path := s.agents()[0]
	good, _ := s.Read(t, path)
	for name, damaged := range map[string]string{
		"empty":     "",
		"cut short": good[:len(good)/2],
		"zeroed":    good[:4096] + strings.Repeat("\x00", len(good)-4096),
		"not ELF":   "\x00" + good[1:],
	} {
		s.Put(t, path, damaged)
		// Unlike status, list has no time limit that an upload on a loaded machine could pass.
		s.on("list").OK().Says(job + ".*WORKING")
		if now, _ := s.Read(t, path); now != good {
			t.Errorf("an agent that is %s was not replaced", name)
		}
	}
	check(t, os.Chmod(path, 0o600))
	s.on("list").OK().Says(job + ".*WORKING")
	check(t, os.RemoveAll(filepath.Dir(path)))
	s.on("cancel", job).OK()
	s.on("status", job).Want("FAILED canceled")
}

func TestUnsupportedHost(t *testing.T) {
	t.Parallel()
	bin := tempDir(t)
	s := newServer(t, lab.SSHOptions{Config: []string{"SetEnv PATH=" + bin + ":/usr/bin:/bin"}})
	for uname, named := range map[string]string{"FreeBSD amd64": "(?i)freebsd", "Linux riscv64": "riscv64"} {
		s.Put(t, bin+"/uname", "#!/bin/sh\necho "+uname+"\n")
		s.user.TryLaunch(s.Target, s.Job()).Refused(s.Host, named, "Linux, macOS and Windows")
		s.on("doctor").Exit(2).Says(named)
		s.on("status").Refused(named)
	}
	if agents := s.agents(); len(agents) > 0 {
		t.Errorf("the host was sent %q", agents)
	}
}

// One build shows both: the copy's agent differs by a comment, and so is another version.
func TestInstalledJobmonDeploysAndTakesOverRunningJobs(t *testing.T) {
	t.Parallel()
	s := newServer(t, lab.SSHOptions{})
	gate := s.NewPath()
	ends, endless := s.launch("print", "before", "await", gate, "print", "after"), s.launch("hang")

	newer := s.user.With("XDG_CACHE_HOME=" + tempDir(t))
	newer.Program = installFromCopy(t)
	// Building the agent takes as long as it takes.
	first := newer.Command("doctor", s.Host)
	if output, err := first.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("building the agent")) {
		t.Fatalf("%s: %v\n%s", first, err, output)
	}
	if agents := s.agents(); len(agents) != 2 {
		t.Fatalf("the host has the agents %q", agents)
	}
	s = scene{t, s.Target, newer}
	s.on("status", ends).Want("WORKING")
	s.on("cancel", endless).OK()
	s.Touch(t, gate)
	s.on("wait", ends).Want("DONE")
	s.wantOutput(ends, "before\nafter\n")
	s.wantStarts(ends, 1)
	s.on("status", endless).Want("FAILED canceled")
	s.finish(s.Job()).Want("DONE")
}

// installFromCopy runs "go install" in a copy of the tree, which it then deletes.
func installFromCopy(t *testing.T) (program string) {
	repo, err := lab.RepoDir()
	check(t, err)
	clone, bin := tempDir(t), tempDir(t)
	check(t, fs.WalkDir(os.DirFS(repo), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == ".git" || path == "bin" || path == "dist" || path == "internal/bundle/agents"):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(clone, path), 0o755)
		}
		content, err := os.ReadFile(filepath.Join(repo, path))
		if err != nil {
			return err
		}
		if path == "cmd/jobmon-agent/main.go" {
			content = append(content, "\n// A later release.\n"...)
		}
		return os.WriteFile(filepath.Join(clone, path), content, 0o644)
	}))
	// These settings let it share the build cache with "make build".
	install := exec.Command("go", "install", "-trimpath", "./cmd/jobmon")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0")
	output(t, install)
	check(t, os.RemoveAll(clone))
	return filepath.Join(bin, "jobmon")
}

func TestVanishedJobIsMissing(t *testing.T) {
	t.Parallel()
	s := newScene(t, Local(t))
	s.finish(s.Job(), "--name", "install").Want("DONE")
	job := s.user.Launch(s.Target, s.Job("hang"), "--name", "install")
	dir := filepath.Dir(string(s.user.Status(s.Target, job).Log))
	wait := s.user.Start("wait", s.Host, job)
	wait.AwaitOutput("status=WORKING")
	check(t, os.Rename(dir, s.NewPath()))
	wait.Wait().Want("UNKNOWN missing")
	s.KillJob(t, job)
	// The older job of that name must not answer for it.
	for _, ref := range [][]string{{job}, {"install"}, nil} {
		s.on("status", ref...).Want("UNKNOWN missing")
	}
	check(t, os.RemoveAll(filepath.Join(s.Home, ".jobmon")))
	s.on("wait", job).Want("UNKNOWN missing")
	s.on("logs", job, "-f").Exit(5)
	s.on("rm", job).OK()
	s.on("status", job).Refused("no (such )?job")
}

func TestDamagedJobFilesGiveNoFalseVerdict(t *testing.T) {
	t.Parallel()
	s := newScene(t, Local(t))
	job := s.finish(s.Job("print", "whole")).Want("DONE").ID()
	log := string(s.user.Status(s.Target, job).Log)
	content, _ := s.Read(t, log)
	s.Put(t, log, content+"2027-01-02T14:32:00.1")
	s.on("status", job).Want("DONE")
	s.wantOutput(job, "whole\n")

	other := s.finish(s.Job()).Want("DONE").ID()
	s.Put(t, filepath.Join(filepath.Dir(log), "result"), "")
	s.on("status", job).Exit(5).Says("status=UNKNOWN", "result")
	if jobs := s.user.Jobs(s.Target); len(jobs) != 2 || string(jobs[0].Job) != other || jobs[0].Status != "DONE" {
		t.Errorf("beside a damaged job, list shows %+v", jobs)
	}
	s.on("rm", job).OK()
}

func TestLateHeartbeatIsNotDeath(t *testing.T) {
	t.Parallel()
	s := newScene(t, Local(t))
	gate := s.NewPath()
	job := s.launch("await", gate)
	supervisor := fmt.Sprint(s.AwaitStart(t, job).Supervisor)
	resume := sync.OnceFunc(func() { output(t, exec.Command("sh", "-c", `kill -CONT "$0"`, supervisor)) })
	defer resume()
	output(t, exec.Command("sh", "-c", `kill -STOP "$0"`, supervisor))
	late := s.on("wait", job, "--timeout", "16s", "--json")
	s.Touch(t, gate)
	resume()
	if status := late.Want("WORKING").Status(); time.Duration(*status.LastHeartbeat) < 15*time.Second {
		t.Errorf("the last heartbeat is %v old", status.LastHeartbeat)
	}
	s.on("wait", job).Want("DONE")
}
