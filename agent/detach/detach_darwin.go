package detach

import (
	"errors"

	"jobmon/marker"
)

func choose(_, _ bool, _ Intent) (Plan, error) {
	return Plan{Method: Setsid, Why: "macOS leaves a login's processes alone"}, nil
}

func startUnit(Method, Target) error { return errors.ErrUnsupported }

// CanHook returns nil if a job detached by the method can go on after a boot.
func CanHook(Method) error {
	return marker.Refusef("jobmon cannot continue a job after a boot on macOS")
}

// InstallHook makes each boot run the target, until RemoveHook.
func InstallHook(method Method, _ Target) error { return CanHook(method) }

// RemoveHook removes a job's boot hook, if it has one.
func RemoveHook(Method, string) error { return nil }
