//go:build unix

package e2e

import (
	"syscall"
	"testing"
)

func init() { pageScenarios["hang"] = pageNoticesAHungServer }

func pageNoticesAHungServer(_ *testing.T, v visit) {
	// The page must notice by itself, long before a silent stream is cut.
	v.Eval(`{ const later = setTimeout; window.setTimeout = (call, delay) => (delay > 5000 ? 0 : later(call, delay)) }`, nil)
	v.user.Launch(v.target, v.target.Job("exit", "0"))
	v.See("[aria-label=Past] tr", "Done")
	v.process.Signal(syscall.SIGSTOP)
	defer v.process.Signal(syscall.SIGCONT)
	v.See("#connection", "Reconnecting")
	v.process.Signal(syscall.SIGCONT)
	v.See("#connection", "Live")
	v.user.Launch(v.target, v.target.Job("exit", "3"))
	v.See("[aria-label=Past] tr", "Failed")
}
