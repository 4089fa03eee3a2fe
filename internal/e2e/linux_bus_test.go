package e2e

import (
	"strings"
	"testing"

	"jobmon/internal/lab"
)

func TestTheAgentTalksToSystemd(t *testing.T) {
	t.Parallel()
	host := lab.Systemd(t, lab.SystemdOptions{})
	t.Run("logind's lists of users count", func(t *testing.T) {
		s := newAccount(t, host, lab.UserOptions{})
		for settings, want := range map[string]string{
			"KillOnlyUsers=a bb USER ccc":                         "systemd-user.*KillOnlyUsers",
			"KillUserProcesses=yes\nKillOnlyUsers=a bb":           "setsid",
			"KillUserProcesses=yes\nKillExcludeUsers=a USER root": "setsid",
			"KillUserProcesses=yes\nKillExcludeUsers=a":           "systemd-user.*KillUserProcesses=yes",
		} {
			s.administer(`printf '[Login]\n%s\n' "$3" >/etc/systemd/logind.conf; systemctl reset-failed systemd-logind; systemctl restart systemd-logind`,
				strings.ReplaceAll(settings, "USER", s.Access.User))
			s.on("doctor").OK().Says(`^detach: +` + want)
		}
	})
	t.Run("a unit has its settings, also by way of the bus", func(t *testing.T) {
		s := newScene(t, asRoot(t, host))
		for _, before := range []string{"true", "rm /run/systemd/private"} {
			s.administer(before)
			job := s.user.Launch(s.Target, s.Job("hang"))
			unit := "\n" + s.administer(`cat /run/systemd/transient/*"$3"*`, job) + "\n"
			for _, want := range []string{"KillMode=process", "RefuseManualStop=yes", "IgnoreOnIsolate=yes", "TasksMax=infinity", "OOMPolicy=continue", "CollectMode=inactive-or-failed"} {
				if !strings.Contains(unit, "\n"+want+"\n") {
					t.Errorf("after %q the unit lacks %s:%s", before, want, unit)
				}
			}
		}
	})
}
