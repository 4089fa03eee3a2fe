//go:build linux

package chaos

import (
	"math/rand/v2"
	"slices"
	"time"

	"jobmon/marker"
)

const (
	trialsPerRound = 20
	// anchorTrials is how many of the first trials time the host's faults, and so the fewest that a round can be cut to.
	anchorTrials = 5
)

type hostKind string

const (
	bareHost    hostKind = "sshd"
	systemdHost hostKind = "systemd"
	strictHost  hostKind = "systemd with KillUserProcesses"
	windowsHost hostKind = "WinRM"
)

// hostKinds is indexed by a seed's last digit.
var hostKinds = [10]hostKind{
	windowsHost, systemdHost, bareHost, strictHost, systemdHost, windowsHost, systemdHost, bareHost, strictHost, systemdHost,
}

type account string

const (
	rootAccount      account = "root"
	plainAccount     account = "plain"
	lingeringAccount account = "lingering"
)

type outcome string

const (
	succeeds  outcome = "exit 0"
	exits     outcome = "exit code"
	signalled outcome = "signal"
	errs      outcome = "error line"
)

type faultKind string

const (
	cut            faultKind = "cut"
	cutInStream    faultKind = "cut at a byte"
	refusal        faultKind = "closed port"
	silence        faultKind = "silence"
	silenceThenCut faultKind = "silence, then a cut"
	killController faultKind = "killed controller"

	restartService faultKind = "sshd or WinRM restart"
	logout         faultKind = "logout"
	reboot         faultKind = "reboot"
	powerCut       faultKind = "power cut"
	fullDisk       faultKind = "full disk"
	killDaemon     faultKind = "killed daemon"

	// These two are not scheduled: the job kills its own supervisor, and a round's clocks jump throughout.
	killSupervisor faultKind = "killed supervisor"
	clockJumps     faultKind = "clock jumps"
)

// A phase is the moment of a trial from which a fault is timed, so that load cannot make the fault miss.
type phase string

const (
	launching phase = "launching"
	running   phase = "running"
	following phase = "following"
	exiting   phase = "exiting"
)

type fault struct {
	Kind          faultKind
	Trial         int
	Phase         phase
	Delay, Length time.Duration
	// Bytes is how far a launch's traffic gets before the delay begins, and a stream before it is cut.
	Bytes int64
}

// A watcher is what waits for the verdict, beside "logs -f".
type watcher string

const (
	noWatcher  watcher = "none"
	cliWatcher watcher = "wait"
	apiWatcher watcher = "Go API"
)

// A piece is some output on each stream, and a pause.
type piece struct {
	Sizes [2]int
	Pause time.Duration
}

type trialPlan struct {
	Account  account
	Begin    time.Duration
	Latency  time.Duration
	Policy   marker.RebootPolicy
	Outcome  outcome
	ExitCode uint32
	// Offsets are where in the corpus each stream begins.
	Offsets [2]int
	Pieces  []piece
	// ErrorAt and KillAt are the pieces before which the job prints its error, and has its supervisor
	// killed. A KillAt of len(Pieces) is the job's last act, and -1 is never.
	ErrorAt, KillAt int
	KillDelay       time.Duration
	Watcher         watcher
	// Looks are the pauses between the statuses that are asked for at no particular moment.
	Looks  []time.Duration
	Faults []fault
}

// A roundPlan is all that a seed decides: trials that share one new host, and that host's faults.
type roundPlan struct {
	Seed int
	Host hostKind
	// Cold leaves the agent's upload to the trials.
	Cold, Daemon, Clock bool
	Faults              []fault
	Trials              []trialPlan
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) upTo(milliseconds int) time.Duration {
	return time.Duration(d.IntN(milliseconds+1)) * time.Millisecond
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func planRound(seed int) roundPlan {
	d := dice{rand.New(rand.NewPCG(uint64(seed), 0))}
	p := roundPlan{Seed: seed, Host: hostKinds[seed%len(hostKinds)], Cold: d.oneIn(3), Daemon: d.oneIn(3), Clock: d.oneIn(4)}
	kinds := []faultKind{restartService}
	switch p.Host {
	case systemdHost, strictHost:
		kinds = append(kinds, logout, reboot, reboot, powerCut, powerCut, fullDisk, fullDisk)
	case windowsHost:
		kinds = append(kinds, reboot, powerCut)
	}
	for range 2 + d.IntN(3) {
		p.Faults = append(p.Faults, d.fault(pick(d, kinds...), d.IntN(anchorTrials)))
	}
	for _, also := range []struct {
		kind    faultKind
		applies bool
	}{{logout, p.Host == strictHost}, {killDaemon, p.Daemon}, {killDaemon, p.Daemon}} {
		if also.applies {
			p.Faults = append(p.Faults, d.fault(also.kind, d.IntN(anchorTrials)))
		}
	}
	// A job that verifies may need a closing reboot, which would sweep leaks away, so most rounds have none.
	verifies := d.oneIn(3)
	for index := range trialsPerRound {
		p.Trials = append(p.Trials, d.trial(p.Host, index, verifies))
	}
	return p
}

func (d dice) trial(host hostKind, index int, verifies bool) trialPlan {
	p := trialPlan{
		Account: rootAccount, Begin: d.upTo(10_000), Latency: pick(d, 0, 0, 2*time.Millisecond, 10*time.Millisecond),
		Outcome: pick(d, succeeds, succeeds, succeeds, exits, signalled, errs), ExitCode: uint32(1 + d.IntN(90)),
		Offsets: [2]int{d.IntN(corpusSize / 2), d.IntN(corpusSize / 2)},
		KillAt:  -1, KillDelay: pick(d, 0, d.upTo(3), d.upTo(15)),
		Watcher: pick(d, noWatcher, cliWatcher, cliWatcher, apiWatcher),
		Looks:   []time.Duration{d.upTo(2500)},
	}
	if host == systemdHost || host == strictHost {
		p.Account = pick(d, rootAccount, plainAccount, lingeringAccount)
	}
	if host == windowsHost && p.Outcome == signalled {
		p.Outcome = exits
	}
	policies := []marker.RebootPolicy{marker.RebootFails}
	// To resume, the plain account would get linger, and none of its jobs would use setsid.
	if host != bareHost && p.Account != plainAccount {
		policies = append(policies, marker.RebootResumes)
	}
	if host != bareHost && verifies {
		policies = append(policies, marker.RebootVerifies)
	}
	p.Policy = pick(d, policies...)

	const mostPieces = 6
	largest := pick(d, 200, 200, 5000, 5000, 40_000, corpusSize/2/mostPieces)
	for range 1 + d.IntN(mostPieces) {
		p.Pieces = append(p.Pieces, piece{[2]int{d.IntN(largest), d.IntN(largest)}, pick(d, 0, d.upTo(500), d.upTo(1500))})
	}
	if p.ErrorAt = d.IntN(len(p.Pieces)); d.oneIn(7) {
		p.KillAt = pick(d, 0, d.IntN(len(p.Pieces)), len(p.Pieces), len(p.Pieces))
	}
	for range 1 + d.IntN(3) {
		p.Faults = append(p.Faults, d.fault(pick(d, cut, cutInStream, refusal, silence, silenceThenCut, killController), index))
	}
	return p
}

func (d dice) fault(kind faultKind, trial int) fault {
	f := fault{Kind: kind, Trial: trial, Phase: pick(d, launching, running, following, exiting), Length: d.upTo(2500), Bytes: d.Int64N(8000)}
	if f.Delay = d.upTo(60); f.Phase == running || f.Phase == following {
		f.Delay = d.upTo(1200)
	}
	switch {
	case kind == cutInStream:
		f.Bytes *= pick(d, int64(1), 4, 40)
	case (kind == silence || kind == silenceThenCut) && d.oneIn(15):
		f.Length += 21 * time.Second // past each of jobmon's time limits
	}
	return f
}

// first cuts the round to that many trials.
func (p roundPlan) first(trials int) roundPlan {
	p.Trials = slices.Clone(p.Trials[:trials])
	return p
}

// forPeers takes out what only jobmon has: a daemon, an error line, reboot policies and programs whose clock can be set.
func (p roundPlan) forPeers() roundPlan {
	p.Daemon, p.Clock = false, false
	p.Faults = slices.DeleteFunc(slices.Clone(p.Faults), func(f fault) bool { return f.Kind == killDaemon })
	p.Trials = slices.Clone(p.Trials)
	for i := range p.Trials {
		trial := &p.Trials[i]
		if trial.Policy = marker.RebootFails; trial.Outcome == errs {
			trial.Outcome = exits
		}
	}
	return p
}
