//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/semaphore"

	"jobmon/internal/e2e"
)

var (
	seeds  = flag.String("seeds", "", "play these rounds, as 7 or 1-50, in place of the short slice")
	tools  = flag.String("tools", "jobmon,ansible,nohup", "with -seeds, the columns to fill")
	atOnce = flag.Int64("at-once", 5, "how many rounds are played at once")
	clocks = flag.Bool("clocks", true, "with -seeds, build the jobmon whose clocks jump for the rounds that plan that")
	tell   = flag.Bool("tell", false, "tell the story of a peer's failed trials too")
)

// Ansible costs a second of CPU for each call, so the peers take only the first trials of the first Linux rounds.
const peerRounds, peerTrials = 16, 6

func TestMain(m *testing.M) { e2e.Main(m) }

type match struct {
	contender
	plan roundPlan
}

func TestFaults(t *testing.T) {
	contenders, matches := []contender{jobmonContender}, slice()
	if *seeds != "" {
		contenders, matches = chosen(t)
	}
	tallies := map[string]*tally{}
	for _, c := range contenders {
		tallies[c.name] = newTally()
	}
	// Beside the trials, this build would take longer than they do.
	if slices.ContainsFunc(matches, func(m match) bool { return m.plan.Clock }) {
		_, err := buildWithJumpingClocks()
		check(t, err)
	}
	var all sync.WaitGroup
	turns := semaphore.NewWeighted(*atOnce)
	for _, m := range matches {
		weight := int64(1)
		// With a PowerShell under Wine for each trial's upload, this alone fills a small machine.
		if m.plan.Host == windowsHost && m.plan.Cold && len(m.plan.Trials) == trialsPerRound {
			weight = *atOnce
		}
		check(t, turns.Acquire(t.Context(), weight))
		all.Go(func() {
			defer turns.Release(weight)
			t.Run(fmt.Sprint(strings.Fields(m.name)[0], "-", m.plan.Seed), func(t *testing.T) {
				r := play(t, m.plan, m.contender)
				tallies[m.name].add(r)
				if m.name == jobmonContender.name {
					report(r, t.Errorf)
				} else if *tell {
					report(r, t.Logf)
				}
			})
		})
	}
	all.Wait()
	if *seeds != "" {
		fmt.Print(table(contenders, tallies))
	}
}

func report(r *round, say func(string, ...any)) {
	for _, tr := range r.trials {
		if len(tr.findings) > 0 {
			say("trial %s; replay with \"make chaos SEEDS=%d\"\n%s\n%s", tr.id, r.plan.Seed, tr.findings, r.story(tr))
		}
	}
	if len(r.leaks) > 0 {
		say("seed %d leaked:\n%s", r.plan.Seed, strings.Join(r.leaks, "\n"))
	}
}

// slice is what every run of the tests plays: the first trials of a round on each kind of host.
func slice() (matches []match) {
	for _, seed := range []int{1, 2, 3, 5} {
		plan := planRound(seed).first(anchorTrials)
		plan.Clock = false // it takes a build of everything
		matches = append(matches, match{jobmonContender, plan})
	}
	return matches
}

func chosen(t *testing.T) (contenders []contender, matches []match) {
	var from, to int
	if n, _ := fmt.Sscanf(*seeds, "%d-%d", &from, &to); n == 1 {
		to = from
	} else if n == 0 || to < from {
		t.Fatalf("-seeds %q is neither a number nor a range such as 1-50", *seeds)
	}
	known := map[string]contender{"jobmon": jobmonContender, "ansible": ansibleContender, "nohup": nohupContender}
	for name := range strings.SplitSeq(*tools, ",") {
		c, found := known[name]
		if !found {
			t.Fatalf("-tools: %q is none of jobmon, ansible and nohup", name)
		}
		contenders = append(contenders, c)
		for seed, rounds := from, 0; seed <= to; seed++ {
			plan := planRound(seed)
			if plan.Clock = plan.Clock && *clocks; name == "jobmon" {
				matches = append(matches, match{c, plan})
			} else if plan.Host != windowsHost && rounds < peerRounds {
				matches = append(matches, match{c, plan.first(peerTrials).forPeers()})
				rounds++
			}
		}
	}
	// A peer's round mostly waits, so the columns are mixed.
	slices.SortStableFunc(matches, func(a, b match) int { return a.plan.Seed - b.plan.Seed })
	return contenders, matches
}
