package run

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
)

func TestFailFastCountsItsLanesApart(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, each: [1, 2, 3, 4, 5], window: 2, strategy: fail_fast, JOB}, {id: b, needs: a, JOB}]`)
	r.tell("a", 0, done())
	r.want("running: a=running[succeeded running running pending pending] b=pending")
	r.tell("a", 1, failed)
	r.tell("a", 2, stopped)
	r.want("failed: a=failed[succeeded failed canceled-by-strategy never-started never-started] b=never-started")
	if got := r.status().Steps[0].Counts; got != (LaneCounts{Total: 5, Succeeded: 1, Failed: 1, CanceledByStrategy: 1, NeverStarted: 2}) {
		t.Errorf("%+v", got)
	}
	r.refusal("would stop it at once")(r.do(VerbRequeue, on("a", 3)))
	r.did(r.do(VerbRequeue, on("a", 1)))
	r.want("running: a=running[succeeded running running pending pending] b=pending")
}

func TestAThresholdMetWithGapsIsPartial(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps:
- {id: a, each: [x, y, z], strategy: {best_effort: 60%}, JOB}
- {id: b, needs: a, each: "${{ steps.a.succeeded }}", host: next, command: [use, "${{ steps.a.outputs.v }}"]}`)
	r.tell("a", 0, unreachable)
	r.tell("a", 1, done("v=of y"))
	r.tell("a", 2, done("v=of z"))
	r.want("running: a=running[running succeeded succeeded] b=pending")
	r.did(r.do(VerbCancel, on("a", 0)))
	r.wantCommand("b", 1, "use|of z")
	r.tell("b", 0, done())
	r.tell("b", 1, done())
	r.want("done (partial): a=succeeded[running succeeded succeeded] b=succeeded[succeeded succeeded]")
	runs, _, err := r.List(t.Context(), Filter{Status: []Condition{Done}, Host: "local", Since: time.Now().Add(-time.Hour)})
	if err != nil || len(runs) != 1 || runs[0].Completion != Partial || runs[0].Stopping != 1 {
		t.Errorf("%+v, %v", runs, err)
	}
	for _, filter := range []Filter{{Status: []Condition{Failed}}, {Host: "other"}, {Plan: "other"}, {Origin: "web"}, {Since: time.Now().Add(time.Hour)}} {
		if _, total, err := r.List(t.Context(), filter); total != 0 || err != nil {
			t.Errorf("%+v picks %d: %v", filter, total, err)
		}
	}
}

func TestQuarantineAmendAndRequeue(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps:
- {id: a, JOB}
- {id: b, needs: a, retry: {attempts: 2, delay: 1h}, host: local, command: [use, "${{ steps.a.outputs.v }}"]}`)
	r.tell("a", 0, done("v=wrong"))
	amendment := Control{Step: "a", Key: "v", Value: "right", Reason: "a typo"}
	r.refusal("not parked")(r.do(VerbAmend, amendment))
	r.tell("b", 0, failed)
	if lane := r.lane("b", 0); lane.State != StatePending {
		t.Fatalf("the retry did not wait: %s", lane.State)
	}
	r.ahead = 2 * time.Hour
	r.turn(nil)
	r.tell("b", 0, failed)
	r.want("failed: a=succeeded b=quarantined")
	if all, err := r.Nodes(t.Context(), NodeFilter{}); err != nil || all.Total != 1 || !slices.Contains(all.Nodes[0].Verbs, VerbRequeue) {
		t.Errorf("%+v, %v", all, err)
	}
	r.did(r.do(VerbAmend, amendment))
	r.did(r.do(VerbRequeue, on("b")))
	r.wantCommand("b", 0, "use|right")
	if lane := r.lane("a", 0); *lane.Amendments[0].Original != "wrong" || lane.Attempts[0].Outputs["v"] != "wrong" {
		t.Errorf("%+v", lane)
	}
	r.tell("b", 0, done())
	r.want("done: a=succeeded b=succeeded")
}

func TestRoutesAndConditions(t *testing.T) {
	t.Parallel()
	const text = `inputs: {size: {type: number}}
steps:
- {id: pick, route: [{if: inputs.size > 9, to: big}, {if: inputs.size > 1, to: small}, {to: []}]}
- {id: big, JOB}
- {id: more, needs: big, JOB}
- {id: small, if: inputs.size == 2, JOB}
- {id: join, needs: [more, small], JOB}`
	r := newRig(t, text, "size=3")
	r.want("running: pick=succeeded big=not-taken more=not-taken small=skipped join=running")
	if cause := r.status().Steps[0].Reason; !strings.Contains(cause, "inputs.size > 1") {
		t.Errorf("the cause is %q", cause)
	}
	newRig(t, text, "size=0").want("no-op: pick=succeeded big=not-taken more=not-taken small=not-taken join=not-taken")
}

func TestEachLaneHasItsOwnQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps:
- {id: size, each: [x, y], ask: {question: "Size of ${{ item }}?", type: number, default: 1}}
- {id: make, needs: size, each: [x, y], review: "Go?", host: local, command: [make, "${{ steps.size.answer * 2 }}"]}`)
	r.refusal("2 open questions")(r.answer(on("size"), Answer{Decision: DecideAnswer}))
	r.refusal("not a number")(r.answer(on("size", 1), Answer{Decision: DecideAnswer, Value: new("big")}))
	r.refusal("needs a decision")(r.answer(on("size", 1), Answer{Value: new("1")}))
	r.refusal("takes no .approve")(r.answer(on("size", 1), Answer{Decision: DecideApprove}))
	r.did(r.answer(on("size", 1), Answer{Decision: DecideAnswer, Value: new("21"), By: "one"}))
	r.refusal(`already answered .* "21" by one`)(r.answer(on("size", 1), Answer{Decision: DecideAnswer, Value: new("5")}))
	r.did(r.answer(Control{}, Answer{Decision: DecideAnswer}))
	r.want("needs-approval: size=succeeded[succeeded succeeded] make=waiting[waiting waiting]")
	r.wantCommand("make", 1, "make|42")
	r.did(r.answer(on("make", 0), Answer{Decision: DecideEdit, Command: []string{"make", "a b"}}))
	r.wantCommand("make", 0, "make|a b")
	r.did(r.answer(on("make", 1), Answer{Decision: DecideReject}))
	r.tell("make", 0, stopped)
	r.want("blocked: size=succeeded[succeeded succeeded] make=rejected[canceled rejected]")
}

const revised = `inputs: {flavor: {default: plain}}
limits: {gate_revisions: 2, generations: 4}
steps:
- {id: setup, host: local, command: [setup, "${{ inputs.flavor }}"]}
- {id: build, needs: setup, host: local, command: [build, "${{ seed.build.outputs.v ?? 'none' }}", "${{ len(feedback.checks) }}", "${{ feedback.note }}"]}
- {id: test, needs: build, host: local, gate: {score: "cmd:test"}, revise: build, seed: best}
- {id: sign, needs: test, approve: "Good?", revise: build}`

func TestGenerationsKeepTheBestApart(t *testing.T) {
	t.Parallel()
	r := newRig(t, revised)
	r.tell("setup", 0, done())
	for i, want := range []string{"build|none|0|", "build|0|1|", "build|0|1|"} {
		r.wantCommand("build", 0, want)
		r.tell("build", 0, done(fmt.Sprint("v=", i)))
		r.tell("test", 0, scored(float64(5-i), false))
	}
	r.want("exhausted: setup=succeeded build=succeeded test=failed sign=never-started")
	if status := r.status(); *status.Best != 1 || status.Generations[2].Parent != 2 || status.Generations[2].Origin != OriginGate {
		t.Errorf("%+v", status.Generations)
	}

	rerun := Rerun{From: "build", FailedChecks: true}
	preview, err := r.PreviewRerun(t.Context(), r.id, rerun)
	if ok(t, err); fmt.Sprint(preview.Repeats, preview.Keeps, len(preview.Checks)) != "[build test sign] [setup] 1" || r.status().Generation != 3 {
		t.Errorf("%+v", preview)
	}
	r.did(r.Rerun(t.Context(), r.id, rerun))
	r.wantCommand("build", 0, "build|2|1|")
	r.tell("build", 0, done("v=3"))
	r.tell("test", 0, scored(9, true))
	r.refusal("limit of 4 generations")(r.answer(Control{}, Answer{Decision: DecideChanges}))

	parent := r.id
	fork, err := r.Fork(t.Context(), parent, Fork{Generation: 2})
	ok(t, err)
	if forks := r.status().Forks; len(forks) != 1 || forks[0] != (Ref{fork.ID, 2}) || *fork.ForkedFrom != (Ref{parent, 2}) {
		t.Errorf("%v and %v", forks, fork.ForkedFrom)
	}
	r.id = fork.ID
	r.turn(nil)
	r.wantCommand("build", 0, "build|1|0|")
	r.tell("build", 0, done("v=forked"))
	r.tell("test", 0, scored(9, true))
	diff, err := r.Diff(t.Context(), Ref{Run: parent}, Ref{Run: fork.ID})
	if ok(t, err); len(diff.Changes) != 2 || diff.Changes[1].Path != "steps.build.outputs.v" || *diff.Changes[1].B != "forked" {
		t.Errorf("%+v", diff.Changes)
	}
	r.did(r.answer(Control{}, Answer{Decision: DecideChanges, Note: "bluer"}))
	r.wantCommand("build", 0, "build|forked|0|bluer")

	fork, err = r.Fork(t.Context(), parent, Fork{Inputs: pairs("flavor=mint")})
	r.id = fork.ID
	r.did(fork, err)
	r.wantCommand("setup", 0, "setup|mint")
}

func TestANewGenerationWaitsForTheJobsOfTheOld(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, JOB}, {id: slow, needs: a, JOB}, {id: test, needs: a, host: local, gate: {checks: "cmd:x"}, revise: a}]`)
	r.tell("a", 0, done())
	r.tell("test", 0, scored(0, false))
	r.want("running: a=pending slow=pending test=pending")
	r.tell("slow", 0, done())
	r.want("running: a=running slow=pending test=pending")
}

func TestPauseAndCancel(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, each: [1, 2], window: 1, JOB}, {id: b, needs: a, JOB}]`)
	r.refusal("not paused")(r.do(VerbResume, Control{}))
	r.did(r.do(VerbPause, Control{}))
	r.tell("a", 0, done())
	r.want("paused: a=running[succeeded pending] b=pending")
	r.did(r.do(VerbResume, Control{}))
	r.did(r.do(VerbPause, Control{Step: "a", Cancel: true}))
	r.tell("a", 1, stopped)
	r.want("paused: a=running[succeeded pending] b=pending")
	r.did(r.do(VerbResume, on("a")))
	r.did(r.do(VerbCancel, Control{}))
	ended := r.status()
	r.tell("a", 1, done())
	r.did(r.do(VerbCancel, Control{}))
	r.want("canceled: a=canceled[succeeded succeeded] b=never-started")
	r.refusal("final")(r.Rerun(t.Context(), r.id, Rerun{From: "a"}))
	if status := r.status(); ended.Stopping != 1 || status.Busy || !status.CompletedAt.Equal(ended.CompletedAt) {
		t.Errorf("%+v, then %+v", ended.Summary, status.Summary)
	}
}

func TestBudgetPolicies(t *testing.T) {
	t.Parallel()
	spent := done()
	spent.Counts = map[string]float64{"tokens": 11}
	start := func(policy string) *rig {
		r := newRig(t, "limits: {budgets: {tokens: 10}, on_budget: "+policy+"}\nsteps: [{id: a, JOB}, {id: b, needs: a, JOB}]")
		r.tell("a", 0, spent)
		return r
	}
	start("warn").want("running: a=succeeded b=running")
	start("stop").want("exhausted: a=succeeded b=never-started")
	r := start("pause")
	r.want("paused: a=succeeded b=pending")
	r.refusal("past its budget")(r.do(VerbResume, Control{}))
	r.did(r.do(VerbResume, Control{Limits: pairs("budgets.tokens=20")}))
	r.want("running: a=succeeded b=running")
}

func TestWaitingForAPersonIsOffTheClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, "limits: {wall_clock: 1h, no_progress: 1h}\nsteps: [{id: a, approve: x}]")
	r.ahead = 24 * time.Hour
	r.turn(nil)
	r.want("needs-approval: a=waiting")
}

func TestAVerbRefusesTheTermsOfAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "steps: [{id: a, JOB}]")
	r.refusal("take limits")(r.do(VerbPause, Control{Limits: map[string]string{"window": "1"}}))
	r.refusal("takes cancel")(r.do(VerbCancel, Control{Cancel: true}))
	r.refusal("takes a key")(r.do(VerbCancel, Control{Key: "k"}))
	r.want("running: a=running")
}

// Whatever people and hosts do, a run never stands still without saying why, and
// the verbs that it lists are exactly those that work.
func TestARunAtRandomKeepsItsRules(t *testing.T) {
	t.Parallel()
	for seed := range int64(4) {
		random := rand.New(rand.NewSource(seed))
		r := newRig(t, `limits: {generations: 99, gate_revisions: 99}
steps:
- {id: a, each: [1, 2, 3], window: 2, strategy: fail_fast, retry: {attempts: 2}, JOB}
- {id: b, needs: a, each: [1, 2], strategy: {best_effort: 1}, review: x, JOB}
- {id: c, needs: a, host: local, gate: {checks: "cmd:x"}, revise: a}
- {id: d, needs: [b, c], approve: x}`)
		for range 60 {
			status := r.status()
			step := status.Steps[random.Intn(len(status.Steps))]
			c, listed := on(step.ID), step.Verbs
			if len(step.Lanes) > 0 && random.Intn(2) == 0 {
				lane := step.Lanes[random.Intn(len(step.Lanes))]
				c, listed = on(step.ID, lane.Index), lane.Verbs
			}
			verb := []Verb{VerbPause, VerbResume, VerbResume, VerbCancel, VerbRequeue, VerbRequeue}[random.Intn(6)]
			c.Cancel = random.Intn(2) == 0 && verb == VerbPause
			if _, err := r.do(verb, c); (err == nil) != slices.Contains(listed, verb) {
				t.Fatalf("seed %d: %s of %+v gave %v; the verbs were %v", seed, verb, c.Target, err, listed)
			}
			if open := r.status().Requests; len(open) > 0 {
				_, err := r.answer(Control{Target: open[0].Target}, Answer{Decision: DecideApprove})
				ok(t, err)
			}
			r.turn(func(s *state) { playHosts(s, random) })
			r.turn(func(s *state) {
				if s.Condition == Running && len(s.running) == 0 || s.Busy != (len(s.running) > 0) {
					t.Fatalf("seed %d: %s and busy=%v with %d lanes running", seed, s.Condition, s.Busy, len(s.running))
				}
				for _, stage := range s.currents() {
					if s.Condition == Done && stage.count().Succeeded < stage.step.Strategy.Needed(max(1, len(stage.lanes))) {
						t.Fatalf("seed %d: done, with %s at %+v", seed, stage.step.ID, stage.count())
					}
				}
			})
		}
	}
}

func playHosts(s *state, random *rand.Rand) {
	for _, step := range s.plan.Order {
		for _, stage := range s.stages[step.ID] {
			for _, lane := range stage.lanes {
				news := []report{done(), done(), done(), scored(0, false), unreachable, {Status: controller.Working}}[random.Intn(6)]
				if lane.Stop != "" && random.Intn(2) == 0 {
					news = stopped
				}
				s.take(lane.attemptID(), news)
			}
		}
	}
}
