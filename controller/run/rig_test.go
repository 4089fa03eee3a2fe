package run

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A rig is a run in a real store, whose driver and hosts the test plays. Each
// turn loads the run anew, as after a crash.
type rig struct {
	*Service
	t  *testing.T
	id string
	// ahead is added to the clock of a turn.
	ahead time.Duration
}

func newRig(t *testing.T, text string, inputs ...string) *rig {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "plan.yaml")
	text = strings.NewReplacer("JOB", "host: local, command: [work]", "\t", "  ").Replace(text)
	ok(t, os.WriteFile(path, []byte("name: test\n"+text), 0o600))
	api, err := controller.New(controller.Options{ConfigDir: dir, StateDir: dir})
	ok(t, err)
	db, err := store.Open(t.Context(), dir)
	ok(t, err)
	t.Cleanup(db.Close)
	p, err := plan.Read(path)
	ok(t, err)
	prepared, err := PreparePlan(api, p, Request{Inputs: pairs(inputs...)})
	ok(t, err)
	r := &rig{Service: New(api, db), t: t}
	status, err := r.Start(t.Context(), prepared)
	ok(t, err)
	ok(t, os.Remove(path))
	r.id = status.ID
	r.turn(nil)
	return r
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pairs(list ...string) map[string]string {
	values := map[string]string{}
	for _, pair := range list {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

func (r *rig) turn(news func(*state)) {
	r.t.Helper()
	ok(r.t, r.store.Write(r.t.Context(), func(tx *store.Tx) error {
		s, err := load(tx, r.id)
		if err != nil {
			return err
		}
		if s.now = s.now.Add(r.ahead); news != nil {
			news(s)
		}
		s.advance(true)
		s.applyDeadlines()
		return s.save(tx)
	}))
}

// tell reports on the running lane of a step, in any generation.
func (r *rig) tell(step string, index int, news report) {
	r.t.Helper()
	r.turn(func(s *state) {
		for lane := range s.running {
			if lane.stage.step.ID == step && lane.Index == index {
				s.take(lane.attemptID(), news)
				return
			}
		}
		r.t.Fatalf("%s[%d] is not running", step, index)
	})
}

func done(outputs ...string) report {
	return report{Status: controller.Done, Outputs: pairs(outputs...), ended: true}
}

func scored(score float64, passed bool) report {
	news := done()
	if news.Score, news.Checks = &score, []Check{{"local", "cmd:test", passed, "seen"}}; !passed {
		news.Status = controller.Failed
	}
	return news
}

var (
	failed      = report{Status: controller.Failed, Reason: "exit", ended: true}
	stopped     = report{Status: controller.Failed, Reason: "canceled", ended: true, stopped: true}
	unreachable = report{Status: controller.Unknown, Reason: "unreachable"}
)

func (r *rig) status() *Status {
	r.t.Helper()
	status, err := r.Status(r.t.Context(), r.id)
	ok(r.t, err)
	if status.CompletedAt.IsZero() == status.Status.Ended() {
		r.t.Fatalf("%s, completed at %v", status.Status, status.CompletedAt)
	}
	return status
}

// want checks the run, as in "running: a=succeeded b=running[succeeded running]".
func (r *rig) want(want string) {
	r.t.Helper()
	status := r.status()
	got := status.Outcome() + ":"
	for _, step := range status.Steps {
		var lanes []State
		for _, lane := range step.Lanes {
			lanes = append(lanes, lane.State)
		}
		if got += fmt.Sprintf(" %s=%s", step.ID, step.State); len(lanes) > 1 {
			got += fmt.Sprint(lanes)
		}
	}
	if got != want {
		r.t.Fatalf("got  %s (%s)\nwant %s", got, status.Reason, want)
	}
}

func (r *rig) lane(step string, index int) Node {
	r.t.Helper()
	page, err := r.Nodes(r.t.Context(), NodeFilter{Run: r.id, Step: step, Offset: index, Limit: 1})
	ok(r.t, err)
	return page.Nodes[0]
}

func (r *rig) wantCommand(step string, index int, want string) {
	r.t.Helper()
	if got := strings.Join(r.lane(step, index).Work.Command, "|"); got != want {
		r.t.Fatalf("%s runs %s, want %s", step, got, want)
	}
}

// did checks that a verb worked, and takes a turn.
func (r *rig) did(_ *Status, err error) {
	r.t.Helper()
	ok(r.t, err)
	r.turn(nil)
}

// refusal returns a check that a verb was refused in these words.
func (r *rig) refusal(pattern string) func(*Status, error) {
	return func(_ *Status, err error) {
		r.t.Helper()
		if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
			r.t.Fatalf("got %v, want %s", err, pattern)
		}
	}
}

func (r *rig) do(verb Verb, c Control) (*Status, error) {
	return r.Control(r.t.Context(), r.id, verb, c)
}

func on(step string, lane ...int) Control {
	c := Control{Step: step}
	if len(lane) > 0 {
		c.Lane = &lane[0]
	}
	return c
}

func (r *rig) answer(c Control, answer Answer) (*Status, error) {
	return r.Answer(r.t.Context(), r.id, Reply{Target: c.Target, Answer: answer})
}
