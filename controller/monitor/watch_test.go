package monitor

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/monitortest"
	"jobmon/controller/store"
	"jobmon/internal/lab"
)

type run = monitortest.Run

func TestEachEventIsSaidOnce(t *testing.T) {
	b := newBed(t, "")
	id, runID := b.watch(run{Jobs: 230, Started: time.Now().Add(-4 * time.Hour)}, "deadlines: {stalled: 1s}")
	if m := b.awaitChecks(id); m.Status != controller.Stalled || m.Attention != EventStalled || !strings.HasPrefix(m.Evidence.Progress, "229/230 jobs") {
		t.Errorf("after four quiet hours: %+v", m.Evidence)
	}
	for round := 1; round <= 2; round++ {
		b.github.Change(runID, func(r *run) { r.Steps++ })
		b.await(id, "progress and the next stall", func(m Monitor) bool { return count(m, eventStatus) == 1+2*round })
		b.stop()
		b.start()
	}
	b.github.Change(runID, func(r *run) { r.Conclusion = "success" })
	b.awaitState(id, Finished)
	b.wantSaid(id, EventStalled, EventSoftDeadline, EventResumed, EventSettled)
	if text := b.hook.Messages()[0].Text; !strings.Contains(text, id) || !strings.Contains(text, "octo/app/1") ||
		!strings.Contains(text, "STALLED") || !strings.Contains(text, " UTC. Next step: jobmon") {
		t.Errorf("the message is %q", text)
	}
	if !slices.ContainsFunc(b.github.Requests(), func(r monitortest.Request) bool { return r.Header.Get("If-None-Match") != "" }) {
		t.Error("no request was conditional")
	}
}

func TestHardDeadlineCountsFromTheWorksStart(t *testing.T) {
	b := newBed(t, "")
	old := time.Now().Add(-9 * time.Hour)
	id, runID := b.watch(run{Started: old}, "deadlines: {stalled: 0}")
	if m := b.awaitState(id, GaveUp); m.Status != controller.Working || !m.NextCheck.IsZero() {
		t.Errorf("%+v", m.Summary)
	}
	if m := b.awaitState(id, GaveUp); !m.Budget.Near || m.Budget.Used < 9*3600 || !slices.Equal(m.Verbs, []string{"cancel", "retry"}) {
		t.Errorf("%+v, %v", m.Budget, m.Verbs)
	}
	_, err := b.Retry(t.Context(), id, "ann")
	b.check(err)
	b.awaitChecks(id)
	b.github.Change(runID, func(r *run) { r.Conclusion = "success" })
	b.awaitState(id, Finished)
	b.wantSaid(id, EventSoftDeadline, EventGaveUp, EventSettled)

	ended, _ := b.watch(run{Started: old, Conclusion: "success"}, "")
	b.awaitState(ended, Finished)
	b.wantSaid(ended, EventSettled)
}

func TestUnreadableSourceIsUnknownThenUnhealthy(t *testing.T) {
	b := newBed(t, "")
	id, _ := b.watch(run{}, "deadlines: {unhealthy: 200ms}\nactions: {on_failure: [{type: rerun}]}")
	for status, reason := range map[int]controller.Text{404: "not-found", 401: "auth", 502: "unreadable"} {
		b.github.Refuse(status, "no")
		b.awaitStatus(id, controller.Unknown, reason)
	}
	b.await(id, "unhealthy", func(m Monitor) bool { return m.Attention == EventUnhealthy })
	b.github.Intercept(nil)
	if m := b.awaitStatus(id, controller.Working, ""); m.Attention != "" {
		t.Errorf("it still needs attention: %s", m.Attention)
	}
	b.wantSaid(id, EventUnhealthy)
}

func TestRateLimitSilencesTheWholeAccount(t *testing.T) {
	for name, refusal := range map[string]struct {
		status  int
		message string
		headers []string
	}{
		"primary":     {403, "", []string{"x-ratelimit-remaining", "0", "x-ratelimit-reset", fmt.Sprint(time.Now().Add(time.Hour).Unix())}},
		"retry-after": {429, "", []string{"retry-after", "600"}},
		"secondary":   {403, "You have exceeded a secondary rate limit", nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, "")
			b.github.Refuse(refusal.status, refusal.message, refusal.headers...)
			b.watch(run{}, "")
			id, _ := b.watch(run{}, "")
			if m, asked := b.awaitChecks(id), len(b.github.Requests()); m.Status != controller.Unknown || m.Reason != "rate-limit" || asked != 1 {
				t.Errorf("after %d requests: %+v", asked, m.Summary)
			}
		})
	}
}

func TestConclusions(t *testing.T) {
	b := newBed(t, "")
	for conclusion, want := range map[string]controller.Verdict{
		"success": controller.Done, "skipped": controller.Done, "failure": controller.Failed, "timed_out": controller.Failed,
		"action_required": controller.Unknown, "stale": controller.Unknown, "brand_new": controller.Unknown,
	} {
		id, _ := b.watch(run{Conclusion: conclusion}, "")
		if m, err := b.Show(t.Context(), id, false); err != nil || m.Status != want {
			t.Errorf("%s is %s, want %s (%v)", conclusion, m.Status, want, err)
		}
	}
}

func TestProbeSource(t *testing.T) {
	b := newBed(t, "")
	var state atomic.Value
	state.Store("a")
	server := monitortest.NewRecorder(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"state": %q}`, state.Load()) })
	id := b.add(fmt.Sprintf("source: {type: probe, reference: %q, done_when: ok, failed_when: bad|worse}\ndeadlines: {stalled: 1s}", server.URL+"/#state"))
	show := func(token string) Monitor {
		state.Store(token)
		return b.await(id, token, func(m Monitor) bool { return m.Evidence.Progress == token })
	}
	show("not ok")
	b.awaitStatus(id, controller.Stalled, "no-progress")
	if m := show("a"); m.Status != controller.Stalled {
		t.Errorf("a token that was seen before made it %s", m.Status)
	}
	if m := show("worse"); m.Status != controller.Failed {
		t.Errorf("it is %s", m.Status)
	}
}

func TestOutboxKeepsOrderAndIDs(t *testing.T) {
	b := newBed(t, "")
	b.hook.Refuse(http.StatusServiceUnavailable, "")
	id, _ := b.watch(run{Conclusion: "failure"}, `actions: {on_failure: [{type: notify, message: "<!channel> & co"}]}`)
	b.await(id, "a failed delivery", func(m Monitor) bool {
		return m.State == Finished && slices.ContainsFunc(m.History, func(e Event) bool {
			return len(e.Deliveries) == 2 && e.Deliveries[1].State == "pending" && strings.Contains(e.Deliveries[1].Error, "503")
		})
	})
	b.stop()
	b.hook.Intercept(nil)
	b.start()
	b.wantSaid(id, EventSettled, EventNotify)
	messages := b.hook.Messages()
	if first := b.hook.Requests()[0].Body; !strings.Contains(first, `"id":"`+messages[0].ID+`"`) || messages[0].ID == messages[1].ID {
		t.Errorf("first %s, then %+v", first, messages)
	}
	if !strings.Contains(messages[1].Text, "&lt;!channel&gt; &amp; co") {
		t.Errorf("the text is %q", messages[1].Text)
	}
}

func TestListPutsAttentionFirstAndRetentionEnds(t *testing.T) {
	b := newBed(t, "")
	waiting, _ := b.watch(run{Conclusion: "failure"}, "actions: {on_failure: [{type: rerun}]}")
	failed, _ := b.watch(run{Conclusion: "failure"}, "")
	working, _ := b.watch(run{}, "")
	done, _ := b.watch(run{Conclusion: "success"}, "")
	b.awaitState(waiting, Waiting)
	b.awaitState(failed, Finished)
	b.awaitState(done, Finished)
	want := func(filter Filter, total int, ids ...string) {
		t.Helper()
		list, err := b.List(t.Context(), filter)
		b.check(err)
		if list.Total != total || !slices.EqualFunc(list.Items, ids, func(s Summary, id string) bool { return s.ID == id }) {
			t.Errorf("%+v gives %+v", filter, list)
		}
	}
	want(Filter{}, 4, waiting, failed, working, done)
	want(Filter{Offset: 1, Limit: 2}, 4, failed, working)
	want(Filter{Attention: true, Active: true}, 1, waiting)
	for _, filter := range []Filter{{State: "bogus"}, {Status: "bogus"}, {Type: "bogus"}} {
		if _, err := b.List(t.Context(), filter); err == nil {
			t.Errorf("%+v was not refused", filter)
		}
	}
	b.check(b.prune(t.Context(), time.Now().Add(time.Second)))
	want(Filter{}, 2, waiting, working)
	b.check(b.store.Read(t.Context(), func(tx *store.Tx) error {
		left, err := store.Select(tx, store.Itself[string], `SELECT subject FROM events UNION SELECT monitor FROM outbox EXCEPT SELECT id FROM monitors`)
		if len(left) > 0 {
			t.Errorf("the history of %v is left", left)
		}
		return err
	}))
}

func TestFlappingHistoryIsBounded(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	id, _ := b.watch(run{}, "")
	m, err := b.change(t.Context(), id, func(t *turn) (time.Time, error) {
		for i := range maxChanges + 50 {
			t.checked(Reading{Status: controller.Working, Reason: fmt.Sprint(i)}, t.tx.Now)
			t.keep(t.save(t.due))
		}
		return t.due, nil
	})
	b.check(err)
	if m, err = b.Show(t.Context(), m.ID, true); err != nil || count(m, eventStatus) > maxChanges+1 || count(m, eventRegistered) != 1 {
		t.Errorf("%d changes are kept (%v)", count(m, eventStatus), err)
	}
}

func TestHangingServerDelaysNoOther(t *testing.T) {
	b := newBed(t, "")
	hanging := monitortest.NewRecorder(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	defer b.stop()
	b.check(b.store.Write(t.Context(), func(tx *store.Tx) error {
		for i := range 3 * maxLaneTasks {
			if _, err := Register(tx, fmt.Sprint(i), Spec{Source: SourceSpec{Type: TypeGitHub, Reference: "octo/app/1", APIURL: hanging.URL}}); err != nil {
				return err
			}
		}
		return nil
	}))
	lab.Eventually(t, "a request", func() bool { return len(hanging.Requests()) > 0 })
	id, _ := b.watch(run{Conclusion: "success"}, "")
	b.awaitState(id, Finished)
	if list, err := b.List(t.Context(), Filter{Status: controller.Unknown, Limit: 1}); err != nil || list.Total != 3*maxLaneTasks || len(hanging.Requests()) > 10 {
		t.Errorf("%d still wait, after %d requests (%v)", list.Total, len(hanging.Requests()), err)
	}
}

func TestBadSpecsAreRefusedWithTheirLine(t *testing.T) {
	b := newBed(t, "")
	github := "source:\n  type: github_actions\n  reference: octo/app/1\n"
	for spec, want := range map[string]string{
		"":                                       "a type: one of github_actions, job, probe, process",
		"source:\n  type: jenks":                 `:2: type: "jenks" is none of`,
		"source: {type: job}":                    ":1: reference: it is missing",
		"source: {type: job, reference: build}":  ":1: reference: write HOST/JOB",
		"source: {type: process, reference: -4}": "a PID above zero",
		"source: {type: probe, reference: vm}":   "reference: vm probe: this host has no vm",
		"source: {type: probe, reference: 'tcp:1', done_when: '('}":    "done_when: error parsing regexp",
		`source: {type: probe, reference: 'tcp:1', done_when: "a\nb"}`: "done_when: write it on one line",
		"source: {type: github_actions, reference: ../../1}":           "write OWNER/REPO/RUN_ID",
		github + "  host: web":                                                 ":4: host: a source of type github_actions has no use for it",
		github + "  api_url: http://ghe.example":                               ":4: api_url: it must be https",
		github + "  credential_ref: ghp_planted":                               ":4: ",
		github + "evrey: 1s":                                                   ":4: ",
		github + "every: 0s":                                                   ":4: every: it must be at least",
		github + "deadlines: {soft: 9h}":                                       ":4: the soft deadline (9h) is after",
		github + "actions:\n  on_failure:\n  - type: notify\n  - type: rerun":  ":7: on_failure: rerun needs the source's write_credential_ref",
		github + "actions:\n  on_failure:\n  - type: deploy":                   `:6: on_failure: an action of type "deploy" cannot run`,
		github + "actions:\n  on_success:\n  - type: rerun":                    ":6: on_success: only work that has failed",
		github + "actions:\n  on_stall:\n  - type: command":                    ":6: on_stall: no command to run",
		github + "actions:\n  on_stall:\n  - {type: notify, command: [x]}":     "notify has no use for command",
		github + "actions:\n  on_stall:\n  - {type: launch, risk: unattended}": ":6: ",
	} {
		_, err := b.parse("spec.yaml", []byte(spec), "")
		if err == nil || !strings.HasPrefix(err.Error(), "spec.yaml") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "planted") {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}
