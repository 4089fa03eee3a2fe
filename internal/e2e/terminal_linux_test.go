package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"jobmon/internal/lab"
)

func (t *Terminal) typeUnseen(prompt, keys string) {
	t.t.Helper()
	t.AwaitOutput(prompt)
	t.Await("echo to go off", func() bool { return !t.Echoes() })
	t.Type(keys)
}

func TestHostKeyPrompt(t *testing.T) {
	t.Parallel()
	target := OpenSSH(t, lab.SSHOptions{})
	user, knownHosts := NewUser(t), target.NewPath()
	user.AddSSHConfig("UserKnownHostsFile " + knownHosts + "\n" + target.Stanza)
	answer := func(keys string) *Result {
		terminal := user.StartOnTerminal(LaunchArgs(target, target.Job(), "--id", "asked", "--wait")...)
		terminal.AwaitOutput("(yes/no")
		terminal.Type(keys)
		return terminal.Wait().Says("SHA256:")
	}
	answer("no\n").Exit(5)
	answer("\x03").Exit(130)
	if _, recorded := target.Read(t, knownHosts); recorded || len(target.Starts(t, "asked")) > 0 {
		t.Fatal("a key that was not accepted was recorded or used")
	}
	answer("yes\n").OK().Says("status=DONE")
	user.Run("status", target.Host, "asked").Want("DONE")
}

func TestPasswordPrompts(t *testing.T) {
	t.Parallel()
	target := SystemdUser(t, SharedSystemd(t), lab.UserOptions{Sudo: "ALL=(ALL) ALL"})
	user := NewUser(t)
	user.AddSSHConfig("PubkeyAuthentication no\n" + target.Stanza)
	terminal := user.StartOnTerminal(LaunchArgs(target, target.Job(), "--sudo", "--wait")...)
	terminal.typeUnseen("assword", lab.Password+"\n")
	terminal.typeUnseen("sudo password", lab.Password+"\n")
	terminal.Wait().OK().Says("status=DONE").Omits(lab.Password)

	terminal = user.StartOnTerminal("status", target.Host)
	terminal.typeUnseen("assword", "\x03")
	if terminal.Wait().Exit(130); !terminal.Echoes() {
		t.Error("Ctrl-C at a password prompt left echo off")
	}
}

func TestJobHasNoTerminalAndOutlivesTheUsers(t *testing.T) {
	t.Parallel()
	s := newScene(t, Local(t))
	gate := s.NewPath()
	command := sh(`! test -t 0 && ! test -t 1 && ! (: </dev/tty) 2>/dev/null && exec "$@"`, s.Job("await", gate)...)
	for id, end := range map[string]func(*Terminal){
		"interrupted": func(terminal *Terminal) { terminal.Type("\x03") },
		"hung-up":     func(terminal *Terminal) { check(t, syscall.Kill(-terminal.cmd.Process.Pid, syscall.SIGHUP)) },
	} {
		terminal := s.user.StartOnTerminal(LaunchArgs(s.Target, command, "--id", id, "--wait")...)
		terminal.AwaitOutput("status=WORKING")
		end(terminal)
		terminal.Wait()
	}
	s.Touch(t, gate)
	s.on("wait", "interrupted").Want("DONE")
	s.on("wait", "hung-up").Want("DONE")
}

func TestEndlessLinePassesInBoundedMemory(t *testing.T) {
	t.Parallel()
	const size, bound = 100_000_000, 40 << 10 // bytes, and kB
	s := newScene(t, Local(t))
	gate, printed := s.NewPath(), s.NewPath()
	job := s.user.With("TOKEN=xxxxxxxy").Launch(s.Target, s.Job("write", "::jobmon progress ", "repeat", "1000000", strings.Repeat("x", size/1000000),
		"create", printed, "", "await", gate, "exit", "1"), "--secret-env", "TOKEN=env:TOKEN", "--progress-regex", `(\d+)%`)
	s.AwaitFile(t, printed)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.AwaitStart(t, job).Supervisor))
	check(t, err)
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var peak int
	if _, err := fmt.Sscan(after, &peak); err != nil || peak > bound {
		t.Errorf("the supervisor's peak was %d kB (%v)", peak, err)
	}
	s.Touch(t, gate)
	if report := s.on("wait", job).Want("FAILED exit"); len(report.Stdout) > 100<<10 {
		report.Fatalf("want a short report")
	}
	logs, counted := s.user.Command("logs", s.Host, job, "--raw"), new(byteCount)
	logs.Stdout = counted
	if s.user.StartCommand(logs).Wait().OK(); int(*counted) != len("::jobmon progress ")+size {
		t.Errorf("logs gave %d bytes", *counted)
	}
}

type byteCount int

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}
