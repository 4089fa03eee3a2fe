package detach

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

const (
	// Task is a scheduled task. It also starts at each boot until it is deleted:
	// to continue its job, or else to delete itself.
	Task Method = "task"
	// Breakaway is a child of the login that has left the login's job object.
	Breakaway Method = "breakaway"
)

const elevateHint = "log in as an administrator; on host local, use an elevated terminal"

// Choose returns a plan by which the job would outlive this login, or a
// refusal that names the fix.
func Choose(spec *marker.Spec, intent Intent, credentials marker.Credentials) (Plan, error) {
	plan := Plan{Method: Task, RunAs: spec.RunAs, Strict: spec.RunAs != "" || spec.OnReboot == marker.RebootResumes}
	switch {
	case intent == Tending:
		return Plan{Method: Breakaway}, nil
	case spec.Sudo && !host.Privileged():
		return plan, marker.Refusef("--sudo on Windows means an elevated job, and this login of %s is not elevated", host.User()).WithHint(elevateHint)
	case spec.RunAs == marker.RunAsSystem && !host.Privileged():
		return plan, marker.Refusef("--run-as system needs an elevated login").WithHint(elevateHint)
	case spec.RunAs == marker.RunAsSystem:
		plan.Why = "a scheduled task runs the job as SYSTEM"
	case spec.RunAs == marker.RunAsPassword:
		plan.Why = "a scheduled task logs " + host.User() + " on by password"
		if intent == Launching {
			return plan, checkPassword(string(credentials.LogonPassword))
		}
	case host.Privileged() || plan.Strict || trapped():
		plan.Why = "a scheduled task logs " + host.User() + " on with no password, so the job reaches no network shares"
	default:
		plan = Plan{Method: Breakaway, Why: "the login is not elevated, so it cannot register a task that runs with nobody logged on"}
		plan.Notes = []string{breakawayNote(plan.Why)}
	}
	return plan, nil
}

// checkPassword refuses what schtasks might misread from its input: a wrong
// password counts towards a lockout.
func checkPassword(password string) error {
	switch {
	case password == "":
		return marker.Refusef("--run-as password needs the password of %s", host.User()).WithHint("set JOBMON_PASSWORD, or the host's password_ref")
	case strings.ContainsFunc(password, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }):
		return marker.Refusef("--run-as password takes only a password of printable ASCII characters")
	}
	return nil
}

func breakawayNote(why string) string {
	note := "the job runs outside Task Scheduler, since " + why
	var session uint32
	if windows.ProcessIdToSessionId(windows.GetCurrentProcessId(), &session) == nil && session != 0 {
		note += "; signing out of the desktop ends it"
	}
	return note
}

// trapped reports whether this process is in a job object that will kill it,
// and that its children cannot leave.
func trapped() bool {
	const exits = windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK | windows.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK
	return proc.OwnJobLimits()&(exits|windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE) == windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
}

// Start starts the target by the plan, and returns the method that it used.
// Success does not prove that the target runs.
func Start(plan Plan, target Target, credentials marker.Credentials) (Method, error) {
	if plan.Method == Task {
		err := startTask(plan.RunAs, target, credentials)
		switch {
		case err == nil:
			return Task, nil
		case plan.Strict:
			return Task, marker.Refusef("the job needs a scheduled task, and %v", err)
		case trapped():
			return Task, marker.Refusef("a job would not survive logout: %v, and the login's job object lets no process leave", err).WithHint(elevateHint)
		case plan.Notify != nil:
			plan.Notify(breakawayNote(err.Error()))
		}
	}
	err := startChild(target, windows.CREATE_BREAKAWAY_FROM_JOB)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		err = startChild(target, 0) // Confirm judges the job object that it stays in
	}
	return Breakaway, err
}

// startChild gives the target no console, and next to no environment: it gets
// the job's by handoff.
func startChild(target Target, flags uint32) error {
	cmd := exec.Command(target.Args[0], target.Args[1:]...)
	cmd.Dir, cmd.Env = host.SystemProgram(""), []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags | windows.DETACHED_PROCESS}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the supervisor: %w", err)
	}
	return cmd.Process.Release()
}

// Confirm returns nil in a supervisor that will outlive the login. Job objects
// nest, and a process learns of an outer one only when it has left the inner.
func Confirm(method Method) error {
	if method == Breakaway && proc.OwnJobLimits()&windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE != 0 {
		return marker.Refusef("a job would not survive logout: it has no scheduled task, and cannot leave the login's job object").WithHint(elevateHint)
	}
	return nil
}

// CanHook returns nil if a job detached by the method can go on after a boot.
func CanHook(method Method) error {
	if method != Task || !host.Privileged() {
		return marker.Refusef("nothing could start the job again after a boot: only an elevated login may register a task for that").WithHint(elevateHint)
	}
	return nil
}

// InstallHook has nothing to add: the job's own task is its boot hook.
func InstallHook(method Method, _ Target) error { return CanHook(method) }

// RemoveHook removes a job's boot hook, if it has one.
func RemoveHook(method Method, id string) error { return Retire(method, id) }

// Retire removes what detached a job that has ended.
func Retire(method Method, id string) error {
	if method != Task {
		return nil
	}
	return deleteTask(id)
}
