//go:build linux

package chaos

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jobmon/internal/e2e"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// A host is a round's own machine.
type host struct {
	accounts map[account]*e2e.Target
	// stopService and startService act on sshd or WinRM.
	stopService, startService func()
	// leftovers lists the processes, units and tasks that are there.
	leftovers func() []string
}

// Many trials log in at once, which the default limit would take for an attack.
var sshdConfig = []string{"MaxStartups 200"}

// newHost shows each of shares' directories of this machine on a host that has files of its own.
func newHost(t testing.TB, kind hostKind, shares map[string]string) (h host) {
	switch kind {
	case bareHost:
		h = newBareHost(t)
	case windowsHost:
		h = newWindowsHost(t)
	default:
		h = newSystemdHost(t, lab.SystemdOptions{
			KillUserProcesses: kind == strictHost, SSHD: sshdConfig, Disks: []string{"/root", "/home"}, Shares: shares,
		})
	}
	for _, target := range h.accounts {
		target.Put(t, target.Path(corpusFile), corpus())
	}
	return h
}

func newBareHost(t testing.TB) host {
	target := e2e.OpenSSH(t, lab.SSHOptions{Config: sshdConfig})
	return host{map[account]*e2e.Target{rootAccount: target}, target.Server.Stop, target.Server.Start, target.Server.Processes}
}

const listLeftovers = `ps -e -o args=
systemctl list-units --all --plain --no-legend 'jobmon*'
for bus in /run/user/*/bus; do
	[ -e "$bus" ] || continue
	dir=${bus%/bus}
	XDG_RUNTIME_DIR=$dir setpriv --reuid "${dir##*/}" systemctl --user list-units --all --plain --no-legend 'jobmon*' || true
done
find /etc/systemd/system /home/*/.config/systemd -name 'jobmon*' || true`

func newSystemdHost(t testing.TB, options lab.SystemdOptions) host {
	machine := lab.Systemd(t, options)
	return host{
		accounts: map[account]*e2e.Target{
			rootAccount:      e2e.Systemd(t, machine, machine.Access),
			plainAccount:     e2e.SystemdUser(t, machine, lab.UserOptions{}),
			lingeringAccount: e2e.LingeringUser(t, machine),
		},
		stopService:  func() { machine.StopSSHD(t) },
		startService: func() { machine.StartSSHD(t) },
		leftovers: func() []string {
			list := machine.Command("sh")
			list.Stdin = strings.NewReader(listLeftovers) // as an argument it would list itself
			out, err := list.Output()
			check(t, err)
			return strings.Split(string(out), "\n")
		},
	}
}

func newWindowsHost(t testing.TB) host {
	// Each trial stands for a user, and here they share one account's quota.
	machine := windows.New(t, func(s *windows.Settings) { s.WinRM.MaxShellsPerUser *= trialsPerRound })
	return host{
		accounts:     map[account]*e2e.Target{rootAccount: e2e.WinRM(t, machine)},
		stopService:  machine.StopWinRM,
		startService: func() { check(t, machine.RestartWinRM()) },
		leftovers: func() []string {
			machine.SkipIdleTime(e2e.AbandonedShellLife)
			found := machine.Processes()
			for _, task := range machine.Tasks() {
				found = append(found, "task "+task.Name)
			}
			if open := machine.Stats().OpenShells; open > 0 {
				found = append(found, fmt.Sprint(open, " shells of jobmon's"))
			}
			return found
		},
	}
}

// root is the account through which the whole host is acted on.
func (h host) root() *e2e.Target { return h.accounts[rootAccount] }

var ofAJob = regexp.MustCompile(`(?i)\.jobmon|jobmon[-\\']|puppet|ansible|powershell`)

func (h host) leaks() []string {
	return slices.DeleteFunc(h.leftovers(), func(line string) bool { return !ofAJob.MatchString(line) })
}

// logOut ends every login of an account, as closing its terminals does.
func logOut(t testing.TB, target *e2e.Target) {
	target.Systemd.Run(t, `ps -C sshd -o pid=,args= | while read -r pid _ login _; do
		if [ "${login%@*}" = "$1" ]; then kill -HUP "$pid" || true; fi
	done`, target.Access.User)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
