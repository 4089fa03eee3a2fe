//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/monitor/monitortest"
	"jobmon/controller/store"
	"jobmon/internal/lab"
	"jobmon/internal/pause"
)

// A rig is a watcher whose monitors the test also reaches through the Go API, which is quicker.
type rig struct {
	watcher
	github   *monitortest.GitHub
	monitors *monitor.Service
}

func newRig(t *testing.T) rig {
	r := rig{watcher: newWatcher(t, Local(t)), github: monitortest.NewGitHub(t)}
	r.WriteFile("read", monitortest.ReadToken)
	r.WriteFile("write", monitortest.WriteToken)
	db, err := store.Open(t.Context(), r.StateDir)
	check(t, err)
	t.Cleanup(db.Close)
	api, err := controller.New(controller.Options{ConfigDir: r.StateDir, StateDir: r.StateDir})
	check(t, err)
	r.monitors = monitor.New(db, api, monitor.Options{})
	return r
}

func (r rig) watch(run monitortest.Run, rest string) (id, runID string) {
	runID = r.github.Add(run)
	source := strings.NewReplacer("env:GH_READ", "file:read", "env:GH_WRITE", "file:write").Replace(r.github.Source(runID))
	added, err := r.monitors.Add(r.t.Context(), "spec.yaml", []byte(source+rest), r.Dir)
	check(r.t, err)
	return added.ID, runID
}

func (r rig) show(id string) monitor.Monitor {
	m, err := r.monitors.Show(r.t.Context(), id, true)
	check(r.t, err)
	return m
}

func (r rig) list(filter monitor.Filter) []monitor.Summary {
	list, err := r.monitors.List(r.t.Context(), filter)
	check(r.t, err)
	return list.Items
}

// A fate is what the test has in store for one monitor.
type fate struct {
	id, run, kind string
	approvals     int
}

func TestTwoDaemonsKilledAndSuspended(t *testing.T) {
	t.Parallel()
	const monitors, blows = 200, 100
	r, random := newRig(t), rand.New(rand.NewPCG(5, 5))
	fates, byID := make([]*fate, monitors), map[string]*fate{}
	for i := range fates {
		f, action := &fate{kind: []string{"success", "rerun", "unapproved", "late", "rerun", "launch"}[i%6]}, "on_failure: [{type: rerun}]"
		if f.kind == "launch" && i > 60 {
			f.kind = "success"
		}
		run := monitortest.Run{AfterRerun: "success"}
		switch f.kind {
		case "late":
			run.Started = time.Now().Add(-4 * time.Hour)
		case "launch":
			action = fmt.Sprintf(`on_success: [{type: launch, command: [sh, -c, "echo >>ran-%d"]}]`, i)
		}
		f.id, f.run = r.watch(run, "every: 3s\nactions: {"+action+"}")
		fates[i], byID[f.id] = f, f
	}
	// Only a monitor that has been seen stalled may move on, so that what it must say is known.
	ended := map[*fate]bool{}
	advance := func(some []*fate) {
		for _, f := range some {
			if !ended[f] && (f.kind != "late" || len(r.hook.Events(f.id)) > 0) {
				ended[f] = true
				r.github.Change(f.run, func(run *monitortest.Run) {
					if run.Conclusion = "success"; f.kind == "rerun" || f.kind == "unapproved" {
						run.Conclusion = "failure"
					}
				})
			}
		}
	}
	approving, stopApproving := context.WithCancel(t.Context())
	var approver sync.WaitGroup
	defer approver.Wait()
	defer stopApproving()
	approver.Go(func() { r.keepApproving(approving, byID) })

	start := func() *Process { return r.With("JOBMON_LEASE_TERM=1s").Start("daemon") }
	daemons, suspended := []*Process{start(), start()}, make([]int, 2)
	for blow := range blows {
		victim := random.IntN(2)
		daemons[victim].AwaitOutput("the daemon has started")
		advance(fates[2*blow : 2*blow+2])
		time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond) // where the blow lands
		if random.IntN(3) == 0 {
			daemons[victim].Signal(syscall.SIGKILL)
			daemons[victim].Wait()
			daemons[victim] = start()
		} else {
			daemons[victim].Signal(syscall.SIGSTOP)
			suspended[victim] = blow + random.IntN(10)
		}
		for i, daemon := range daemons {
			// A new daemon is never suspended, and some sleep past their term.
			if blow >= suspended[i] || blow == blows-1 {
				daemon.Signal(syscall.SIGCONT)
			}
		}
	}
	for _, daemon := range daemons {
		daemon.Signal(syscall.SIGKILL)
		daemon.Wait()
	}
	// With the real term, a loaded machine does not lose leases while the rest is caught up.
	r.daemon()
	r.daemon()
	unfinished := func() []monitor.Summary {
		return slices.DeleteFunc(r.list(monitor.Filter{Active: true}), func(m monitor.Summary) bool {
			return byID[m.ID] != nil && byID[m.ID].kind == "unapproved" && m.State == monitor.Waiting
		})
	}
	// The wait is for each step towards the end, since a loaded machine takes long over all of them.
	for left := unfinished(); len(left) > 0; {
		lab.Eventually(t, fmt.Sprintf("the end of one more monitor, such as %+v", left[0]), func() bool {
			advance(fates)
			now := unfinished()
			fewer := len(now) < len(left)
			if fewer {
				left = now
			}
			return fewer
		})
	}
	stopApproving()
	approver.Wait()
	interrupted := 0
	for i, f := range fates {
		interrupted += r.audit(f, filepath.Join(r.Dir, fmt.Sprint("ran-", i)))
	}
	t.Logf("%d of the reruns were interrupted", interrupted)
}

// keepApproving approves all but the "unapproved", until the context ends. What fails is tried again.
func (r rig) keepApproving(ctx context.Context, fates map[string]*fate) {
	for pause.For(ctx, 200*time.Millisecond) {
		waiting, _ := r.monitors.List(ctx, monitor.Filter{State: monitor.Waiting})
		for _, item := range waiting.Items {
			if f := fates[item.ID]; f.kind != "unapproved" {
				m, _ := r.monitors.Show(ctx, f.id, false)
				for _, request := range m.Requests {
					if _, err := r.monitors.Approve(ctx, f.id, request.ID, "test"); err == nil {
						f.approvals++
					}
				}
			}
		}
	}
}

// audit compares a monitor's history, messages and effects with its fate, and returns how many acts failed.
func (r rig) audit(f *fate, ranFile string) (failedActs int) {
	m, said, counts := r.show(f.id), []string{}, map[string]int{}
	for _, event := range m.History {
		if counts[event.Type]++; len(event.Deliveries) > 0 {
			said = append(said, event.Type)
		}
	}
	var delivered []string
	lab.Eventually(r.t, "the messages of "+f.id, func() bool {
		delivered = nil
		seen := map[string]bool{}
		for _, message := range r.hook.Messages() {
			if message.Monitor == f.id && !seen[message.ID] {
				seen[message.ID], delivered = true, append(delivered, message.Event)
			}
		}
		return len(delivered) >= len(said)
	})
	asked := slices.Repeat([]string{"needs-approval"}, len(m.Requests)+len(m.PastRequests))
	want := map[string][]string{
		"success": {"settled"}, "late": {"stalled", "soft-deadline", "settled"}, "unapproved": {"settled", "needs-approval"},
		"launch": {"settled", "needs-approval"}, "rerun": slices.Concat([]string{"settled"}, asked, []string{"settled"}),
	}[f.kind]
	if f.kind == "late" && counts["resumed"] > 0 {
		want = slices.Insert(want, 2, "resumed") // its job ended between the reads of the run and of its jobs
	}
	ran, _ := os.ReadFile(ranFile)
	effects, wantEffects := r.github.Change(f.run, nil).Reruns+len(ran), map[string]int{"rerun": 1, "launch": 1}[f.kind]
	if m.State == monitor.Exhausted && counts["action-failed"] == 3 {
		want[len(want)-1], wantEffects = "gave-up", 0 // each of three approvals died with its daemon
	}
	if !slices.Equal(said, want) || !slices.Equal(delivered, want) || effects != wantEffects || effects > f.approvals ||
		counts["action-started"] > f.approvals || counts["action-started"] != counts["action-done"]+counts["action-failed"] {
		r.t.Errorf("%+v is %s with %d effects; it recorded %v and delivered %v; its history has %v", *f, m.State, effects, said, delivered, counts)
	}
	return counts["action-failed"]
}

// The limits are checked on the daemons' own timestamps, with the real term.
func TestLeasesAndApprovalsKeepTheirLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id, runID := r.watch(monitortest.Run{AfterRerun: "success"}, "every: 1h\nactions: {on_failure: [{type: rerun}]}")
	r.github.Change(runID, func(run *monitortest.Run) { run.Conclusion = "failure" })
	holding, release := make(chan bool, 1), make(chan bool)
	r.github.Intercept(func(http.ResponseWriter, *http.Request) bool {
		r.github.Intercept(nil)
		holding <- true
		<-release
		return false
	})
	sleeper := r.daemon()
	<-holding
	sleeper.Signal(syscall.SIGSTOP)
	stopped := time.Now()
	close(release)
	r.daemon()
	lab.Eventually(t, "the takeover", func() bool { return r.show(id).State == monitor.Waiting })
	sleeper.Signal(syscall.SIGCONT)
	sleeper.AwaitOutput("the leases lapsed")
	r.approveNext(id)
	lab.Eventually(t, "the rerun", func() bool { return r.github.Change(runID, nil).Reruns == 1 })
	at := map[string][]time.Time{}
	for _, event := range r.show(id).History {
		at[event.Type] = append(at[event.Type], event.At)
	}
	takeover, approval := at["settled"][0].Sub(stopped), at["action-started"][0].Sub(at["approved"][0])
	t.Logf("the lease passed on in %v, and the approval took effect in %v", takeover, approval)
	if takeover > 15*time.Second || approval > 2*time.Second || len(at["needs-approval"]) != 1 {
		t.Errorf("the history has %v", at)
	}
}
