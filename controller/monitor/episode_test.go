package monitor

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
	"jobmon/internal/lab"
)

// edit changes a monitor as a daemon would.
func (b *bed) edit(id string, do func(*turn)) Monitor {
	b.t.Helper()
	m, err := b.change(b.t.Context(), id, func(t *turn) (time.Time, error) {
		t.settings = b.settings()
		do(t)
		return t.due, nil
	})
	b.check(err)
	return m
}

func TestApprovalIsNotUsedOnWorkThatMovedOnUnseen(t *testing.T) {
	for key, c := range map[string]struct{ before, after run }{
		"on_stall":   {run{Started: time.Now().Add(-time.Hour)}, run{Attempt: 1, Conclusion: "success"}},
		"on_success": {run{Conclusion: "success"}, run{Attempt: 2, Conclusion: "failure"}},
	} {
		t.Run(key, func(t *testing.T) {
			b := newBed(t, "")
			id, runID := b.watch(c.before, "actions: {"+key+": [{type: command, command: [kick]}]}")
			b.awaitState(id, Waiting)
			b.stop()
			b.github.Change(runID, func(r *run) { r.Attempt, r.Conclusion = c.after.Attempt, c.after.Conclusion })
			b.await(id, "an old check", func(m Monitor) bool { return time.Since(m.CheckedAt) > 200*time.Millisecond })
			b.approveNext(id)
			b.start()
			m := b.await(id, "the answer's end", func(m Monitor) bool { return m.PastRequests[0].State != store.Answered })
			if m.PastRequests[0].State != store.Withdrawn || count(m, eventActing) > 0 {
				t.Errorf("%v", eventsOf(m))
			}
			for _, event := range m.History {
				if event.Type == EventSettled && strings.Contains(string(event.Data), "approve") {
					t.Errorf("the verdict's message is %s", event.Data)
				}
			}
		})
	}
}

func TestStallsAndFailuresCountTheirOwnRemedies(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	id, _ := b.watch(run{}, "actions: {on_stall: [{type: command, command: [kick]}], on_failure: [{type: command, command: [clean]}, {type: rerun}]}")
	see := func(status controller.Verdict) Monitor {
		return b.edit(id, func(t *turn) { t.checked(Reading{Status: status}, t.tx.Now); t.plan() })
	}
	wantAsked := func(m Monitor, want string) {
		t.Helper()
		if len(m.Requests) != 1 || !strings.Contains(m.Requests[0].Prompt, want) {
			t.Fatalf("it is %s and asks %+v, want %s", m.State, m.Requests, want)
		}
	}
	see(controller.Stalled)
	b.edit(id, func(t *turn) { t.Remedies = []string{"kicked"} })
	wantAsked(see(controller.Failed), "clean")

	b.edit(id, func(t *turn) { t.Remedies = make([]string, maxRemedies); t.newAttempt("2") })
	wantAsked(see(controller.Stalled), "kick")
	see(controller.Working)
	if m := see(controller.Failed); m.State != Exhausted {
		t.Errorf("a stall between the failures left it %s", m.State)
	}
}

func TestCatchingUpOutlastsAnOutagePastTheHardDeadline(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	old := run{Started: time.Now().Add(-9 * time.Hour)}
	id, runID := b.watch(old, "")
	dark, _ := b.watch(old, "")
	b.github.Refuse(http.StatusNotFound, "")
	b.start()
	b.awaitStatus(id, controller.Unknown, "not-found")
	b.awaitStatus(dark, controller.Unknown, "not-found")
	b.edit(dark, func(t *turn) { t.Blind = t.Blind.Add(-catchUpPatience) })
	b.awaitState(dark, GaveUp)
	b.github.Change(runID, func(r *run) { r.Conclusion = "success" })
	b.github.Intercept(nil)
	b.awaitState(id, Finished)
}

func TestPatternsNeverJudgeAPartOfAToken(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	for output, want := range map[string]controller.Verdict{
		"fine":                               controller.Done,
		"step 1\nERROR":                      controller.Failed,
		strings.Repeat("ok\n", 99) + "ERROR": controller.Unknown,
	} {
		b.check(os.WriteFile(filepath.Join(b.store.Dir(), "output"), []byte(output), 0o600))
		id := b.add("source: {type: probe, reference: 'cmd:cat output', failed_when: '.*ERROR'}")
		if m, err := b.Show(t.Context(), id, false); err != nil || m.Status != want {
			t.Errorf("%q is %s, want %s (%v)", output, m.Status, want, err)
		}
	}
}

func TestEveryMonitorsVariablesCountAsSecrets(t *testing.T) {
	b := newBed(t, "")
	b.watch(run{}, "")
	b.watch(run{}, "")
	if refs, err := b.inheritedSecrets(t.Context()); err != nil || fmt.Sprint(refs) != "[env:GH_READ env:GH_WRITE]" {
		t.Errorf("%v (%v)", refs, err)
	}
}

func TestPatternsAsPeopleWriteThem(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	for _, c := range []struct{ output, pattern string }{{"ERROR", "|\n    ERROR\n"}, {"step 1\r\n\r\nERROR\r\n", "step 1 ERROR"}, {"null", "'null'"}} {
		b.check(os.WriteFile(filepath.Join(b.store.Dir(), "output"), []byte(c.output), 0o600))
		b.awaitStatus(b.add("source:\n  type: probe\n  reference: cmd:cat output\n  failed_when: "+c.pattern), controller.Failed, "failed_when")
	}
}

func TestVerdictSeenAtRegistrationStands(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	flag := filepath.Join(b.store.Dir(), "flag")
	b.check(os.WriteFile(flag, nil, 0o600))
	id := b.add("source: {type: probe, reference: 'cmd:rm flag'}")
	b.awaitStatus(id, controller.Done, "")
	b.start()
	if m := b.await(id, "the daemon's turn", func(m Monitor) bool { return len(m.History) > 2 }); m.Status != controller.Done {
		t.Fatalf("DONE became %s", m.Status)
	}
	b.wantSaid(id, EventSettled)
}

// sourceFunc is a source for work that a test plays itself.
type sourceFunc func(context.Context) Reading

func (f sourceFunc) Observe(ctx context.Context, _ *Subject) (Reading, error) { return f(ctx), nil }

func TestApprovalDoesNotWaitForASourceThatHangs(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	var hangs atomic.Bool
	b.sources["played"] = sourceFunc(func(context.Context) Reading {
		if hangs.Load() {
			<-t.Context().Done()
		}
		return Reading{Status: controller.Done}
	})
	id := b.add("source: {type: played, reference: x}\nactions: {on_success: [{type: launch, command: [no-such-program]}]}")
	b.start()
	b.awaitState(id, Waiting)
	hangs.Store(true)
	b.await(id, "an old check", func(m Monitor) bool { return time.Since(m.CheckedAt) > 200*time.Millisecond })
	b.approveNext(id)
	b.await(id, "the action", func(m Monitor) bool { return count(m, eventActing) == 1 })
}

func TestApprovalIsNotUsedOnDoneWorkThatBeganAgain(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	status := controller.Done
	b.sources["played"] = sourceFunc(func(context.Context) Reading { return Reading{Status: status} })
	id := b.add("source: {type: played, reference: x}\nactions: {on_success: [{type: launch, command: [no-such-program]}]}")
	b.start()
	b.awaitState(id, Waiting)
	b.stop()
	status = controller.Working
	b.await(id, "an old check", func(m Monitor) bool { return time.Since(m.CheckedAt) > 200*time.Millisecond })
	b.approveNext(id)
	b.start()
	if m := b.await(id, "the answer's end", func(m Monitor) bool { return m.PastRequests[0].State != store.Answered }); m.PastRequests[0].State != store.Withdrawn {
		t.Errorf("%v", eventsOf(m))
	}
}

func TestSettingsOutlastAFaultInTheFile(t *testing.T) {
	b := newBed(t, "")
	hook, path := b.settings().Notifications.Webhook, filepath.Join(b.store.Dir(), "config.yaml")
	b.stop()
	b.check(os.WriteFile(path, []byte("notifications: ["), 0o600))
	if got := b.settings().Notifications.Webhook; got != hook || hook == "" {
		t.Errorf("the webhook was %q, and is %q", hook, got)
	}
	b.check(os.WriteFile(path, []byte("notifications: {desktop: true}"), 0o600))
	lab.Eventually(t, "the mended file", func() bool { return b.settings().Notifications.Desktop })
}

func TestRunningRemedyIsWaitedForHoweverLateItBegan(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	id, _ := b.watch(run{}, "")
	m := b.edit(id, func(t *turn) {
		t.Act = &act{Type: ActionCommand, Since: time.Now().Add(-time.Hour)}
		b.concludeJob(t.record, "local", controller.Status{Status: controller.Working}, nil, true)(t)
	})
	if m.State != Acting {
		t.Errorf("it is %s", m.State)
	}
}
