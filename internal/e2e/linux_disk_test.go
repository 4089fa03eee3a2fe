package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	host := SharedSystemd(t)
	s := newAccount(t, host, lab.UserOptions{})
	host.MountSmall(t, s.Home, 8<<20)
	full, freed, flooded := s.NewPath(), s.NewPath(), s.NewPath()
	const flood = 100000 * len("flood\n")
	recovers := s.launch("print", "before", "await", full, "repeat", "100000", "flood\n", "print", "::jobmon phase flooded",
		"create", flooded, "", "await", freed, "print", "after")
	ends := s.launch("await", full, "repeat", "100000", "flood\n", "exit", "7")
	canceled := s.launch("hang")

	free := host.Fill(t, s.Home)
	s.Touch(t, full)
	s.AwaitFile(t, flooded)
	s.user.Await(s.Target, recovers, "the phase, and a count of what was dropped", func(status controller.Status) bool {
		return status.Status == "WORKING" && status.Phase == "flooded" && status.DroppedBytes > 0
	})
	if status := s.user.Wait(s.Target, ends, "FAILED exit"); *status.ExitCode != 7 {
		t.Errorf("the exit code is %d", *status.ExitCode)
	}
	s.on("logs", ends).OK().Says(`GAP|disk was full`)
	s.on("cancel", canceled).OK()
	s.on("status", canceled).Want("FAILED canceled")
	s.on("rm", canceled).OK()
	s.administer(`cat /dev/zero >"$2/more" || true`)
	s.user.TryLaunch(s.Target, s.Job(), "--id", "no-room").Refused("(?i)no space")
	s.wantStarts("no-room", 0)

	free()
	s.Touch(t, freed)
	s.on("wait", recovers).Want("DONE")
	log := s.on("logs", recovers).OK().Says(`(?s)before\n.*GAP \d+ .*after\n.*-DONE`)
	missing := 0
	for _, gap := range regexp.MustCompile(`GAP (\d+)`).FindAllStringSubmatch(log.Stdout, -1) {
		bytes, _ := strconv.Atoi(gap[1])
		missing += bytes
	}
	if kept, printed := len(s.user.Output(s.Target, recovers)), len("before\n::jobmon phase flooded\nafter\n")+flood; kept+missing != printed {
		t.Errorf("the job printed %d bytes; %d are kept and %d marked as missing", printed, kept, missing)
	}
	s.finish(s.Job(), "--id", "no-room").Want("DONE")
}

func TestNoRoomForTheAgentOrAnUpload(t *testing.T) {
	t.Parallel()
	host := SharedSystemd(t)
	s := newAccount(t, host, lab.UserOptions{})
	host.MountSmall(t, s.Home, 6<<20)
	free := host.Fill(t, s.Home)
	s.user.TryLaunch(s.Target, s.Job()).Refused("(?i)no space")
	free()
	s.user.WriteFile("large", noise(1, 4<<20))
	s.user.TryLaunch(s.Target, s.Job(), "--upload", "large").Refused("(?i)no space")
	if left := s.administer(`find "$2" -type f -size +100k ! -name "jobmon-agent-*"`); left != "" {
		t.Errorf("the failed uploads left %s", left)
	}
	s.finish(s.Job()).Want("DONE")
}

func TestNoexec(t *testing.T) {
	t.Parallel()
	host := SharedSystemd(t)
	s := newAccount(t, host, lab.UserOptions{})
	host.MountNoexec(t, s.Home)
	job := s.finish(s.Job("print", "ran")).Want("DONE").ID()
	newScene(t, s.Target).wantOutput(job, "ran\n")

	s.user.WriteFile("install.sh", "#!/bin/sh\necho installed\n")
	if result := s.finish([]string{"./install.sh"}); result.Code != 0 {
		result.Refused("noexec")
	}
	s.wantOutput(s.finish([]string{"sh", "install.sh"}, "--upload", "install.sh").Want("DONE").ID(), "installed\n")

	fallback := s.administer(`dir=/var/tmp/jobmon-$(id -u "$1"); rm -r "$dir/bin"; echo "$dir"`)
	host.MountNoexec(t, fallback)
	s.user.TryLaunch(s.Target, s.Job()).Refused("noexec", "^hint: ")
}

func TestJobsArePrivate(t *testing.T) {
	t.Parallel()
	s := newAccount(t, SharedSystemd(t), lab.UserOptions{Sudo: sudoFreely})
	s.administer(`chmod 755 "$2"`)
	s.Put(t, s.Home+"/.bashrc", "umask 002\n")
	s.user.WriteFile("data", "sent")
	s.wantOutput(s.finish(sh("umask"), "--upload", "data").Want("DONE").ID(), "0002\n")
	s.finish(s.Job(), "--sudo").Want("DONE")
	if open := s.administer(`find "$2/.jobmon" -perm /077 -print -o -type d -prune`); open != "" {
		t.Errorf("others may use %s", open)
	}
}

func TestDirectoriesThatOthersControlAreRefused(t *testing.T) {
	t.Parallel()
	s := newAccount(t, SharedSystemd(t), lab.UserOptions{})
	job := s.finish(s.Job()).Want("DONE").ID()
	for i, dir := range []string{".jobmon", ".jobmon/jobs", ".jobmon/jobs/" + job} {
		for j, fault := range []struct{ cause, script string }{
			{"written by other", `chmod 777 "$2/$3"`},
			{"another user", `chown nobody "$2/$3"; chmod 755 "$2/$3"`},
		} {
			s.administer(fault.script, dir)
			t.Run(fmt.Sprint(dir, " ", fault.cause), func(t *testing.T) {
				s := newScene(t, s.Target)
				if result := s.on("status", job).Says(fault.cause, regexp.QuoteMeta(dir)); result.Code != 2 && result.Code != 5 {
					result.Fatalf("want no verdict")
				}
				if id := fmt.Sprintf("refused-%d-%d", i, j); !strings.Contains(dir, job) {
					s.user.TryLaunch(s.Target, s.Job(), "--id", id).Refused(fault.cause, "^hint: ")
					s.wantStarts(id, 0)
				}
			})
			s.administer(`chown "$1" "$2/$3"; chmod 700 "$2/$3"`, dir)
		}
	}
	s.on("status", job).Want("DONE")
}

// The host has a PID namespace of its own, so the test can choose the next PID.
func TestRecycledPIDIsNeitherAliveNorSignalled(t *testing.T) {
	t.Parallel()
	host := lab.Systemd(t, lab.SystemdOptions{})
	s := newScene(t, asRoot(t, host))
	job := s.user.Launch(s.Target, s.Job("hang"), "--name", "worker")
	start := s.AwaitStart(t, job)
	s.KillJob(t, job)
	heirs := []string{s.NewPath(), s.NewPath()}
	for i, pid := range []int{start.Supervisor, start.Command} {
		lab.Eventually(t, fmt.Sprint("another process to get PID ", pid), func() bool {
			return host.Succeeds(`[ ! -e "/proc/$1" ]; mkdir -p /run/pids; mountpoint -q /run/pids || mount -t proc proc /run/pids
				echo $(($1 - 1)) >/run/pids/sys/kernel/ns_last_pid
				setsid "$2" hold "$3" hang >/dev/null 2>&1 &
				[ $! = "$1" ] || { kill $!; exit 1; }`, fmt.Sprint(pid), s.Puppet, heirs[i])
		})
		s.AwaitFile(t, heirs[i])
	}
	s.on("status", job).Want("FAILED lost")
	s.on("cancel", job).OK()
	s.finish(s.Job(), "--name", "worker").Want("DONE")
	s.on("rm", job).OK()
	if !s.Held(t, heirs[0]) || !s.Held(t, heirs[1]) {
		t.Error("a process that only had the job's PID was killed")
	}

	t.Run("nor does a new time zone look like a reboot", func(t *testing.T) {
		s := newScene(t, s.Target)
		job := s.launch("hang")
		s.administer(`ln -sf /usr/share/zoneinfo/Pacific/Kiritimati /etc/localtime; echo TZ=KIR-14 >>/etc/environment`)
		if status := s.user.With("TZ=BAK+12").Status(s.Target, job); status.Status != "WORKING" || *status.Epoch != 1 || *status.Elapsed > 600e9 {
			t.Errorf("the status is %+v", status)
		}
	})
	t.Run("nor does a restart of sshd end a job", func(t *testing.T) {
		s := newScene(t, s.Target)
		survivesSSHRestart(s, func() { host.StopSSHD(t) }, func() { host.StartSSHD(t) })
	})
}
