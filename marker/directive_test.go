package marker

import (
	"math"
	"testing"
	"time"
)

func TestParseDirective(t *testing.T) {
	phase := func(p Phase) Directive { return Directive{Verb: VerbPhase, Phase: p} }
	for _, c := range []struct {
		line    string
		want    Directive
		problem bool
	}{
		{line: "phase packages", want: phase(Phase{Name: "packages"})},
		{line: "phase packages expect=5m next=configure it", want: phase(Phase{"packages", 5 * time.Minute, "configure it"})},
		{line: `PHASE  big step next="smoke test" expect=90s`, want: phase(Phase{"big step", 90 * time.Second, "smoke test"})},
		{line: "phase soak expect=2d", want: phase(Phase{Name: "soak", Expect: 48 * time.Hour})},
		{line: "phase packages expect=5", want: phase(Phase{Name: "packages"}), problem: true},
		{line: "phase expect=5m", problem: true},
		{line: "progress 17 of 42 ", want: Directive{Verb: VerbProgress, Text: "17 of 42"}},
		{line: "progress", problem: true},
		{line: "error disk is gone", want: Directive{Verb: VerbError, Text: "disk is gone"}},
		{line: "error", want: Directive{Verb: VerbError, Text: "the job reported an error"}},
		{line: "output url=http://x/?a=b", want: Directive{Verb: VerbOutput, Key: "url", Text: "http://x/?a=b"}},
		{line: "output no value", problem: true},
		{line: "count tokens 1.5", want: Directive{Verb: VerbCount, Key: "tokens", Count: 1.5}},
		{line: "count tokens NaN", problem: true},
		{line: "done", problem: true},
	} {
		if got, err := ParseDirective(c.line); got != c.want || (err != nil) != c.problem {
			t.Errorf("%q: got %+v, %v", c.line, got, err)
		}
	}
}

func FuzzParseDirective(f *testing.F) {
	for _, line := range []string{"phase a expect=2000000h next=b", "count a 1e999", "output a=b", "progress x"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		got, err := ParseDirective(line)
		if err == nil && got.Verb == "" || got.Phase.Threshold(&Spec{StallAfter: 1}) <= 0 || math.IsInf(got.Count, 0) || math.IsNaN(got.Count) {
			t.Fatalf("%q: got %+v, %v", line, got, err)
		}
	})
}
