package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"
)

var strictHost = SharedSystemd(SystemdOptions{KillUserProcesses: true})

func wantFailure(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || cmd.ProcessState.ExitCode() == 255 {
		t.Fatalf("%s: %v: %s; want the command itself to fail", cmd, err, out)
	}
}

func TestSystemdAccounts(t *testing.T) {
	t.Parallel()
	h := strictHost(t)
	wantOutput(t, h.Command("systemctl is-system-running"), "running")
	for _, shell := range []string{FishUser, TcshUser, ZshUser} {
		wantOutput(t, h.As(t, shell).SSH("echo $SHELL"), "/usr/bin/"+shell)
	}
	check(t, login(h.As(t, PlainUser), ssh.Password(Password)))
	wantOutput(t, h.As(t, SudoUser).SSH("sudo -n id -u"), "0")
	wantOutput(t, h.As(t, AskingUser).SSH("sudo -n true || echo "+Password+" | sudo -S echo asked"), "asked")
	wantFailure(t, h.As(t, AskingUser).SSH("sudo -kn true"))
	wantOutput(t, h.AddUser(t, UserOptions{Shell: "/bin/sh", Sudo: "ALL=(ALL) NOPASSWD: ALL"}).SSH("sudo -n echo $0"), "sh")
	wantFailure(t, h.AddUser(t, UserOptions{NoLinger: true}).SSH("loginctl enable-linger"))
}

func TestSystemdEndsSessionsButNotLingeringUnits(t *testing.T) {
	t.Parallel()
	h := strictHost(t)
	user := h.AddUser(t, UserOptions{})
	wantOutput(t, user.SSH(`loginctl enable-linger && systemd-run -q --user --unit=kept sleep 600 &&
		{ setsid nohup sleep 601 >/dev/null 2>&1 & echo $! >pid; }`), "")
	Eventually(t, "logind to kill the session's process", func() bool {
		return h.Succeeds(`pid=$(cat "/home/$1/pid"); test ! -e "/proc/$pid"`, user.User)
	})
	h.Run(t, `grep . /sys/fs/cgroup/user.slice/*/user@"$(id -u "$1")".service/app.slice/kept.service/cgroup.procs`, user.User)
}

func TestSystemdFileSystems(t *testing.T) {
	t.Parallel()
	h := strictHost(t)
	user := h.AddUser(t, UserOptions{})
	home := "/home/" + user.User
	h.MountSmall(t, home, 1<<20)
	h.WriteFile(t, home+"/run", "#!/bin/sh\necho ran", 0o700)
	free := h.Fill(t, home)
	wantFailure(t, user.SSH("echo x >file"))
	free()
	wantOutput(t, user.SSH("echo x >file && ./run"), "ran")
	h.MountNoexec(t, home)
	wantFailure(t, user.SSH("./run"))
}

func TestSystemdRestarts(t *testing.T) {
	t.Parallel()
	h := Systemd(t, SystemdOptions{NoPolkit: true, Setup: "echo kept >/root/file"})
	wantFailure(t, h.As(t, PlainUser).SSH("loginctl enable-linger"))
	h.StopSSHD(t)
	if h.greets() {
		t.Error("sshd outlived StopSSHD")
	}
	h.StartSSHD(t)
	wantOutput(t, h.SSH("systemd-run -q --unit=job sleep 600; systemctl is-active job"), "active")

	seen := map[string]bool{h.BootID(t): true}
	wantNewBoot := func() {
		t.Helper()
		id := h.BootID(t)
		if seen[id] {
			t.Fatalf("boot id %s came again", id)
		}
		seen[id] = true
		wantOutput(t, h.SSH("systemctl is-active job; cat file"), "inactive\nkept")
	}
	h.PowerCut(t)
	if !h.Down() || h.greets() || h.Succeeds("true") {
		t.Error("the host outlived PowerCut")
	}
	h.Boot(t)
	wantNewBoot()

	h.Reboot(t)
	wantNewBoot()

	release := h.HoldReboot()
	_ = h.SSH("reboot").Run()
	Eventually(t, "the host to go down", h.Down)
	release()
	h.WaitUp(t)
	wantNewBoot()
}

func TestHostsEndWithAKilledTestBinary(t *testing.T) {
	t.Parallel()
	if os.Getenv("LAB_TEST_VICTIM") != "" {
		h := Systemd(t, SystemdOptions{})
		fmt.Println(OpenSSH(t, SSHOptions{}).Port, h.Port, h.initPID(), h.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	needSystemd(t)
	Need(t, "sshd")
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "LAB_TEST_VICTIM=1", "TMPDIR="+t.TempDir())
	stdin, err := victim.StdinPipe()
	check(t, err)
	defer stdin.Close()
	stdout, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	var server, host Access
	var pid, dir string
	_, err = fmt.Fscan(bufio.NewReader(stdout), &server.Port, &host.Port, &pid, &dir)
	check(t, victim.Process.Kill())
	_ = victim.Wait()
	check(t, err)

	Eventually(t, "the hosts to go", func() bool {
		_, dirErr := os.Stat(dir)
		_, initErr := os.Stat("/proc/" + pid + "/root")
		return dirErr != nil && initErr != nil && !server.greets() && !host.greets()
	})
}
