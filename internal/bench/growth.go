package main

import (
	"cmp"
	"fmt"
	"iter"
	"log"
	"slices"
	"time"

	"jobmon/internal/lab"
)

func init() { register(group{name: "growth", order: 110, slow: true, run: benchGrowth}) }

// An input is something of which there can be ten times as much, with the calls that it could slow.
type input struct {
	name  string
	unit  string // after the count, in a row
	usual int
	calls func(t *trial)
}

func benchGrowth(b *bench) {
	for _, in := range []input{
		{"log", "MB of log", 10, growLog},
		{"file", "MB to upload", 25, growFile},
		{"files", "files to upload", 1000, growFiles},
		{"processes", "processes in a job", 50, growProcesses},
		{"jobs", "jobs on a host", 1000, growJobs},
		{"hosts", "hosts", 4, growHosts},
		{"monitors", "stored monitors", 1000, growMonitors},
		{"lanes", "lanes in a step", 100, growLanes},
		{"runs", "stored runs", 100, growRuns},
	} {
		b.part(in.name, in.measure)
	}
	b.part("reboot", func(b *bench) {
		u := b.user()
		host := u.know(lab.Systemd(b, lab.SystemdOptions{}).Access)
		u.finish(host, "true")
		b.within("`reboot` of the systemd host, until it is ready", u.jobmon("reboot", host).prints("ready").time(), 0)
	})
}

// A pace is how a call's work depends on the input.
type pace struct {
	name  string
	limit float64 // of the ratio of times, with room for noise
}

var (
	flat   = pace{"whose work is the same", 3}
	linear = pace{"whose work grows too", 12}
)

// A trial makes an input's calls at one size.
type trial struct {
	*user
	size int
	note func(timing)
}

type timing struct {
	call string
	pace pace
	took time.Duration
}

// once times a call that changes something, and again one that can be repeated.
func (t *trial) once(p pace, call string, do func())  { t.rounds(1, p, call, do) }
func (t *trial) again(p pace, call string, do func()) { t.rounds(3, p, call, do) }

func (t *trial) rounds(n int, p pace, call string, do func()) {
	t.note(timing{call, p, race(n, func() time.Duration {
		began := time.Now()
		do()
		return time.Since(began)
	})[0]})
}

// does times a command once and returns its first line; shows times one that can be repeated.
// Checking the output is not part of the time.
func (t *trial) does(p pace, call string, c command) string {
	process := c.start()
	t.note(timing{call, p, process.wait().Sub(process.began)})
	return firstLine(process.stdout)
}

func (t *trial) shows(p pace, call string, c command) { t.note(timing{call, p, race(3, c.time)[0]}) }

// cycle repeats calls that undo each other, and notes the median of each: one sync can outweigh them.
func (t *trial) cycle(calls func(t *trial)) {
	var rounds [5][]timing
	for i := range rounds {
		calls(&trial{t.user, t.size, func(call timing) { rounds[i] = append(rounds[i], call) }})
	}
	for i, call := range rounds[0] {
		var times []time.Duration
		for _, round := range rounds {
			times = append(times, round[i].took)
		}
		slices.Sort(times)
		t.note(timing{call.call, call.pace, times[len(times)/2]})
	}
}

// expect fails the group unless a call of the Go API gave the right result.
func (t *trial) expect(right bool, err error) {
	t.b.Helper()
	if t.b.check(err); !right {
		t.b.Fatal("the result is wrong")
	}
}

type growth struct {
	timing
	usual time.Duration
}

func (g growth) ratio() float64 { return float64(g.took) / float64(g.usual) }

// measure logs every call. The table gets the steepest of each pace, and any other that passes its limit.
func (in input) measure(b *bench) {
	var all []growth
	// The sizes take turns, call by call.
	nextUsual, stop := iter.Pull(func(yield func(timing) bool) {
		in.calls(&trial{b.user(), in.usual, func(usual timing) { yield(usual) }})
	})
	in.calls(&trial{b.user(), 10 * in.usual, func(large timing) {
		usual, _ := nextUsual()
		g := growth{large, usual.took}
		log.Printf("  %-36s %8s to %8s %6.2fx", g.call, short(g.usual), short(g.took), g.ratio())
		all = append(all, g)
	}})
	stop()
	slices.SortFunc(all, func(a, b growth) int { return cmp.Compare(b.ratio(), a.ratio()) })
	for _, p := range []pace{linear, flat} {
		alike := slices.DeleteFunc(slices.Clone(all), func(g growth) bool { return g.pace != p })
		for i, g := range alike {
			work := fmt.Sprintf("%d %s: `%s`", 10*in.usual, in.unit, g.call)
			if i == 0 && len(alike) > 1 {
				work += fmt.Sprintf(", the steepest of %d calls %s", len(alike), p.name)
			}
			if i == 0 || g.ratio() > p.limit {
				b.scales(work, g.took, fmt.Sprint("itself with ", in.usual), g.usual, p.limit)
			}
		}
	}
}
