//go:build linux

package e2e

import (
	"fmt"
	"math/rand"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jobmon/controller/run"
	"jobmon/controller/store"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// The version would do harm if sh or PowerShell read it as code.
const labVersion = `1.4 it's "$(exit 7)"; exit 9`

// An exampleLab is what the example plan provisions.
type exampleLab struct {
	*runUser
	linux   []*Target
	windows *Target
}

func newExampleLab(t *testing.T) *exampleLab {
	l := &exampleLab{windows: WinRM(t, windows.New(t))}
	for range 3 {
		l.linux = append(l.linux, ownSystemd(t))
	}
	l.runUser = newRunUser(t, append(l.linux, l.windows)...)
	return l
}

func (l *exampleLab) startArgs(flags ...string) []string {
	repository, err := lab.RepoDir()
	check(l.t, err)
	return append([]string{
		"run", "start", filepath.Join(repository, "examples", "lab", "lab.yaml"), "--input", "version=" + labVersion, "--input", "windows=" + l.windows.Host,
		"--input", fmt.Sprintf("linux=%s,%s,%s", l.linux[0].Host, l.linux[1].Host, l.linux[2].Host),
	}, flags...)
}

// wantOnceEach checks that every host has seen one install and one restart for each run.
func (l *exampleLab) wantOnceEach(runs []string) {
	l.t.Helper()
	var want string
	for _, id := range runs {
		want += id + " " + labVersion + "\n"
	}
	for _, target := range append(l.linux, l.windows) {
		history, _ := target.Read(l.t, target.Join(target.Home, "lab-app", "history"))
		if history = strings.ReplaceAll(history, "\r", ""); history != want {
			l.t.Errorf("%s has the history %q, want %q", target.Host, history, want)
		}
		var boots int
		if target.Windows {
			boots = int(target.Wine.BootID())
		} else {
			boots = target.Systemd.Boots()
		}
		if boots != 1+len(runs) {
			l.t.Errorf("%s booted %d times in %d runs", target.Host, boots, len(runs))
		}
	}
}

// A glance is what the test polls, which costs far less than a status.
type glance struct {
	// fence identifies the latest lease, and seq the latest event.
	fence, seq int64
	busy       bool
}

func (l *exampleLab) glance(id string) (g glance) {
	check(l.t, l.db.Read(l.t.Context(), func(tx *store.Tx) error {
		return tx.QueryRow(`SELECT busy, (SELECT coalesce(max(fence), 0) FROM leases WHERE kind = 'run' AND subject = ?1),
			(SELECT max(seq) FROM events WHERE kind = 'run' AND subject = ?1) FROM runs WHERE id = ?1`, id).Scan(&g.busy, &g.fence, &g.seq)
	}))
	return g
}

// killDriver lets a daemon or an attach take the run over, and kills it at a
// random moment. It reports false if the run came to a stop first.
func (l *exampleLab) killDriver(id string, random *rand.Rand) bool {
	args, before := []string{"daemon"}, l.glance(id)
	if random.Intn(2) == 0 {
		args = []string{"run", "attach", id}
	}
	// Most moments fall just after a takeover, and the rest just after a change.
	afterChange, delay := random.Intn(5) == 0, time.Duration(random.ExpFloat64()*float64(40*time.Millisecond))
	driver := l.Start(args...)
	driver.Await("the takeover", func() bool { now := l.glance(id); return now.fence > before.fence || !now.busy })
	if afterChange {
		driver.Await("a change", func() bool { now := l.glance(id); return now.seq > before.seq || !now.busy })
		delay /= 4
	}
	time.Sleep(delay)
	wasBusy := l.glance(id).busy
	driver.Signal(syscall.SIGKILL)
	driver.Wait()
	// Kills come faster here than Windows clears their shells away, and would fill its quota.
	l.windows.Wine.SkipIdleTime(AbandonedShellLife)
	return wasBusy
}

func TestTheExampleLabComesThroughAHundredKills(t *testing.T) {
	t.Parallel()
	l := newExampleLab(t)
	began := time.Now()
	start := l.Start(l.startArgs()...)
	start.AwaitOutput("Hand over 4 hosts")
	runs := []string{firstLineOf(start)}
	l.Run("run", "approve", runs[0]).OK()
	start.Wait().OK().Says(`: done \| steps=7/7 \| generation=1`, `^installs: 4$`)
	l.wantOnceEach(runs)
	t.Logf("the undisturbed run took %v", time.Since(began))

	random := rand.New(rand.NewSource(1))
	for kills := 0; kills < 100; {
		id := l.Run(l.startArgs("--detach")...).OK().ID()
		runs = append(runs, id)
		for kills < 100 && l.killDriver(id, random) {
			kills++
		}
		last := l.Start("run", "attach", id)
		last.Await("the question", func() bool { return !l.glance(id).busy })
		l.Run("run", "approve", id).OK()
		last.Wait().OK()
		l.Run("run", "diff", runs[0], id).OK().Says("no differences")
		page, err := l.runs.Nodes(t.Context(), run.NodeFilter{Run: id})
		check(t, err)
		if i := slices.IndexFunc(page.Nodes, func(node run.Node) bool { return node.Host != "" && len(node.Attempts) != 1 }); i >= 0 {
			t.Errorf("%s had %d attempts", page.Nodes[i].Label, len(page.Nodes[i].Attempts))
		}
		l.wantOnceEach(runs)
		t.Logf("%d kills after %v", kills, time.Since(began))
	}
}
