package readiness

import (
	"strings"
	"time"

	"jobmon/transport"
)

const pollInterval = 250 * time.Millisecond

// OpenSSH's default PerSourcePenalties add time to a source's account, which
// runs down with the clock. Past 15 s the source is refused.
const (
	noAuthPenalty   = time.Second
	authFailPenalty = 5 * time.Second
	// penaltyAllowance leaves room for a scout and for the user's own ssh.
	penaltyAllowance = 13 * time.Second
)

// By default fail2ban bans at the fifth failure in ten minutes.
const (
	banFailures = 5
	banWindow   = 10 * time.Minute
)

// A pacer spaces logins as closely as the host's defences allow.
type pacer struct {
	penaltyEnds time.Time
	failures    []time.Time
	// booting is true once the host was seen to be down or starting.
	booting bool
}

// after returns how long to wait after a climb that ended now.
func (p *pacer) after(ladder Ladder, now time.Time) time.Duration {
	if ladder.Err == nil {
		return 2 * pollInterval
	}
	failure := asFailure(ladder.Err)
	p.booting = p.booting || failure.Kind != transport.Auth || justStarted(ladder.Machine)
	var wait time.Duration
	switch {
	case failure.Kind == transport.Auth || hungUpInAuth(failure):
		wait = max(3*pollInterval, p.charge(authFailPenalty, now))
	case failure.PortOpen:
		wait = max(2*pollInterval, p.charge(noAuthPenalty, now))
	default:
		wait = pollInterval
	}
	if p.booting {
		return wait
	}
	return max(wait, p.avoidBan(now))
}

// hungUpInAuth recognises how sshd turns users away while the system boots. It
// penalises that as a failed authentication.
func hungUpInAuth(failure *transport.Error) bool {
	return failure.PortOpen && strings.Contains(failure.Error(), "log in as ")
}

func justStarted(vm *MachineState) bool {
	return vm != nil && (vm.Restarting || vm.Uptime > 0 && vm.Uptime < banWindow)
}

// charge adds a penalty, and returns the time until another could be afforded.
func (p *pacer) charge(penalty time.Duration, now time.Time) time.Duration {
	owed := max(0, p.penaltyEnds.Sub(now)) + penalty
	p.penaltyEnds = now.Add(owed)
	return owed + penalty - penaltyAllowance
}

// avoidBan paces a host that was up all along. There a refusal more likely
// means a wrong user than a boot, and that is what fail2ban counts.
func (p *pacer) avoidBan(now time.Time) time.Duration {
	p.failures = append(p.failures, now)
	for now.Sub(p.failures[0]) > banWindow {
		p.failures = p.failures[1:]
	}
	pauses := [banFailures - 2]time.Duration{time.Second, 5 * time.Second, 20 * time.Second}
	if len(p.failures) <= len(pauses) {
		return pauses[len(p.failures)-1]
	}
	return p.failures[0].Add(banWindow + time.Second).Sub(now)
}
