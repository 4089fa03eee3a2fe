package e2e

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/internal/bundle"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/tasks"
)

const windowsRoot = windows.Home + `\AppData\Local\jobmon`

func overWinRM(t *testing.T, host *windows.Host) (*Target, *User) {
	t.Helper()
	target := WinRM(t, host)
	return target, NewUser(t, target)
}

func taskOf(host *windows.Host, job string) *tasks.Task {
	for _, task := range host.Tasks() {
		if strings.Contains(task.Name, job) {
			return &task
		}
	}
	return nil
}

// awaitNoTask asks no controller, so the host must have removed it unaided.
func awaitNoTask(t *testing.T, host *windows.Host, job string) {
	t.Helper()
	lab.Eventually(t, "the task of "+job+" to go", func() bool { return taskOf(host, job) == nil })
}

func wantPrinted(t *testing.T, user *User, target *Target, job, want string) {
	t.Helper()
	if got := user.Output(target, job); got != want {
		t.Errorf("the job printed %q, want %q", got, want)
	}
}

func TestWindowsTaskHasNoHarmfulDefault(t *testing.T) {
	t.Parallel()
	host := windows.New(t, func(s *windows.Settings) { s.Tasks.OnBattery = true })
	target, user := overWinRM(t, host)
	for _, c := range []struct{ runAs, user, logon, seen string }{
		{"", host.User, "S4U", host.User},
		{"password", host.User, "Password", host.User},
		{"system", tasks.System, "", "LAB-WIN$"},
	} {
		gate := target.NewPath()
		job := user.Launch(target, target.Job("env", "USERNAME", "await", gate), "--run-as="+c.runAs)
		task := taskOf(host, job)
		if task == nil || task.User != c.user || task.LogonType != c.logon || task.RunLevel != "HighestAvailable" || task.Priority != 4 ||
			task.ExecutionTimeLimit != 0 || task.Boot.ExecutionTimeLimit != 0 || task.StopIfGoingOnBatteries || task.StopOnIdleEnd {
			t.Fatalf("--run-as %q has the task %+v", c.runAs, task)
		}
		dir := host.Path(windowsRoot + `\jobs\` + job)
		stored, _ := filepath.Glob(filepath.Join(dir, "*"))
		if len(stored) == 0 || slices.ContainsFunc(stored, func(path string) bool {
			content, _ := os.ReadFile(path)
			return strings.Contains(string(content)+task.XML, host.Password)
		}) {
			t.Errorf("want files with no password, and a task with none: %q", stored)
		}
		target.Touch(t, gate)
		if status := user.Wait(target, job, "DONE"); status.Detach != "task" {
			t.Errorf("detach is %s", status.Detach)
		}
		wantPrinted(t, user, target, job, c.seen+"\n")
		awaitNoTask(t, host, job)
		user.Run("rm", target.Host, job).OK()
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("rm left the directory of a job with --run-as %q", c.runAs)
		}
	}
}

func TestWindowsBreaksAwayWithoutATask(t *testing.T) {
	t.Parallel()
	host := windows.New(t, func(s *windows.Settings) { s.Tasks.DenyTasks = true })
	for _, target := range []*Target{WinRM(t, host), WindowsSSH(t, host)} {
		user, gate := NewUser(t, target), target.NewPath()
		job := user.TryLaunch(target, target.Job("await", gate)).OK().Says("could not be registered.*access is denied").ID()
		user.Run("status", target.Host, job).Want("WORKING")
		target.Touch(t, gate)
		if status := user.Wait(target, job, "DONE"); status.Detach != "breakaway" {
			t.Errorf("detach is %s", status.Detach)
		}
		user.TryLaunch(target, target.Job(), "--on-reboot", "resume").Refused("needs a scheduled task")
		user.TryLaunch(target, target.Job(), "--run-as", "system").Refused("needs a scheduled task")
	}
}

func TestWindowsInstallersChildLivesOn(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	gate, lived := target.NewPath(), target.NewPath()
	job := user.Launch(target, target.Job("spawn", "[", "await", gate, "print", "to the job's pipe", "create", lived, "", "]"))
	user.Wait(target, job, "DONE")
	awaitNoTask(t, target.Wine, job)
	user.Run("rm", target.Host, job).OK()
	target.Touch(t, gate)
	target.AwaitFile(t, lived)
}

func TestWindowsCancelLetsAScriptTidyUp(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	script, began, tidied := target.Path("slow.ps1"), target.NewPath(), target.NewPath()
	target.Put(t, script, "try { [IO.File]::WriteAllText($args[0], ''); Start-Sleep 600 } finally { [IO.File]::WriteAllText($args[1], '') }")
	job := user.Launch(target, []string{script, began, tidied}, "--grace", "1m")
	target.AwaitFile(t, began)
	user.Run("cancel", target.Host, job).OK()
	user.Wait(target, job, "FAILED canceled")
	if _, found := target.Read(t, tidied); !found {
		t.Error("the script's finally block did not run")
	}
}

func TestWindowsCancelRunsNoFurtherLineOfABatchFile(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	held, next := target.NewPath(), target.NewPath()
	script := putScript(t, target, "steps.cmd", "@"+target.Puppet+" hold %1 hang\r\n@echo ran>%2\r\n")
	job := user.Launch(target, []string{script, held, next}, "--grace", "1m")
	target.AwaitFile(t, held)
	user.Run("cancel", target.Host, job).OK()
	user.Wait(target, job, "FAILED canceled")
	if _, found := target.Read(t, next); found || target.Held(t, held) {
		t.Errorf("the job went on after its cancel; it ran the next line: %v", found)
	}
}

func TestWindowsResumesAfterARestartThatIsSlowToBegin(t *testing.T) {
	t.Parallel()
	host := windows.New(t)
	target, user := overWinRM(t, host)
	// The second attempt's request is called off, so its exit code stands.
	script := putScript(t, target, "provision.cmd", "@echo %JOBMON_ATTEMPT%\r\n@shutdown /r /t 600\r\n"+
		"@if %JOBMON_ATTEMPT%==1 shutdown /a & shutdown /r /t 8\r\n@exit /b 0\r\n")
	job := user.Launch(target, []string{script}, "--on-reboot", "resume")
	lab.Eventually(t, "the second boot", func() bool { return host.BootID() == 2 && host.Up() })
	lab.Eventually(t, "a request to call off", func() bool {
		result, err := host.Run(t.Context(), "shutdown.exe /a")
		return err == nil && result.ExitCode == 0
	})
	user.Wait(target, job, "DONE")
	wantPrinted(t, user, target, job, "1\r\n2\r\n")
}

func TestWindowsJobAndTaskGoWithAKilledSupervisor(t *testing.T) {
	t.Parallel()
	target, user := overWinRM(t, SharedWindows(t))
	held := target.NewPath()
	job := user.Launch(target, target.Job("daemon", "[", "hold", held, "hang", "]", "hang"), "--on-reboot", "resume")
	target.AwaitFile(t, held)
	target.Do(t, "kill", fmt.Sprint(target.AwaitStart(t, job).Supervisor))
	awaitNoTask(t, target.Wine, job)
	if target.Held(t, held) {
		t.Error("the job's daemon outlived the supervisor")
	}
	user.Wait(target, job, "FAILED lost")
}

func TestWindowsTasksAcrossBoots(t *testing.T) {
	t.Parallel()
	host := windows.New(t, func(s *windows.Settings) { s.ShutdownLag = 500 * time.Millisecond })
	target, user := overWinRM(t, host)
	job := user.Launch(target, target.Job("env", "JOBMON_ATTEMPT", "attempt", "1", "[", "exit", "3010", "]", "attempt", "2", "[", "exit", "1641", "]",
		"attempt", "3", "[", "run", "[", "shutdown.exe", "/r", "/t", "0", "]", "]"), "--on-reboot", "resume", "--run-as", "password")
	awaitNoTask(t, host, job)
	user.Wait(target, job, "DONE")
	wantPrinted(t, user, target, job, "1\n2\n3\n4\n")

	gate := target.NewPath()
	verdicts := map[string]string{
		user.Launch(target, target.Job("await", gate)):                                                    "FAILED rebooted",
		user.Launch(target, target.Job("await", gate), "--on-reboot", "resume"):                           "DONE",
		user.Launch(target, target.Job("await", gate), "--on-reboot", "verify", "--verify", "file:"+gate): "DONE",
	}
	target.PowerCut(t)
	target.Touch(t, gate)
	target.Boot(t)
	awaitNoTask(t, host, "jobmon")
	for job, verdict := range verdicts {
		user.Wait(target, job, verdict)
	}

	target.Do(t, "run", "[", "shutdown.exe", "/s", "/t", "3600", "]")
	if user.Run("reboot", target.Host).OK(); host.BootID() != 6 {
		t.Errorf("after four reboots and a power cut, the host is in boot %d", host.BootID())
	}
}

// Wine keeps an ACL as a file mode, and an owner as a uid.
func TestWindowsDirectoriesArePrivate(t *testing.T) {
	t.Parallel()
	host := windows.New(t)
	target, user := overWinRM(t, host)
	job := user.Launch(target, target.Job(), "--wait")
	jobs := host.Path(windowsRoot + `\jobs`)
	info, err := os.Stat(filepath.Join(jobs, job))
	if check(t, err); info.Mode()&0o007 != 0 {
		t.Errorf("the job's directory has the mode %v", info.Mode())
	}
	user.TryLaunch(target, target.Job(), "--id", "nul").Refused("for a device")
	check(t, os.Chmod(jobs, 0o777))
	user.TryLaunch(target, target.Job()).Refused("can be written by other users")
	check(t, os.Chmod(jobs, 0o700))
	check(t, os.Chown(jobs, 4321, 4321))
	user.TryLaunch(target, target.Job()).Refused("belongs to another user")
}

func TestWindowsOverSSHWithEitherShell(t *testing.T) {
	t.Parallel()
	host := windows.New(t)
	target := WindowsSSH(t, host)
	user, every := NewUser(t, target), make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for _, powerShell := range []bool{false, true} {
		host.Configure(func(s *windows.Settings) { s.SSH.PowerShellLogin = powerShell })
		// The first round finds no agent, and the second a damaged one.
		agents, _ := filepath.Glob(filepath.Join(host.Path(windowsRoot), "bin", "*.exe"))
		for _, agent := range agents {
			target.Put(t, windowsRoot+`\bin\`+filepath.Base(agent), "MZ")
		}
		// Only the login has HOME; a task does not.
		job := user.Launch(target, target.Job("env", "HOME", "cat", "every.bin", "hex", hex.EncodeToString(every)),
			"--wait", "--upload", user.WriteFile("every.bin", string(every)))
		wantPrinted(t, user, target, job, windows.Home+"\n"+string(every)+string(every))
	}
	if env := user.Output(target, user.Launch(target, []string{"cmd", "/c", "set"}, "--wait")); strings.Contains(env, "POSIX_FD_STATE") {
		t.Errorf("the job has sshd's own variable:\n%s", env)
	}
}

func TestWindowsControllerOnHostLocal(t *testing.T) {
	t.Parallel()
	host := windows.New(t, func(s *windows.Settings) { s.Unelevated = true })
	disk := files{host.Path}
	const profile = `C:\users\Zoë 日本 & (co)`
	disk.put(t, profile+`\my job.cmd`, []byte("@echo %GREETING% %~1\r\n@exit /b 3010\r\n"))
	check(t, host.Build("./cmd/jobmon", `C:\jobmon.exe`))
	// This jobmon has no go command, and finds the agent in its cache.
	platform := bundle.Platform{OS: "windows", Arch: "amd64"}
	agent, err := bundle.Load(t.Context(), platform, func() {})
	check(t, err)
	disk.put(t, profile+`\AppData\Local\jobmon\agents\`+platform.FileName(), agent.Gzipped)

	jobmon := func(args string) *Result {
		t.Helper()
		var stdout, stderr strings.Builder
		code, err := host.Exec(t.Context(), windows.Cmd{Line: `C:\jobmon.exe ` + args, Dir: profile, Stdout: &stdout, Stderr: &stderr, Env: []string{
			"USERPROFILE=" + profile, "LOCALAPPDATA=" + profile + `\AppData\Local`, "APPDATA=" + profile + `\AppData\Roaming`, "GREETING=hello",
		}})
		check(t, err)
		return &Result{Code: int(code), Stdout: stdout.String(), Stderr: stderr.String(), t: t, args: []string{args}}
	}
	jobmon(`launch local --name here --wait -- ".\my job.cmd" there`).Want("DONE").Says("not elevated", "next=reboot is due")
	jobmon("logs local here").OK().Says("detach=breakaway", "hello there")
	jobmon("launch local --sudo -- cmd /c exit").Refused("not elevated")
	jobmon("launch local --on-reboot resume -- cmd /c exit").Refused("elevated login")
	jobmon("rm local here").OK()
}
