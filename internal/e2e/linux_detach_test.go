package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
)

const sudoFreely = "ALL=(ALL) NOPASSWD: ALL"

func sh(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

// newAccount is a scene with an account of its own.
func newAccount(t *testing.T, host *lab.SystemdHost, options lab.UserOptions) scene {
	t.Helper()
	return newScene(t, SystemdUser(t, host, options))
}

// administer runs a script as root on a systemd host, with the account's name as $1 and its home as $2.
func (s scene) administer(script string, args ...string) string {
	s.Helper()
	return s.Systemd.Run(s.T, script, append([]string{s.Access.User, s.Home}, args...)...)
}

func (s scene) lingers() bool {
	return s.Systemd.Succeeds(`test -e "/var/lib/systemd/linger/$1"`, s.Access.User)
}

func (s scene) awaitLogout() {
	s.Helper()
	lab.Eventually(s.T, "every login to end", func() bool {
		return s.administer(`ps -u "$1" -o comm= | grep -c sshd || true`) == "0"
	})
}

func TestJobOutlivesLogoutWhereLogindKills(t *testing.T) {
	t.Parallel()
	host := SharedStrictSystemd(t)
	type run struct {
		scene
		detach, job, gate string
	}
	start := func(s scene, detach string, flags ...string) run {
		gate := s.NewPath()
		return run{s, detach, s.user.Launch(s.Target, s.Job("await", gate, "print", "still here"), flags...), gate}
	}
	runs := []run{
		start(newAccount(t, host, lab.UserOptions{}), "systemd-user"),
		start(newScene(t, LingeringUser(t, host)), "systemd-user"),
		start(newAccount(t, host, lab.UserOptions{Sudo: sudoFreely, NoLinger: true}), "systemd-system", "--sudo"),
	}
	// What nohup and setsid start does die here.
	control := newAccount(t, host, lab.UserOptions{})
	held := control.NewPath()
	output(t, control.Access.SSH(fmt.Sprintf("nohup setsid %s hold %s hang >/dev/null 2>&1 & %[1]s await %[2]s", control.Puppet, held)))
	for _, r := range runs {
		r.awaitLogout()
	}

	time.Sleep(30 * time.Second)

	if control.Held(t, held) {
		t.Fatal("this host does not end a login's processes")
	}
	for _, r := range runs {
		if status := r.user.Status(r.Target, r.job); status.Status != "WORKING" || string(status.Detach) != r.detach ||
			time.Duration(*status.Elapsed) < 30*time.Second || time.Duration(*status.LastHeartbeat) > 20*time.Second {
			t.Errorf("want WORKING under %s with a fresh heartbeat, got %+v", r.detach, status)
		}
		r.Touch(t, r.gate)
		r.on("wait", r.job).Want("DONE")
		r.wantOutput(r.job, "still here\n")
	}
}

func TestLinger(t *testing.T) {
	t.Parallel()
	t.Run("is turned on where needed, and launch says so", func(t *testing.T) {
		s := newAccount(t, SharedStrictSystemd(t), lab.UserOptions{})
		if s.on("doctor").OK().Says(`^detach: +systemd-user.*linger`); s.lingers() {
			t.Error("doctor turned linger on")
		}
		if s.user.TryLaunch(s.Target, []string{"no-such-program"}).Refused("not found"); s.lingers() {
			t.Error("a refused launch left linger on, and did not say so")
		}
		s.administer(`loginctl disable-linger "$1"`)
		if s.finish(s.Job()).Want("DONE").Says("turned on linger"); !s.lingers() {
			t.Error("linger is off")
		}
		s.finish(s.Job()).Want("DONE").Omits("linger")
	})
	t.Run("is left alone where logind leaves processes alone", func(t *testing.T) {
		s := newAccount(t, SharedSystemd(t), lab.UserOptions{})
		if status := s.finish(s.Job(), "--json").Want("DONE").Status(); status.Detach != "setsid" || s.lingers() {
			t.Errorf("detach is %s, and linger %v", status.Detach, s.lingers())
		}
	})
	t.Run("is named as the fix where it is forbidden", func(t *testing.T) {
		s := newAccount(t, SharedStrictSystemd(t), lab.UserOptions{NoLinger: true})
		fix := "sudo loginctl enable-linger " + s.Access.User
		s.on("doctor").Exit(2).Says("KillUserProcesses=yes", fix)
		s.user.TryLaunch(s.Target, s.Job(), "--id", "doomed").Refused(s.Host, "KillUserProcesses=yes", "^hint: .*"+fix)
		s.wantStarts("doomed", 0)
		s.administer(`loginctl enable-linger "$1"`)
		s.finish(s.Job(), "--id", "doomed").Want("DONE")
	})
}

func TestSudo(t *testing.T) {
	t.Parallel()
	host := SharedSystemd(t)
	whoami := sh(`id -u; echo "$HOME"`)
	t.Run("without a password", func(t *testing.T) {
		s := newAccount(t, host, lab.UserOptions{Sudo: sudoFreely})
		s.wantOutput(s.finish(whoami, "--sudo").Want("DONE").ID(), "0\n/root\n")

		// No later command needs the flag.
		s.user.WriteFile("data", "sent")
		tree, command := newTree(s)
		job := s.user.Launch(s.Target, command, "--sudo", "--name", "as-root", "--grace", "200ms", "--upload", "data")
		tree.awaitGrown(s)
		other := newScene(t, s.Target)
		other.on("status").Want("WORKING").Says(job)
		other.user.TryLaunch(s.Target, s.Job(), "--name", "as-root").Refused("as-root")
		other.on("cancel", "as-root").OK()
		tree.wantDead(s)
		other.on("rm", job).OK()
		if left := s.administer(`find "$2" -path "*$3*"`, job); left != "" {
			t.Errorf("rm left %s", left)
		}

		job = s.user.Launch(s.Target, s.Job("hang"), "--sudo")
		s.KillJob(t, job)
		s.on("wait", job).Want("FAILED lost")
	})
	t.Run("with a password", func(t *testing.T) {
		s := newAccount(t, host, lab.UserOptions{Sudo: "ALL=(ALL) ALL"})
		s.user.TryLaunch(s.Target, whoami, "--sudo").Refused("sudo wants a password", "^hint: .*JOBMON_SUDO_PASSWORD")
		s.user.With("JOBMON_SUDO_PASSWORD=not-this").TryLaunch(s.Target, whoami, "--sudo").Refused("sudo rejected").Omits("not-this")
		job := s.user.With("JOBMON_SUDO_PASSWORD="+lab.Password).Launch(s.Target, sh(`id -u; env; cat; exec "$1" hang`, s.Puppet), "--sudo")
		s.AwaitStart(t, job)
		s.on("logs", job, "--raw").OK().Says("^0$").Omits(lab.Password)
		if found := s.administer(`grep -rlF "$3" "$2" || true; journalctl -o cat | grep -F "$3" || true`, lab.Password); found != "" {
			t.Errorf("the password is in %s", found)
		}
		s.on("cancel", job).OK()
		if jobs := s.user.Jobs(s.Target); len(jobs) != 1 || !isVerdict(jobs[0], "FAILED canceled") {
			t.Errorf("the jobs are %+v", jobs)
		}
	})
	t.Run("with requiretty", func(t *testing.T) {
		s := newAccount(t, host, lab.UserOptions{Sudo: sudoFreely})
		s.administer(`echo "Defaults:$1 requiretty" >>"/etc/sudoers.d/$1"`)
		s.user.TryLaunch(s.Target, whoami, "--sudo").Refused("requiretty", "^hint: ")
		s.on("doctor", "--sudo").Exit(2).Says("requiretty")
	})
	t.Run("with no right to it", func(t *testing.T) {
		s := newAccount(t, host, lab.UserOptions{})
		s.user.With("JOBMON_SUDO_PASSWORD="+lab.Password).TryLaunch(s.Target, whoami, "--sudo").Refused("sudoers")
	})
}

// Stock SELinux policy lets a system unit start no program from a home directory.
func TestUnitStartsASystemProgramAndHoldsNoUserText(t *testing.T) {
	t.Parallel()
	s := newScene(t, asRoot(t, SharedSystemd(t)))
	secret := "hunter2-" + uniqueWord()
	job := s.user.With("TOKEN="+secret).Launch(s.Target, s.Job("print", "my-argument", "hang"), "--env", "MINE=my-value", "--secret-env", "TOKEN=env:TOKEN")
	s.AwaitStart(t, job)
	unit := s.administer(`systemctl show "*$3*"`, job)
	if !regexp.MustCompile(`ExecStart=\{ path=(/usr)?/bin/`).MatchString(unit) || strings.Contains(unit, "my-argument") || strings.Contains(unit, "my-value") {
		t.Errorf("the unit is:\n%s", unit)
	}
	if strings.Contains(unit+s.administer(`ps -eww -o args; journalctl -o cat`), secret) {
		t.Error("the secret is in the unit, the journal or a command line")
	}
	s.on("cancel", job).OK()
	lab.Eventually(t, "the unit to go", func() bool { return s.administer(`systemctl list-units --all --no-legend "*$3*"`, job) == "" })
}

func TestLoginShells(t *testing.T) {
	t.Parallel()
	for shell, startup := range map[string]struct{ file, content string }{
		"/bin/bash":     {".bashrc", `printf 'Welcome\033[0m\0 no newline'; echo oops >&2; PATH=$PATH:/opt/mine`},
		"/usr/bin/fish": {".config/fish/config.fish", `echo -n Welcome; echo oops >&2; set -x PATH $PATH /opt/mine`},
		"/usr/bin/tcsh": {".cshrc", "echo -n Welcome\nset noclobber\nsetenv PATH ${PATH}:/opt/mine\n"},
		"/usr/bin/zsh":  {".zshenv", `seq 20000; PATH=$PATH:/opt/mine`},
	} {
		t.Run(shell[strings.LastIndex(shell, "/")+1:], func(t *testing.T) {
			t.Parallel()
			s := newAccount(t, SharedSystemd(t), lab.UserOptions{Shell: shell})
			s.administer(`runuser -u "$1" -- mkdir -p "$2/.config/fish"`)
			s.Put(t, s.Join(s.Home, startup.file), startup.content)
			const odd = `it's "a" \\ $(b) !c {d,e} * ` + "\n"
			job := s.finish(s.Job("write", odd, "env", "PATH")).Want("DONE").Omits("Welcome", "oops").ID()
			_, path, _ := strings.Cut(output(t, s.Access.SSH("echo =; printenv PATH")), "=\n")
			if !strings.HasSuffix(path, ":/opt/mine\n") {
				t.Fatalf("the start-up file did not run: PATH is %q", path)
			}
			s.wantOutput(job, odd+path)
		})
	}
}
