package run

import (
	"strings"
	"testing"
	"time"

	"jobmon/controller"
)

func TestAPauseThatCannotReachItsJobFailsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, JOB}]`)
	r.tell("a", 0, unreachable)
	r.did(r.do(VerbPause, Control{Step: "a", Cancel: true}))
	r.want("paused: a=running")
	r.did(r.do(VerbResume, on("a")))
	r.want("running: a=running")
	r.tell("a", 0, stopped)
	r.tell("a", 0, done())
	r.want("done: a=succeeded")
}

func TestNothingStartsBesideAJobThatIsStillToBeStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, each: [one, two], host: "${{ item }}", command: [work]}]`)
	r.tell("a", 0, done())
	r.tell("a", 1, unreachable)
	r.did(r.do(VerbCancel, on("a", 1)))
	r.did(r.Rerun(t.Context(), r.id, Rerun{From: "a"}))
	r.want("running: a=running[running pending]")
	if status := r.status(); !strings.Contains(status.Steps[0].Lanes[1].Detail, ".a.1.1.1 has been stopped on two") {
		t.Errorf("the lane says %q", status.Steps[0].Lanes[1].Detail)
	}
	r.tell("a", 1, stopped)
	r.want("running: a=running[running running]")
}

func TestARequeueTakesInALaneThatIsStillBeingCanceled(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, JOB}]`)
	r.tell("a", 0, unreachable)
	r.did(r.do(VerbCancel, on("a")))
	r.want("failed: a=canceled")
	r.did(r.do(VerbRequeue, on("a")))
	r.want("running: a=running")
	r.tell("a", 0, stopped)
	r.tell("a", 0, done())
	r.want("done: a=succeeded")
}

func TestResumeGoesOnFromWhereALimitEndedTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, "limits: {budgets: {tokens: 10}, no_progress: 1h}\nsteps: [{id: a, JOB}, {id: b, needs: a, JOB}]")
	spent := done()
	spent.Counts = map[string]float64{"tokens": 11}
	r.tell("a", 0, spent)
	r.refusal("past its budget")(r.do(VerbResume, Control{}))
	r.want("exhausted: a=succeeded b=never-started")
	r.did(r.do(VerbResume, Control{Limits: pairs("budgets.tokens=20")}))
	r.ahead = 2 * time.Hour
	r.turn(nil)
	r.tell("b", 0, stopped)
	r.want("stalled: a=succeeded b=canceled")
	r.ahead = 0
	r.did(r.do(VerbResume, Control{}))
	r.want("running: a=succeeded b=running")

	r = newRig(t, "limits: {generations: 1}\n"+`steps: [{id: a, JOB}, {id: g, needs: a, host: local, gate: {checks: "cmd:x"}, revise: a}]`)
	r.tell("a", 0, done())
	r.tell("g", 0, scored(0, false))
	r.refusal("has ended exhausted")(r.do(VerbResume, Control{}))
}

func TestARequeueDoesNotCompleteStepsThatWentAheadWithoutIt(t *testing.T) {
	t.Parallel()
	start := func(next string) *rig {
		r := newRig(t, `steps: [{id: a, each: [1, 2], strategy: {best_effort: 1}, JOB}, {id: b, needs: a, `+next+`}]`)
		r.tell("a", 0, done())
		r.tell("a", 1, failed)
		return r
	}
	r := start(`each: "${{ steps.a.succeeded }}", JOB`)
	r.tell("b", 0, done())
	r.did(r.do(VerbRequeue, on("a")))
	r.tell("a", 1, done())
	r.want("done (partial): a=succeeded[succeeded succeeded] b=succeeded")
	r.did(r.Rerun(t.Context(), r.id, Rerun{From: "b"}))
	r.tell("b", 0, done())
	r.tell("b", 1, done())
	r.want("done: a=succeeded[succeeded succeeded] b=succeeded[succeeded succeeded]")

	r = start(`approve: Good`)
	r.did(r.do(VerbRequeue, on("a")))
	r.tell("a", 1, done())
	r.did(r.answer(on("b"), Answer{Decision: DecideApprove}))
	r.want("done: a=succeeded[succeeded succeeded] b=succeeded")
}

func TestAReaderGetsNoOtherItemsOutputs(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps:
- {id: a, each: [x], JOB}
- {id: b, needs: a, each: [x, y], host: local, command: [use, "${{ steps.a.outputs.v ?? 'none' }}"]}
- {id: c, needs: a, host: local, command: [use, "${{ steps.a.outputs.v }}"]}
- {id: d, needs: c, each: [x], host: local, command: [use, "${{ steps.c.outputs.v }}"]}`)
	r.tell("a", 0, done("v=of x"))
	r.wantCommand("b", 0, "use|of x")
	r.wantCommand("b", 1, "use|none")
	r.wantCommand("c", 0, "use|of x")
	r.tell("c", 0, done("v=of c"))
	r.wantCommand("d", 0, "use|of c")
}

var restarting = report{Status: controller.Working, Boot: "first"}

func TestARestartThatWasCutShortIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, host: lab, reboot: true, retry: {attempts: 2}}]`)
	r.tell("a", 0, restarting)
	r.did(r.do(VerbPause, Control{Step: "a", Cancel: true}))
	r.did(r.do(VerbResume, on("a")))
	notReady := failed
	notReady.Boot = "first"
	resumed := r.lane("a", 0).Attempts[1].Boot
	r.tell("a", 0, notReady)
	if retried := r.lane("a", 0).Attempts[2].Boot; resumed != "first" || retried != "" {
		t.Errorf("the resumed attempt ends boot %q, and the retry %q", resumed, retried)
	}
}

func TestANewGenerationWaitsForARestartOfTheOld(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, host: lab, command: [work]}, {id: b, needs: a, host: lab, reboot: true}]`)
	r.tell("a", 0, done())
	r.tell("b", 0, restarting)
	r.did(r.Rerun(t.Context(), r.id, Rerun{From: "a"}))
	r.want("running: a=pending b=pending")
	r.tell("b", 0, done())
	r.want("running: a=running b=pending")
}

func TestAnAnswerForAnOldGenerationDecidesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, approve: Good}]`)
	r.did(r.Rerun(t.Context(), r.id, Rerun{From: "a"}))
	r.refusal("withdrawn")(r.answer(Control{Step: "a", Generation: 1}, Answer{Decision: DecideApprove}))
	r.did(r.answer(Control{Step: "a", Generation: 2}, Answer{Decision: DecideApprove}))
	r.want("done: a=succeeded")
}

func TestANewLimitOnProgressCountsFromWhenItIsSet(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, JOB}]`)
	r.did(r.do(VerbPause, Control{}))
	r.ahead = time.Hour
	r.turn(func(s *state) { ok(t, s.control(VerbResume, Control{Limits: pairs("no_progress=10m")})) })
	r.want("running: a=running")
}

func TestFailedLanesHideNoStalledOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, each: "${{ 0..21 }}", JOB}]`)
	r.turn(func(s *state) {
		for _, lane := range s.current("a").lanes[:21] {
			s.take(lane.attemptID(), failed)
		}
	})
	r.tell("a", 21, report{Status: controller.Stalled})
	if shown := r.status().Steps[0].Lanes; len(shown) != shownLanes || shown[shownLanes-1].Index != 21 {
		t.Errorf("%d lanes are shown, up to lane %d", len(shown), shown[len(shown)-1].Index)
	}
}
