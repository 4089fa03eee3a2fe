package run

import (
	"strings"
	"testing"
	"time"
)

func TestAPauseThatCannotReachItsJobFailsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, `steps: [{id: a, JOB}]`)
	r.tell("a", 0, unreachable)
	r.did(r.do(VerbPause, Control{Target: Target{Step: "a"}, Cancel: true}))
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
