//go:build unix

package host

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Limits returns the resource limits that this process's children get.
func Limits() (limits []Limit) {
	for _, resource := range []int{unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC, unix.RLIMIT_MEMLOCK, unix.RLIMIT_STACK, unix.RLIMIT_CORE} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) != nil {
			continue
		}
		if resource == unix.RLIMIT_NOFILE {
			// Go raises this one for itself, and only a child sees the login's.
			shown, _ := Run("/bin/sh", "-c", "ulimit -n")
			var err error
			if limit.Cur, err = strconv.ParseUint(shown, 10, 64); err != nil {
				continue
			}
		}
		limits = append(limits, Limit{Resource: resource, Soft: limit.Cur, Hard: limit.Max})
	}
	return limits
}

// SetLimits takes the limits on, as far as this process may.
func SetLimits(limits []Limit) {
	for _, limit := range limits {
		var own unix.Rlimit
		if unix.Setrlimit(limit.Resource, &unix.Rlimit{Cur: limit.Soft, Max: limit.Hard}) != nil && unix.Getrlimit(limit.Resource, &own) == nil {
			own.Cur = min(limit.Soft, own.Max)
			_ = unix.Setrlimit(limit.Resource, &own)
		}
	}
}
