//go:build unix

package proc

import "jobmon/marker"

// Identify returns the process that has a PID now, or nil if there is none.
func Identify(pid int) (*marker.Sighted, error) {
	found, ok := lookUp(pid)
	if !ok || found.zombie {
		return nil, nil
	}
	return &marker.Sighted{PID: pid, Start: found.start, Age: found.age()}, nil
}
