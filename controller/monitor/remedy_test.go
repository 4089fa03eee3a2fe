package monitor

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor/monitortest"
	"jobmon/controller/store"
)

const rerunOnFailure = "actions: {on_failure: [{type: collect_logs}, {type: rerun}]}"

func (b *bed) wantReruns(runID string, want int) {
	b.t.Helper()
	if got := b.github.Change(runID, nil).Reruns; got != want {
		b.t.Errorf("%d reruns, want %d", got, want)
	}
}

func TestThreeRerunsExhaustAndRetryRevives(t *testing.T) {
	b := newBed(t, "")
	id, runID := b.watch(run{Conclusion: "failure", AfterRerun: "failure"}, rerunOnFailure)
	b.awaitState(id, Waiting)
	if m := b.awaitChecks(id); m.Remedies != 0 || count(m, eventLogs) != 1 {
		t.Errorf("while it waits: %d remedies, %v", m.Remedies, eventsOf(m))
	}
	b.wantReruns(runID, 0)
	if _, err := b.Retry(t.Context(), id, "ann"); !errors.As(err, new(*StateError)) {
		t.Errorf("retry while it waits: %v", err)
	}
	for range maxRemedies {
		if _, err := b.Approve(t.Context(), id, b.approveNext(id), "bob"); !errors.As(err, new(*store.ClosedError)) {
			t.Errorf("a second approval: %v", err)
		}
	}
	b.awaitState(id, Exhausted)
	b.wantReruns(runID, 3)
	b.github.Change(runID, func(r *run) { r.AfterRerun = "success" })
	_, err := b.Retry(t.Context(), id, "ann")
	b.check(err)
	b.approveNext(id)
	if m := b.awaitState(id, Finished); m.Status != controller.Done || m.Attempt != 5 {
		t.Errorf("attempt %d is %s", m.Attempt, m.Status)
	}
	b.wantSaid(id, append(slices.Repeat([]string{EventSettled, EventNeedsApproval}, 3), EventSettled, EventGaveUp, EventNeedsApproval, EventSettled)...)
}

func TestRerunThatCannotBeSentIsNoVerdictAndIsNotRepeated(t *testing.T) {
	b := newBed(t, "")
	id, _ := b.watch(run{Conclusion: "failure"}, rerunOnFailure)
	arrived := make(chan bool, 10)
	b.github.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost {
			return false
		}
		if arrived <- true; len(arrived) > 1 {
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	b.approveNext(id)
	b.approveNext(id)
	b.await(id, "the second rerun", func(Monitor) bool { return len(arrived) == 2 })
	b.stop()
	b.start()
	m := b.await(id, "the third request", func(m Monitor) bool { return len(m.Requests) == 1 })
	if len(arrived) != 2 || m.Remedies != 2 || m.Attempt != 1 || count(m, eventActFailed) != 2 || count(m, EventSettled) != 1 {
		t.Errorf("%d were sent: %v", len(arrived), eventsOf(m))
	}
}

func TestApprovalIsPinnedToItsAttempt(t *testing.T) {
	b := newBed(t, "")
	restart := func(r *run) { r.Attempt, r.Conclusion = r.Attempt+1, "" }
	id, runID := b.watch(run{Conclusion: "failure"}, rerunOnFailure)
	stale := b.awaitState(id, Waiting).Requests[0].ID
	b.github.Change(runID, restart)
	b.awaitStatus(id, controller.Working, "")
	if _, err := b.Approve(t.Context(), id, stale, "ann"); !errors.As(err, new(*store.ClosedError)) {
		t.Errorf("approving what has been overtaken: %v", err)
	}
	b.github.Change(runID, func(r *run) { r.Conclusion = "failure" })
	b.awaitState(id, Waiting)
	b.stop()
	b.approveNext(id)
	b.github.Change(runID, restart)
	b.start()
	b.await(id, "attempt 3", func(m Monitor) bool { return m.Attempt == 3 })
	b.wantReruns(runID, 0)
}

func TestWhatAPersonEndsGetsNoRemedy(t *testing.T) {
	b := newBed(t, "")
	canceled, _ := b.watch(run{Conclusion: "cancelled"}, rerunOnFailure)
	if m := b.awaitState(canceled, Finished); m.Reason != controller.ReasonCanceled || len(m.PastRequests) > 0 || m.Attention != "" {
		t.Errorf("%+v", m)
	}
	rejected, rejectedRun := b.watch(run{Conclusion: "failure"}, rerunOnFailure)
	_, err := b.Reject(t.Context(), rejected, b.awaitState(rejected, Waiting).Requests[0].ID, "ann")
	b.check(err)
	b.awaitState(rejected, Finished)
	b.wantReruns(rejectedRun, 0)

	dropped, droppedRun := b.watch(run{Conclusion: "failure"}, rerunOnFailure)
	b.awaitState(dropped, Waiting)
	b.stop()
	b.approveNext(dropped)
	m, err := b.Cancel(t.Context(), dropped, "ann")
	if b.check(err); m.State != Canceled || !m.NextCheck.IsZero() || m.PastRequests[0].State != store.Withdrawn {
		t.Errorf("%+v", m)
	}
	b.wantReruns(droppedRun, 0)
}

func TestStallsRemedyIsWithdrawnWhenProgressResumes(t *testing.T) {
	b := newBed(t, "")
	id, runID := b.watch(run{Started: time.Now().Add(-time.Hour)}, "actions: {on_stall: [{type: command, command: [kick]}]}")
	b.awaitState(id, Waiting)
	b.github.Change(runID, func(r *run) { r.Steps++ })
	if m := b.awaitState(id, Watching); m.PastRequests[0].State != store.Withdrawn {
		t.Errorf("%+v", m.PastRequests)
	}
	b.wantSaid(id, EventStalled, EventNeedsApproval, EventResumed)
}

func TestUnknownActionCannotRunEvenIfApproved(t *testing.T) {
	b := newBed(t, "")
	var id string
	b.check(b.store.Write(t.Context(), func(tx *store.Tx) (err error) {
		id, err = Register(tx, "key", Spec{
			Source:  SourceSpec{Type: TypeGitHub, Reference: "octo/app/" + b.github.Add(run{Conclusion: "success"}), APIURL: b.github.URL, CredentialRef: "env:GH_READ"},
			Actions: Actions{OnSuccess: []Action{{Type: "deploy", Command: []string{"true"}}}},
		})
		return err
	}))
	b.approveNext(id)
	if m := b.awaitState(id, Finished); count(m, eventActFailed) != 1 || !strings.Contains(string(m.PastRequests[0].Action), `"risk":"forbidden"`) {
		t.Errorf("%v", eventsOf(m))
	}
}

func advisor(model *monitortest.Recorder, enabled bool) string {
	return fmt.Sprintf("advisor: {enabled: %t, url: %s/v1, model: m, api_key_ref: env:MODEL_KEY}", enabled, model.URL)
}

func TestAdviceThatChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		content, event string
		asked          int
	}{
		"off":        {`{"action": "rerun"}`, EventSettled, 0},
		"none":       {`{"action": "none", "reason": "a real bug"}`, eventAdvice, 1},
		"parameters": {`{"action": "rerun", "command": ["x"]}`, eventNoAdvice, 1},
		"not spec's": {`{"action": "command"}`, eventNoAdvice, 1},
		"prose":      {`Try again!`, eventNoAdvice, 1},
		"down":       {"", eventNoAdvice, 1},
	} {
		t.Run(name, func(t *testing.T) {
			model := monitortest.NewModel(t, c.content)
			if name == "down" {
				model.Refuse(http.StatusInternalServerError, "")
			}
			b := newBed(t, advisor(model, name != "off"))
			id, _ := b.watch(run{Conclusion: "failure"}, "")
			if m := b.awaitState(id, Finished); len(model.Requests()) != c.asked || count(m, c.event) != 1 || len(m.PastRequests) > 0 || m.Status != controller.Failed {
				t.Errorf("asked %d times: %v", len(model.Requests()), eventsOf(m))
			}
		})
	}
}

func TestAdviceFollowsTheSpecsRemediesAndNoSecretLeaks(t *testing.T) {
	model := monitortest.NewModel(t, "```json\n"+`{"action": "rerun", "reason": "flaky; your key is `+modelKey+`"}`+"\n```")
	b := newBed(t, advisor(model, true))
	// Each cut of the log's length falls within a token.
	log := strings.Repeat(monitortest.ReadToken+" "+monitortest.WriteToken, 20_000) +
		"\nDB_PASSWORD=planted-1\ncurl https://me:planted-2@x.example ghp_planted3plantedplanted\n\x1b[31mthe test timed out"
	id, runID := b.watch(run{Conclusion: "failure", AfterRerun: "failure", Log: log}, rerunOnFailure)
	b.awaitState(id, Waiting)
	if len(model.Requests()) > 0 {
		t.Error("the model was asked before the spec's remedy had failed")
	}
	b.approveNext(id)
	b.await(id, "advice", func(m Monitor) bool { return len(m.Requests) == 1 && strings.Contains(m.Requests[0].Prompt, "model") })
	b.awaitChecks(id)
	b.wantReruns(runID, 1)
	asked := model.Requests()
	if len(asked) != 1 || len(asked[0].Body) > 2*maxAdviceLogs || !strings.Contains(asked[0].Body, "the test timed out") {
		t.Fatalf("the model got %+v", asked)
	}
	b.github.Refuse(http.StatusUnauthorized, "Bad credentials: "+monitortest.ReadToken)
	b.approveNext(id)
	b.await(id, "the refusal", func(m Monitor) bool { return count(m, eventActFailed) == 1 })
	b.stop()
	b.store.Close()

	places := map[string]string{}
	for _, pattern := range []string{"jobmon.db*", "log"} {
		paths, _ := filepath.Glob(filepath.Join(b.store.Dir(), pattern))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			b.check(err)
			places[filepath.Base(path)] = string(content)
		}
	}
	for name, server := range map[string]*monitortest.Recorder{"github": b.github.Recorder, "storage": b.github.Storage, "model": model, "webhook": b.hook.Recorder} {
		for _, r := range server.Requests() {
			own := map[string]string{"githubGET": monitortest.ReadToken, "githubPOST": monitortest.WriteToken, "modelPOST": modelKey}[name+r.Method]
			if r.Header.Get("Authorization") == "Bearer "+own {
				r.Header.Del("Authorization")
			}
			places[name] += fmt.Sprint(strings.TrimPrefix(r.URL, "/planted-hook-path"), r.Header, r.Body)
		}
	}
	if len(places) < 6 || !strings.Contains(places["jobmon.db"], "the test timed out") {
		t.Errorf("only %d places were searched", len(places))
	}
	for place, content := range places {
		for _, part := range []string{"planted", "7f3a9c1e", "b8d2e640", "51c07aa3"} {
			if i := strings.Index(content, part); i >= 0 {
				t.Errorf("%s holds %q", place, content[max(0, i-40):min(len(content), i+40)])
			}
		}
	}
}
