package e2e

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/internal/lab"
)

func givesVerdicts(s scene) {
	gate := s.NewPath()
	job := s.launch("print", "::jobmon phase packages expect=5m next=configure", "print", "::jobmon progress 17/42", "await", gate)
	working := s.user.Await(s.Target, job, "progress", func(status controller.Status) bool { return status.Progress == "17/42" })
	if working.Status != "WORKING" || working.Phase != "packages" || working.Next != "configure" || !*working.Liveness ||
		working.Confidence == "low" || working.ExitCode != nil || working.EndedAt != nil || working.Detach == "" {
		s.Errorf("a running job's status is %+v", working)
	}
	s.Touch(s.T, gate)
	done := s.user.Wait(s.Target, job, "DONE")
	if *done.ExitCode != 0 || done.EndedAt.Before(*done.StartedAt) || *done.Liveness {
		s.Errorf("a finished job's status is %+v", done)
	}
	s.on("cancel", job).Want("DONE")
	s.on("logs", job).OK().Says(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z \S+ START `+job, job+"-DONE")

	failed := s.finish(s.Job("warn", "no such package", "exit", "7")).Want("FAILED exit").Says("no such package").ID()
	// A controller with an empty state directory gets the same answer.
	if status := NewUser(s.T, s.Target).Status(s.Target, failed); !isVerdict(status, "FAILED exit") || *status.ExitCode != 7 {
		s.Errorf("a second controller sees %+v", status)
	}
	s.finish(s.Job("exit", "2"), "--ok-exit", "0,2").Want("DONE")
	s.finish(s.Job("print", "::jobmon error disk 2 is bad")).Want("FAILED error-marker").Says("disk 2 is bad")

	never := "never-" + uniqueWord()
	s.user.TryLaunch(s.Target, []string{"no-such-program"}, "--id", never).Refused("no-such-program", "not found")
	s.on("status", never).Refused("no (such )?job")
}

func stallsAndRecovers(s scene) {
	resume, end := s.NewPath(), s.NewPath()
	job := s.user.Launch(s.Target, s.Job("print", "last words", "await", resume, "print", "::jobmon phase slow expect=1h", "await", end), "--stall-after", "1s")
	wait := s.user.Start("wait", s.Host, job)
	wait.AwaitOutput("status=STALLED")
	s.user.Await(s.Target, job, "a stall after the output", func(status controller.Status) bool { return len(status.Tail) > 0 })
	s.on("status", job).Want("STALLED no-progress").Says("last words", "liveness=true")
	s.Touch(s.T, resume)
	wait.AwaitOutput("phase=slow")
	s.on("status", job).Want("WORKING")
	s.Touch(s.T, end)
	wait.Wait().Want("DONE")
}

func passesArgumentsExactly(s scene) {
	args := []string{
		"", " two  words ", `"`, `'`, `\`, `a\"b\\`, `C:\dir\`, "$HOME", "${x}", "$$", "%PATH%", "%i", "%%", "!x!", "`id`", "$(id)",
		"*", "~", "a;b&c|d>e<f^g", "#", "line\nbreak\r\n", "\t\x01\x1b[2J", "--json", "--", "é日本語😀", strings.Repeat("long ", 2000),
	}
	if !s.Windows {
		args = append(args, "\xff\xfe not UTF-8")
	}
	dir, value := s.Dir, `a=b "c" $d %e% \`+"\nf"
	job := s.finish(s.Job(slices.Concat([]string{"cwd", "env", "ODD", "cat", "-", "args"}, args)...), "--dir", dir, "--env", "ODD="+value).Want("DONE").ID()
	want := dir + "\n" + value + "\n"
	for _, arg := range args {
		want += fmt.Sprintf("%x\n", arg)
	}
	s.wantOutput(job, want)
	if s.Home != "" {
		s.wantOutput(s.finish(s.Job("cwd")).Want("DONE").ID(), s.Home+"\n")
	}
}

// noise is what the puppet's step of that name prints.
func noise(seed int64, size int) string {
	bytes := make([]byte, size)
	rand.New(rand.NewSource(seed)).Read(bytes)
	return string(bytes)
}

func keepsOutputExactly(s scene) {
	gate := s.NewPath()
	job := s.launch("write", "Continue? ", "await", gate, "noise", "1", "200000", "warn", "a warning", "repeat", "200000", "x", "hex", "000d0a0dff")
	follower := s.user.Start("logs", s.Host, job, "-f")
	follower.AwaitOutput("Continue? ")
	s.Touch(s.T, gate)
	follower.Wait().OK().Says(job+"-DONE").Omits("\x1b", "\x00", "\r", "\xff")
	raw := s.on("logs", job, "--raw").OK()
	if raw.Stdout != "Continue? "+noise(1, 200000)+strings.Repeat("x", 200000)+"\x00\r\n\r\xff" || raw.Stderr != "a warning\n" {
		raw.Fatalf("want each stream byte for byte")
	}
}

// A tree is a command, a grandchild that ignores TERM, and an orphan in a session of its own.
type tree struct {
	members []string
	termed  string
}

func newTree(s scene) (tree, []string) {
	t := tree{[]string{s.NewPath(), s.NewPath(), s.NewPath()}, s.NewPath()}
	return t, s.Job(
		"spawn", "[", "spawn", "[", "on-term", t.termed, "hold", t.members[0], "hang", "]", "hang", "]",
		"daemon", "[", "hold", t.members[1], "hang", "]", "hold", t.members[2], "hang")
}

func (t tree) awaitGrown(s scene) {
	s.Helper()
	for _, member := range t.members {
		s.AwaitFile(s.T, member)
	}
}

func (t tree) alive(s scene) string {
	s.Helper()
	return strings.Join(strings.Fields(s.Do(s.T, "held", t.members[0], "held", t.members[1], "held", t.members[2])), " ")
}

func (t tree) wantDead(s scene) {
	s.Helper()
	if alive := t.alive(s); alive != "false false false" {
		s.Errorf("after the verdict, grandchild, orphan and command live: %s", alive)
	}
}

func cancelEndsTheTree(s scene) {
	tree, command := newTree(s)
	job := s.user.Launch(s.Target, command, "--grace", "2s")
	if tree.awaitGrown(s); tree.alive(s) != "true true true" {
		s.Fatal("the tree does not live before the cancel")
	}
	s.on("cancel", job).OK()
	tree.wantDead(s)
	s.on("status", job).Want("FAILED canceled")
	if _, warned := s.Read(s.T, tree.termed); !warned && !s.Windows {
		s.Error("the grandchild got no TERM before it was killed")
	}
}

func timeoutEndsTheTree(s scene) {
	// On a loaded host the limit may come before the tree has grown, and then proves nothing.
	for _, limit := range []string{"2s", "8s", "30s"} {
		tree, command := newTree(s)
		job := s.user.Launch(s.Target, command, "--timeout", limit, "--grace", "500ms")
		s.user.Wait(s.Target, job, "FAILED timeout")
		if !strings.Contains(s.Do(s.T, "exists", tree.members[0], "exists", tree.members[1], "exists", tree.members[2]), "false") {
			tree.wantDead(s)
			return
		}
	}
	s.Error("the tree never grew")
}

func daemonsOutliveTheJob(s scene) {
	gate, wrote, served := s.NewPath(), s.NewPath(), s.NewPath()
	// The child holds the job's output open, and then writes more than a pipe holds.
	job := s.finish(s.Job(
		"spawn", "[", "await", gate, "repeat", "100000", "late\n", "warn", "late", "create", wrote, "", "]",
		"daemon", "[", "await", gate, "create", served, "", "]")).Want("DONE").ID()
	s.Touch(s.T, gate)
	s.AwaitFile(s.T, wrote)
	s.AwaitFile(s.T, served)
	s.on("status", job).Want("DONE")
}

func killedJobIsLost(s scene) {
	name, child := "lost-"+uniqueWord(), s.NewPath()
	job := s.user.Launch(s.Target, s.Job("spawn", "[", "hold", child, "hang", "]", "hang"), "--name", name)
	wait := s.user.Start("wait", s.Host, job)
	wait.AwaitOutput("status=WORKING")
	s.AwaitFile(s.T, child)
	s.KillJob(s.T, job)
	wait.Wait().Want("FAILED lost")
	lab.Eventually(s.T, "the lost job's child to end", func() bool { return !s.Held(s.T, child) })
	if status := NewUser(s.T, s.Target).Status(s.Target, job); !isVerdict(status, "FAILED lost") || status.ExitCode != nil || *status.Liveness {
		s.Errorf("a second controller sees %+v", status)
	}
	s.finish(s.Job(), "--name", name).Want("DONE")
}

func uploadsAndRemoves(s scene) {
	payload, gate := noise(2, 300000), s.NewPath()
	s.user.WriteFile("payload.bin", payload)
	s.user.WriteFile("site/deep/naïve name.txt", "nested\n")
	s.user.WriteFile("site/empty", "")
	s.user.WriteFile("edited", "as sent\n")
	job := s.user.Launch(s.Target, s.Job("env", "JOBMON_UPLOADS", "cwd", "cat", "site/deep/naïve name.txt", "cat", "site/empty", "cat", "payload.bin",
		"create", "result", "42", "append", "edited", "changed", "await", gate), "--upload", "payload.bin", "--upload", "site", "--upload", "edited")
	s.on("rm", job).Refused("live|running", "^hint: .*cancel")
	s.Touch(s.T, gate)
	log := s.user.Wait(s.Target, job, "DONE").Log
	output := s.user.Output(s.Target, job)
	dir, _, _ := strings.Cut(output, "\n")
	if output != dir+"\n"+dir+"\nnested\n"+payload {
		s.Fatalf("the job found in its directory: %q", shorten(output))
	}

	s.on("rm", job).OK().Says(`kept .*result`, `kept .*edited`).Omits("payload.bin", "naïve")
	left := s.Do(s.T, "exists", string(log), "exists", s.Join(dir, "payload.bin"), "exists", s.Join(dir, "site"),
		"cat", s.Join(dir, "edited"), "cat", s.Join(dir, "result"), "remove", dir)
	if left != "false\nfalse\nfalse\nas sent\nchanged\n42" {
		s.Errorf("after rm, the log, two uploads and the job's own files are %q", left)
	}
	s.on("status", job).Refused("no (such )?job")
}

func masksSecrets(s scene) {
	secret, public, received, gate := "hunter2-"+uniqueWord(), "public-"+uniqueWord(), s.NewPath(), s.NewPath()
	launch := s.user.With("MY_TOKEN="+secret).TryLaunch(s.Target,
		s.Job("write", "token=", "env", "TOKEN", "drip", "TOKEN", "write", "::jobmon progress ", "env", "TOKEN", "print", public,
			"save", "TOKEN", received, "await", gate, "exit", "1"),
		"--secret-env", "TOKEN=env:MY_TOKEN")
	job := launch.OK().Omits(secret).ID()
	if got := s.AwaitFile(s.T, received); got != secret {
		s.Fatalf("the job received %q", got)
	}
	log := string(s.user.Status(s.Target, job).Log)
	jobDir := log[:strings.LastIndexAny(log, `/\`)]
	holders := func(text string) string { return s.Do(s.T, "search", jobDir, fmt.Sprintf("%x", text)) }
	whileRunning := holders(secret)
	s.Touch(s.T, gate)
	s.on("wait", job).Want("FAILED exit").Omits(secret)
	if found := whileRunning + holders(secret); found != "" || !strings.Contains(holders(public), log) {
		s.Errorf("on the host, the secret is in %q, and other output in %q", found, holders(public))
	}
	s.on("logs", job, "--raw").OK().Says(`^token=\S+$`, public).Omits(secret, secret[:9], secret[9:])
	check(s.T, filepath.WalkDir(s.user.StateDir, func(path string, _ os.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
			s.Errorf("the secret is in %s", path)
		}
		return err
	}))
}

func nameHasOneLiveJob(s scene) {
	name, gate := "build-"+uniqueWord(), s.NewPath()
	var racers []*Process
	for range 4 {
		racers = append(racers, NewUser(s.T, s.Target).Start(LaunchArgs(s.Target, s.Job("await", gate), "--name", name)...))
	}
	var winners []string
	for _, racer := range racers {
		if result := racer.Wait(); result.Code == 0 {
			winners = append(winners, result.ID())
		} else {
			result.Refused(name)
		}
	}
	if len(winners) != 1 {
		s.Fatalf("launches of one name started %q", winners)
	}
	s.Touch(s.T, gate)
	first := s.user.Wait(s.Target, name, "DONE")
	second := s.finish(s.Job("exit", "1"), "--name", name).Want("FAILED exit").ID()
	var listed []string
	for _, job := range s.user.Jobs(s.Target) {
		if string(job.Name) == name {
			listed = append(listed, string(job.Job))
		}
	}
	if newest := s.user.Status(s.Target, name).Job; string(first.Job) != winners[0] || string(newest) != second || !slices.Equal(listed, []string{second, winners[0]}) {
		s.Errorf("launched %s and %s; the name meant %s and then %s, and list shows %q", winners[0], second, first.Job, newest, listed)
	}
}
