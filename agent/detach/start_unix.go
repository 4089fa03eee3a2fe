//go:build unix

package detach

import (
	"os"
	"os/exec"
	"syscall"

	"jobmon/agent/host"
	"jobmon/marker"
)

// Choose returns a plan by which the job would outlive this login, or a
// refusal that names the fix.
func Choose(spec *marker.Spec, intent Intent, credentials marker.Credentials) (Plan, error) {
	if spec.RunAs != "" {
		return Plan{}, marker.Refusef("--run-as is for Windows hosts").WithHint("use --sudo to run as root")
	}
	sudo := spec.Sudo && !host.Privileged() && intent != Tending
	plan, err := choose(sudo || host.Privileged(), spec.OnReboot == marker.RebootResumes, intent)
	if plan.Sudo = sudo; sudo && intent == Asking {
		err = host.Sudo(credentials, "true")
	}
	if err != nil && intent == Tending {
		return Plan{Method: Setsid}, nil
	}
	return plan, err
}

// Start starts the target by the plan, and returns the method that it used.
// Success does not prove that the target runs.
func Start(plan Plan, target Target, credentials marker.Credentials) (Method, error) {
	switch {
	case plan.Sudo:
		args := append([]string{target.Args[0], Verb, string(plan.Method), target.ID}, target.Args...)
		return plan.Method, host.Sudo(credentials, args...)
	case plan.Method == Setsid:
		return Setsid, startSession(target)
	}
	return plan.Method, startUnit(plan.Method, target)
}

// Confirm returns nil in a supervisor that will outlive the login, which Choose has seen to.
func Confirm(Method) error { return nil }

// Retire removes what detached a job that has ended. A transient unit goes by itself.
func Retire(Method, string) error { return nil }

// startSession gives the target next to no environment: it gets the job's by handoff.
func startSession(target Target) error {
	cmd := exec.Command(target.Args[0], target.Args[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}
