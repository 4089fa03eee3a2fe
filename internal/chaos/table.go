//go:build linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

const (
	rowRounds      = "Rounds"
	rowTrials      = "Trials"
	rowSamples     = "Answers checked"
	rowLostSuccess = "FAILED, since its supervisor or host died as it was about to exit 0"
	rowDropped     = "Output dropped on a full disk, and said to be"
)

// A tally counts one contender's rounds.
type tally struct {
	mu   sync.Mutex
	rows map[string]int
	// These count trials by how they ran, by the faults that struck in their life, and by verdict.
	hosts, faults, verdicts map[string]int
}

func newTally() *tally {
	return &tally{rows: map[string]int{}, hosts: map[string]int{}, faults: map[string]int{}, verdicts: map[string]int{}}
}

func (y *tally) add(r *round) {
	y.mu.Lock()
	defer y.mu.Unlock()
	count := func(row string, applies bool) {
		if applies {
			y.rows[row]++
		}
	}
	count(rowRounds, true)
	count(string(leak), len(r.leaks) > 0)
	for _, tr := range r.trials {
		count(rowTrials, true)
		count(rowLostSuccess, tr.record.lostItsSuccess())
		count(rowDropped, tr.record.Dropped > 0)
		for _, b := range trialBreaches {
			count(string(b), slices.ContainsFunc(tr.findings, func(f finding) bool { return f.Breach == b }))
		}
		y.rows[rowSamples] += len(tr.record.Samples)
		y.hosts[strings.TrimSuffix(string(r.plan.Host)+" / "+tr.method, " / ")]++
		y.verdicts[tr.record.Last.String()]++
		for _, kind := range tr.faultsMet() {
			y.faults[string(kind)]++
		}
	}
}

// faultsMet counts a host's fault only if it came between the launch and the first verdict.
func (tr *trial) faultsMet() []faultKind {
	kinds, until := slices.Clone(tr.struck), tr.record.Last.Answered
	if first := slices.IndexFunc(tr.record.Samples, func(s sample) bool { return s.Status.Settled() }); first >= 0 {
		until = tr.record.Samples[first].Answered
	}
	for kind, periods := range tr.round.struck {
		if tr.record.met(periods, until) {
			kinds = append(kinds, kind)
		}
	}
	if tr.record.Witness.has(noteKill) {
		kinds = append(kinds, killSupervisor)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

var trialBreaches = []breach{wrongVerdict, leftWorking, doubleStart, died, wrongOutput, hang}

// table gives a Markdown column for each contender, and then what its trials covered.
func table(contenders []contender, tallies map[string]*tally) string {
	var text strings.Builder
	row := func(title string, cell func(name string, y *tally) string) {
		fmt.Fprintf(&text, "| %s |", title)
		for _, c := range contenders {
			fmt.Fprintf(&text, " %s |", cell(c.name, tallies[c.name]))
		}
		text.WriteString("\n")
	}
	share := func(title, of string) {
		row(title, func(_ string, y *tally) string { return fmt.Sprintf("%d of %d", y.rows[title], y.rows[of]) })
	}
	row("Trials with", func(name string, _ *tally) string { return name })
	text.WriteString("|---|" + strings.Repeat("--:|", len(contenders)) + "\n")
	for _, b := range trialBreaches {
		share(string(b), rowTrials)
	}
	share(string(leak), rowRounds)
	share(rowLostSuccess, rowTrials)
	share(rowDropped, rowTrials)
	for _, c := range contenders {
		y := tallies[c.name]
		fmt.Fprintf(&text, "\n%s, %d answers checked\n- Hosts: %s\n- Faults: %s\n- Verdicts: %s\n",
			c.name, y.rows[rowSamples], list(y.hosts), list(y.faults), list(y.verdicts))
	}
	return text.String()
}

func list(counts map[string]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(items, "; ")
}
