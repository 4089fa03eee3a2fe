//go:build linux

package chaos

import (
	"slices"
	"strings"
	"testing"

	"jobmon/internal/e2e"
)

func TestWhatAJobHoldsCountsAsALeak(t *testing.T) {
	for kind, held := range map[hostKind][]string{
		bareHost:    {"puppet hang", " supervise "},
		systemdHost: {"puppet hang", " supervise ", "jobmon-job-root-", "jobmon-job-lingering-", "jobmon-resume-root", "jobmon-resume-lingering"},
		windowsHost: {"puppet.exe hang", "jobmon-agent-", `task \jobmon-root`},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			h := newHost(t, kind, nil)
			policy := "resume"
			if kind == bareHost {
				policy = "fail"
			}
			for name, target := range h.accounts {
				target.AwaitStart(t, e2e.NewUser(t, target).Launch(target, target.Job("hang"), "--id", string(name), "--on-reboot", policy))
			}
			leaks := h.leaks()
			for _, want := range held {
				if !slices.ContainsFunc(leaks, func(leak string) bool { return strings.Contains(leak, want) }) {
					t.Errorf("want %q among %q", want, leaks)
				}
			}
		})
	}
}
