package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

func TestWatchPrintsALineEachIntervalUntilTheVerdict(t *testing.T) {
	onSharedHosts(t, func(t *testing.T, target *Target, user *User) {
		gate, file := target.NewPath(), user.WriteFile("status.log", "earlier\n")
		job := user.Launch(target, target.Job("await", gate, "exit", "1"))
		user.Run("watch", target.Host, job, "--once").Exit(3).Says(`status=WORKING .* \| runner=up \| quiet=\? \| repos=\? \| dirty=\? \| commits=\?$`)
		watch := user.Start("watch", target.Host, job, "--every", "200ms", "--status-file", file)
		watch.Await("three lines", func() bool { return strings.Count(watch.Stdout(), "\n") >= 3 })
		// At the default interval, the verdict does not wait for its turn.
		slow := user.Start("watch", target.Host, job, "--json")
		slow.AwaitOutput(`"runner":"up"`)
		target.Touch(t, gate)
		printed := watch.Wait().Exit(1).Says(`status=FAILED .*runner=down`).Stdout
		slow.Wait().Exit(1).Says(`"status":"FAILED"`)
		if appended, _ := os.ReadFile(file); string(appended) != "earlier\n"+printed {
			t.Errorf("the file has %q", appended)
		}
	})
}

func TestWatchMeasuresRepositories(t *testing.T) {
	t.Parallel()
	lab.Need(t, "git")
	target := OpenSSH(t, lab.SSHOptions{})
	user := NewUser(t, target)
	user.Run(LaunchArgs(target, []string{"sh", "-ec", `
		git init -q app; git init -q empty; cd app; mkdir node_modules; echo node_modules > .gitignore; git add .
		for n in 1 2; do git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m $n; done
		touch a b; find .. -exec touch -d '90 minutes ago' {} +; touch node_modules/fresh .git/fresh; touch -d '90 minutes ago' node_modules`,
	}, "--dir", target.Dir, "--wait")...).OK()
	var sample controller.Sample
	user.Run("watch", target.Host, "--once", "--json", "--repo", "app", "--repo", "empty", "--repo", "absent").OK().JSON(&sample)
	if *sample.Repos != 2 || *sample.Dirty != 2 || *sample.Commits != 2 || *sample.QuietMinutes < 90 || len(sample.Problems) != 1 {
		t.Errorf("got %s with %q", sample.Line(), sample.Problems)
	}
}

func TestWatchAsAnAcceptanceCheck(t *testing.T) {
	t.Parallel()
	direct := OpenSSH(t, lab.SSHOptions{})
	target, proxy := direct.Proxied(t)
	user := NewUser(t, target)
	check := func(result *Result, broken string) {
		t.Helper()
		lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
		var report controller.WatchReport
		if err := json.Unmarshal([]byte(lines[len(lines)-1]), &report); err != nil || report.Samples != len(lines)-1 ||
			report.Passed != (broken == "") || !strings.HasPrefix(strings.Join(report.Broken, ""), broken) {
			result.Fatalf("want %q broken: %v", broken, err)
		}
		result.Exit(min(1, len(broken)))
	}
	advancing := user.Launch(target, target.Job("count", "1", "100000", "50ms"), "--progress-regex", `\d+`)
	frozen := user.Launch(target, target.Job("print", "::jobmon progress 1", "count", "1", "100000", "50ms"))
	user.Await(target, frozen, "its token", hasProgress("1"))
	check(user.Run("watch", target.Host, advancing, "--for", "2s", "--require-running", "--require-progress"), "")
	check(user.Run("watch", target.Host, frozen, "--for", "1s", "--require-running"), "")
	check(user.Run("watch", target.Host, frozen, "--for", "1s", "--require-progress"), "require-progress")
	check(user.Run("watch", target.Host, frozen, "--for", "1h", "--every", "1h", "--require-progress", "--progress-timeout", "1s"), "require-progress")

	unseen := user.Start("watch", target.Host, advancing, "--for", "1h", "--require-running")
	unseen.AwaitOutput(`"type":"sample"`)
	proxy.Refuse()
	proxy.Cut()
	check(unseen.Wait(), "require-running")
	proxy.Recover()
	user.Run("cancel", target.Host, frozen).OK()
	check(user.Run("watch", target.Host, frozen, "--for", "1h", "--require-running"), "require-running")
	user.Run("watch", target.Host, frozen, "--require-running").Refused("needs --for")
}

func TestTheExamplesRun(t *testing.T) {
	t.Parallel()
	target := Local(t)
	user := NewUser(t, target)
	program := filepath.Join(t.TempDir(), "watch")
	if output, err := exec.Command("go", "build", "-o", program, "jobmon/examples/watch").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	user.Dir, user.Program = "../..", program
	user.Run("local", "./examples/hello.sh").OK().Says("one sample: WORKING with the runner up", `progress=3/3 .*status=DONE`)
}
