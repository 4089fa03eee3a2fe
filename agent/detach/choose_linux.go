package detach

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// userManagerPatience is how long a user's systemd may take to start once
// linger is on.
const userManagerPatience = 10 * time.Second

func choose(privileged, resumes bool, intent Intent) (Plan, error) {
	switch {
	case !host.HasSystemd():
		return withoutSystemd()
	case privileged:
		return Plan{Method: SystemUnit, Why: "the job runs as root under systemd"}, nil
	case host.Exists("/var/lib/systemd/linger/"+host.User()) && userManagerIsUp():
		return Plan{Method: UserUnit, Why: "linger is on for user " + host.User()}, nil
	case resumes:
		return byLinger("nothing could start the job again after a boot", intent)
	}
	danger := dangerAtLogout()
	if danger == "" {
		return Plan{Method: Setsid, Why: "systemd leaves this login's processes alone"}, nil
	}
	return byLinger("a job would not survive logout: "+danger, intent)
}

// withoutSystemd minds elogind, which is logind without the rest.
func withoutSystemd() (Plan, error) {
	if host.Exists("/run/systemd/sessions/"+os.Getenv("XDG_SESSION_ID")) && os.Getenv("XDG_SESSION_ID") != "" {
		if danger := logindDanger(); danger != "" {
			return Plan{}, marker.Refusef("a job would not survive logout: %s", danger).
				WithHint("add %s to KillExcludeUsers in logind.conf", host.User())
		}
	}
	return Plan{Method: Setsid, Why: "the host has no systemd"}, nil
}

// byLinger plans a user unit, turning linger on if that is allowed. Need says
// why nothing less will do.
func byLinger(need string, intent Intent) (Plan, error) {
	user := host.User()
	plan := Plan{Method: UserUnit, Why: need + "; launch turns on linger for user " + user}
	var err error
	if intent == Launching {
		_, err = host.Run("loginctl", "--no-ask-password", "enable-linger", user)
	} else {
		_, err = host.Run("pkcheck", "--action-id", "org.freedesktop.login1.set-self-linger", "--process", strconv.Itoa(os.Getpid()))
	}
	if err != nil || intent == Tending {
		return Plan{}, marker.Refusef("%s, and user %s may not turn on linger", need, user).
			WithHint(`run "sudo loginctl enable-linger %s" on the host, or launch with --sudo`, user)
	}
	if intent == Asking {
		return plan, nil
	}
	for deadline := time.Now().Add(userManagerPatience); !userManagerIsUp(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return Plan{}, marker.Refusef("%s; linger is now on, but user %s's systemd did not start", need, user).
				WithHint(`see "systemctl status user@%d" on the host, or launch with --sudo`, os.Geteuid())
		}
	}
	plan.Notes = []string{fmt.Sprintf(`turned on linger for user %s, since otherwise %s (undo: "loginctl disable-linger")`, user, need)}
	return plan, nil
}

func userManagerIsUp() bool {
	direct, _ := managerSockets(UserUnit)
	return host.Exists(direct)
}

// dangerAtLogout says what would kill a process that stays in this control
// group, or "" if nothing would.
func dangerAtLogout() string {
	groups := strings.Split(proc.ControlGroup(os.Getpid()), "/")
	if slices.ContainsFunc(groups, func(g string) bool { return strings.HasPrefix(g, "user@") }) {
		return "it would belong to the user's systemd, which stops at logout"
	}
	for _, unit := range groups {
		switch {
		case strings.HasPrefix(unit, "session-") && strings.HasSuffix(unit, ".scope"):
			return logindDanger()
		case strings.HasSuffix(unit, ".service"):
			// A login without logind stays in its server's unit.
			mode, _ := host.Run("systemctl", "show", "--property=KillMode", "--", unit)
			if mode != "KillMode=process" && mode != "KillMode=none" {
				return "it would be killed when " + unit + " stops"
			}
			return ""
		}
	}
	return ""
}
