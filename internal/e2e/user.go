package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
)

// patience bounds every wait. It is long because only a failing test spends it.
const patience = 90 * time.Second

// A User runs jobmon with files and an environment of their own. Its methods fail the test that made it.
type User struct {
	Home      string   // HOME, unless a Local target has replaced it
	StateDir  string   // JOBMON_HOME
	SSHConfig string   // JOBMON_SSH_CONFIG
	Dir       string   // the working directory
	Env       []string // NAME=VALUE pairs, which win over all else
	Program   string   // the jobmon to run

	t       testing.TB
	baseEnv []string
}

// NewUser returns a user with no state, who can log in to the targets.
func NewUser(t testing.TB, targets ...*Target) *User {
	t.Helper()
	u := newUser(t, targets...)
	home := u.Home
	t.Cleanup(func() { endLocalJobs(t, home) })
	return u
}

func newUser(t testing.TB, targets ...*Target) *User {
	t.Helper()
	program, err := Binary()
	check(t, err)
	env, err := Environment()
	check(t, err)
	dir := tempDir(t)
	u := &User{
		Home: filepath.Join(dir, "home"), StateDir: filepath.Join(dir, "state"), Dir: filepath.Join(dir, "work"),
		SSHConfig: filepath.Join(dir, "ssh_config"), Program: program, t: t,
		baseEnv: append(slices.Clip(env), "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(dir, "race")),
	}
	for _, path := range []string{u.Home, u.StateDir, u.Dir} {
		check(t, os.Mkdir(path, 0o700))
	}
	u.AddSSHConfig("")
	u.Know(targets...)
	t.Cleanup(func() {
		reports, _ := filepath.Glob(filepath.Join(dir, "race.*"))
		for _, path := range reports {
			report, _ := os.ReadFile(path)
			t.Errorf("jobmon has a data race:\n%s", report)
		}
	})
	return u
}

// Controller is the Go API with the user's files. The caller closes it.
func (u *User) Controller() *controller.Controller {
	u.t.Helper()
	api, err := controller.New(controller.Options{ConfigDir: u.StateDir, StateDir: u.StateDir, SSHConfig: u.SSHConfig})
	check(u.t, err)
	return api
}

// Know lets the user log in to more targets.
func (u *User) Know(targets ...*Target) {
	u.t.Helper()
	for _, target := range targets {
		u.AddSSHConfig(target.Stanza)
		u.Env = append(u.Env, target.Env...)
	}
}

// AddSSHConfig appends to the user's SSH config.
func (u *User) AddSSHConfig(text string) {
	u.t.Helper()
	config, _ := os.ReadFile(u.SSHConfig)
	check(u.t, os.WriteFile(u.SSHConfig, append(config, text...), 0o600))
}

// Configure writes the user's config.yaml.
func (u *User) Configure(yaml string) {
	u.t.Helper()
	check(u.t, os.WriteFile(filepath.Join(u.StateDir, "config.yaml"), []byte(yaml), 0o600))
}

// WriteFile writes an executable file below the working directory, and returns its absolute path.
func (u *User) WriteFile(name, content string) string {
	u.t.Helper()
	path := filepath.Join(u.Dir, name)
	check(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(u.t, writeProgram(path, []byte(content)))
	return path
}

// With returns the same user with more NAME=VALUE pairs in the environment.
func (u *User) With(env ...string) *User {
	other := *u
	other.Env = slices.Concat(u.Env, env)
	return &other
}

// Environ is jobmon's whole environment.
func (u *User) Environ() []string {
	return slices.Concat(u.baseEnv, []string{"HOME=" + u.Home, "JOBMON_HOME=" + u.StateDir, "JOBMON_SSH_CONFIG=" + u.SSHConfig}, u.Env)
}

// Command prepares jobmon, for a test that gives it a terminal or input. StartCommand starts it.
func (u *User) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(u.Program, args...)
	cmd.Dir, cmd.Env = u.Dir, u.Environ()
	return cmd
}

// Start runs jobmon in the background, at most until the test ends.
func (u *User) Start(args ...string) *Process {
	u.t.Helper()
	return u.StartCommand(u.Command(args...))
}

// Run runs jobmon to its end.
func (u *User) Run(args ...string) *Result {
	u.t.Helper()
	return u.Start(args...).Wait()
}

// LaunchArgs returns the arguments that launch a command.
func LaunchArgs(target *Target, command []string, flags ...string) []string {
	return slices.Concat([]string{"launch", target.Host}, flags, []string{"--"}, command)
}

// TryLaunch runs "jobmon launch".
func (u *User) TryLaunch(target *Target, command []string, flags ...string) *Result {
	u.t.Helper()
	return u.Run(LaunchArgs(target, command, flags...)...)
}

// Launch is a launch that must exit 0. It returns the job's id.
func (u *User) Launch(target *Target, command []string, flags ...string) string {
	u.t.Helper()
	return u.TryLaunch(target, command, flags...).OK().ID()
}

// Status runs "jobmon status --json".
func (u *User) Status(target *Target, job string) controller.Status {
	u.t.Helper()
	return u.Run("status", target.Host, job, "--json").Status()
}

// Wait runs "jobmon wait --json", which must end with a verdict as Result.Want takes it.
func (u *User) Wait(target *Target, job, verdict string) controller.Status {
	u.t.Helper()
	return u.Run("wait", target.Host, job, "--json").Want(verdict).Status()
}

// Output returns what a job has written to its standard output.
func (u *User) Output(target *Target, job string) string {
	u.t.Helper()
	return u.Run("logs", target.Host, job, "--raw").OK().Stdout
}

// Await asks for a job's status until it meets a condition. It fails at once if a settled verdict does not.
func (u *User) Await(target *Target, job, what string, ok func(controller.Status) bool) controller.Status {
	u.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		result := u.Run("status", target.Host, job, "--json")
		status := result.Status()
		if ok(status) {
			return status
		}
		if status.Status.Settled() || time.Now().After(deadline) {
			result.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(pause)
	}
}

// AwaitVerdict is Await for a verdict as Result.Want takes it.
func (u *User) AwaitVerdict(target *Target, job, verdict string) controller.Status {
	u.t.Helper()
	return u.Await(target, job, verdict, func(status controller.Status) bool { return isVerdict(status, verdict) })
}

// Jobs runs "jobmon list --json".
func (u *User) Jobs(target *Target) (jobs []controller.Status) {
	u.t.Helper()
	u.Run("list", target.Host, "--json").OK().JSON(&jobs)
	return jobs
}

func isVerdict(status controller.Status, verdict string) bool {
	return verdict == strings.TrimSpace(fmt.Sprint(status.Status, " ", status.Reason))
}

// endJobs cancels the live jobs that ours picks. A host that a test has left unreadable is passed over.
func (u *User) endJobs(host string, ours func(job string) bool) {
	u.t.Helper()
	list := u.Run("list", host, "--json")
	if list.Code != 0 {
		return
	}
	var jobs []controller.Status
	list.JSON(&jobs)
	for _, job := range jobs {
		if id := string(job.Job); (job.Status == controller.Working || job.Status == controller.Stalled) && ours(id) {
			u.Run("cancel", host, id).OK()
		}
	}
}

// endLocalJobs cancels every job of the account on this machine whose home that is.
func endLocalJobs(t testing.TB, home string) {
	t.Helper()
	if jobs, _ := os.ReadDir(filepath.Join(home, ".jobmon", "jobs")); len(jobs) > 0 {
		newUser(t).With("HOME="+home).endJobs("local", everyJob)
	}
}

func everyJob(string) bool { return true }
