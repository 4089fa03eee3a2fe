package plan

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"jobmon/internal/yamlfile"
)

func TestAPlanSavedAsUTF16(t *testing.T) {
	read := func(text string) (*Plan, error) {
		path := filepath.Join(t.TempDir(), "plan.yaml")
		saved := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(path)
	}
	p := must(read(withStep("approve: Prêt?")))
	if got := must(Restore(p.Path, p.Source)).Step("s").Approve.Text; got != "Prêt?" {
		t.Errorf("the question is %q", got)
	}
	for want, text := range map[string]string{
		"put quotes around": withStep("host: a, command: [echo, ${{ inputs.text }}]"),
		// The file is within the limit, and the text that a run would have to read again is not.
		"larger than 1 MiB": prelude + "# " + strings.Repeat("語", yamlfile.MaxSize/3),
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAStoredPlanIsNotRefusedForItsTyping(t *testing.T) {
	source := prelude + "  - id: s\n    approve: “Good?”\n"
	if _, err := parse("plan.yaml", source, false); err == nil || !strings.Contains(err.Error(), "curly") {
		t.Errorf("a new plan gives %v", err)
	}
	if got := must(Restore("plan.yaml", source)).Step("s").Approve.Text; got != "“Good?”" {
		t.Errorf("the question is %q", got)
	}
}

// A plan is refused with its line, or else it can be stored, read again and filled in.
func FuzzPlan(f *testing.F) {
	f.Add(must(Read("../../../examples/lab/lab.yaml")).Source, "1.4")
	f.Add(withStep(`host: a, command: [sh, -c, "cat <<'E'\n${{ inputs.text }}\nE\n'${{ inputs.text }}'"], cleanup: "\"$(${{ inputs.text }})\""`), "it's")
	f.Add(withStep(`each: "${{ split(inputs.text, ',') }}", host: a, command: [pwsh, -c, x, "'${{ item }}'"]`), "a b,c")
	for _, keys := range goodSteps {
		f.Add(withStep(keys), "2")
	}
	for _, keys := range badSteps {
		f.Add(withStep(strings.TrimPrefix(keys, "!")), "x")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		p, err := parse("plan.yaml", text, false)
		if err != nil {
			if fault, ok := errors.AsType[*yamlfile.Error](err); !ok || fault.Line < 1 {
				t.Fatalf("no line in %v", err)
			}
			return
		}
		if p, err = Restore(p.Path, p.Source); err != nil || len(p.Order) != len(p.Steps) {
			t.Fatalf("the stored plan: %v", err)
		}
		LimitsOf(must(p.Override(nil, nil)))
		var inputs []Setting
		for name, input := range p.Inputs {
			if accepted, err := input.canonical(value); err == nil {
				inputs = append(inputs, Setting{Name: name, Value: accepted})
			}
		}
		for _, step := range p.Order {
			for _, early := range []bool{true, false} {
				fillFirstLane(t, step, Scope{Names: map[string]any{"inputs": p.Values(inputs)}, Early: early})
			}
		}
	})
}

func fillFirstLane(t *testing.T, step *Step, scope Scope) {
	_, _ = step.If.Holds(scope)
	for _, branch := range step.Route {
		_, _ = branch.If.Holds(scope)
	}
	items, err := step.Items(scope, []string{"a"})
	if err != nil || len(items) == 0 {
		return
	}
	scope.Names["item"], scope.Names["index"] = FromJSON(items[0]), 0
	if work, err := step.Fill(scope); err == nil {
		ForShell(work.Scripts(), false)
		if job := work.Job(true); (step.Kind == KindJob) != (len(job.Command) > 0) || step.Kind.OnHost() != (work.Host != "") {
			t.Fatalf("%s step %s has the work %+v", step.Kind, step.ID, work)
		}
	}
}
