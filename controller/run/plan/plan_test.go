package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"jobmon/internal/yamlfile"
)

// prelude has five lines, and a step whose outputs come from a host.
const prelude = `name: test
inputs: {text: {default: x}, n: {type: number}, key: {type: secret}}
steps:
  - {id: first-step, host: a, command: [make]}
  - {id: other, host: a, command: [make]}
`

func mustParse(t *testing.T, text string) *Plan {
	t.Helper()
	p, err := parse("plan.yaml", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func withStep(keys string) string { return prelude + "  - {id: s, needs: first-step, " + keys + "}\n" }

const output = "${{ steps.first-step.outputs.x }}"

// badSteps holds, by what its error says, the keys of a step that is refused. A
// leading ! marks one that the schema refuses too.
var badSteps = map[string]string{
	`unknown key "comand"`:             `!host: a, comand: [x]`,
	`write all, fail_fast`:             `!each: [1], strategy: quick, approve: x`,
	`a share such as`:                  `!each: [1], strategy: {best_effort: 101%}, approve: x`,
	`has no unit`:                      `!host: a, command: [x], timeout: 5`,
	`command must be a list`:           `!host: a, command: make all`,
	`want fail, resume or verify`:      `!host: a, command: [x], on-reboot: never`,
	`retry needs attempts`:             `!host: a, command: [x], retry: {delay: 1s}`,
	`window must be at least 1`:        `!each: [1], window: 0, host: a, command: [x]`,
	`ask needs a question`:             `!ask: {type: number}`,
	`sudo: "yes" is not true or false`: `!host: a, command: [x], sudo: yes`,
	`grace: it must be greater`:        `host: a, command: [x], grace: 0`,
	`may not choose how a job`:         `host: a, command: [x], ok-exit: "` + output + `"`,
	`it does nothing`:                  `host: a`,
	`it needs a host`:                  `command: [x]`,
	`job steps take no approve`:        `host: a, command: [x], approve: y`,
	`strategy needs a list`:            `strategy: all, approve: x`,
	`max_width can be at most`:         `each: [1], max_width: 10001, approve: x`,
	`unknown input "txet"`:             `approve: "${{ inputs.txet }}"`,
	`unknown step "nope"`:              `approve: "${{ steps.nope.status }}"`,
	`add it to needs`:                  `approve: "${{ steps.other.status }}"`,
	`a step has no "output"`:           `approve: "${{ steps.first-step.output.x }}"`,
	`unknown name item`:                `approve: "${{ item }}"`,
	`is not closed`:                    `approve: "${{ 1 "`,
	`unexpected token`:                 `approve: "${{ 1 + }}"`,
	`mismatched types`:                 `approve: "${{ inputs.text + 1 }}"`,
	`must be followed by a name`:       `approve: "${{ toJSON(inputs) }}"`,
	`except the last`:                  `route: [{if: "true", to: []}]`,
	`would change nothing`:             `approve: x, revise: other`,
	`unknown probe`:                    `host: a, gate: {checks: [ping]}`,
	`a secret input can only`:          `host: a, command: [x, "${{ inputs.key }}"]`,
	`by reference, not by value`:       `host: a, command: [x], secret-env: {K: hunter2}`,
	`or an input of type secret`:       `host: a, command: [x], secret-env: {K: "env:` + output + `"}`,
	`may not choose the program`:       `host: a, command: ["` + output + `"]`,
	`may not choose a file`:            `each: "` + output + `", host: a, command: [x], upload: "${{ item }}"`,
	`may not choose a file to`:         `host: a, command: [x], upload: "${{ let s = steps.first-step; s.outputs.x }}"`,
	`may not choose an address`:        `host: a, ready: "http://` + output + `/"`,
	`may not choose a program`:         `host: a, ready: "local-cmd:true && ` + output + `"`,
	`part of a shell's script`:         `host: a, command: [bash, -ec, "echo ` + output + `"]`,
	`may not be part of a shell`:       `host: a, command: [sudo, bash, --login, -ceo, pipefail, "echo ` + output + `"]`,
	`write ${{ inputs.text }}`:         `each: inputs.text, approve: x`,
	`must be written out`:              `host: a, ready: "${{ inputs.text }}"`,
	`read as code by a further`:        `host: a, ready: "cmd:sh -c 'echo ${{ inputs.text }}'"`,
	`further shell, eval or arithme`:   `host: a, command: [x], cleanup: "echo $(( ${{ inputs.n }} ))"`,
}

var goodSteps = []string{
	`host: a, ready: true`,
	`host: a, command: [x], timeout: "${{ inputs.n }}m", sudo: "${{ inputs.n > 1 }}", on-reboot: "${{ inputs.text }}"`,
	`host: a, reboot: true, ready: [ssh, "tcp:${{ inputs.n }}", "https://a/` + output + `"], ready-timeout: 1d`,
	`each: "@web", window: 2, max_width: 9, strategy: {best_effort: 80%}, retry: {attempts: 2, delay: 5s}, host: "${{ item }}", command: [x, 1, true]`,
	`host: a, command: [sh, -c, 'echo "$1"', sh, "` + output + `"], name: n, dir: /, env: {A: 1}, secret-env: ["K=${{ inputs.key }}"], upload: f, sudo: true, ` +
		`run-as: system, timeout: 0, grace: 1s, ok-exit: [0, 2], stall-after: 1m, progress: "file:f", progress-regex: x, verify: ["tcp:80"], ` +
		`verify-timeout: 1m, cleanup: rm f, on-reboot: verify, max-attempts: 2, review: "Go?"`,
	`host: a, gate: {checks: "cmd:true", score: "cmd:echo 1", min_score: 0.5}, revise: first-step, seed: best`,
	`if: inputs.n > 1, route: [{if: "${{ any([1], {# > 0}) && '}}' != '' }}", to: other}, {to: []}]`,
	`ask: {question: Which?, type: enum, options: [a, b], default: a}`,
}

func TestABadPlanIsRefusedWithFileLineAndCause(t *testing.T) {
	plans := map[string]string{
		`^plan.yaml:3: step a: a cycle: a needs b needs a$`: "name: x\nsteps:\n- {id: a, needs: b, approve: x}\n- {id: b, needs: a, approve: x}",
		`^plan.yaml:6: step b: unknown step "c"`:            "name: x\nsteps:\n- id: b\n  approve: x\n  needs:\n  - c",
		`^plan.yaml:6: step OTHER: an earlier step`:         prelude + "  - {id: OTHER, approve: x}",
		`^plan.yaml:7: limit window: .* 1 to 10000`:         prelude + "limits:\n  window: 0",
		`^plan.yaml:2: input n: its default: .*number`:      "name: x\ninputs: {n: {type: number, default: x}}\nsteps: [{id: a, approve: x}]",
		`^plan.yaml:2: the plan has 501 steps`:              "name: x\nsteps:\n" + strings.Repeat("- {id: a}\n", MaxSteps+1),
	}
	plans[`^plan.yaml:6: .*put quotes around`] = withStep("host: a, command: [echo, ${{ inputs.text }}]")
	for cause, keys := range badSteps {
		plans[`^plan.yaml:6: .*`+regexp.QuoteMeta(cause)] = withStep(strings.TrimPrefix(keys, "!"))
	}
	for want, text := range plans {
		if _, err := parse("plan.yaml", text, false); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	published, err := os.ReadFile("../../../docs/plan.schema.json")
	if err != nil || !bytes.Equal(bytes.ReplaceAll(published, []byte("\r"), nil), Schema()) {
		t.Fatalf(`docs/plan.schema.json is not what "jobmon run schema" prints (%v)`, err)
	}
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/plan.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		var document any
		if _, err := yamlfile.Decode("plan.yaml", []byte(text), &document); err != nil {
			t.Fatal(err)
		}
		instance, _ := jsonschema.UnmarshalJSON(strings.NewReader(Text(document)))
		return schema.Validate(instance)
	}
	example, err := Read("../../../examples/lab/lab.yaml")
	if err != nil {
		t.Fatal(err)
	}
	good := []string{example.Source}
	for _, keys := range goodSteps {
		good = append(good, withStep(keys))
	}
	manual, err := os.ReadFile("../../../docs/plans.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\\s(name: .*?)```").FindAllSubmatch(manual, -1) {
		good = append(good, string(block[1]))
	}
	for _, text := range good {
		if mustParse(t, text); validate(text) != nil {
			t.Errorf("the schema refuses\n%s%v", text, validate(text))
		}
	}
	for _, keys := range badSteps {
		if keys, marked := strings.CutPrefix(keys, "!"); marked && validate(withStep(keys)) == nil {
			t.Errorf("the schema accepts %s", keys)
		}
	}
}

func TestInputsAreTyped(t *testing.T) {
	dir := t.TempDir()
	place := Place{Dir: dir, Hosts: func(argument string) ([]string, error) { return strings.Split(argument, ","), nil }}
	t.Setenv("TEST_KEY", "s3cret")
	for _, c := range []struct{ field, text, want string }{
		{"default: 1.10", "", `"1.10"`},
		{"type: number", " 1e3", "1000"},
		{"type: number", "9007199254740993", "9007199254740993"},
		{"type: number", "NaN", "not a number"},
		{"type: boolean", "Yes", "true"},
		{"type: enum, options: [a, b]", "a\r", `"a"`},
		{"type: enum, options: [a, b]", "c", "not one of a, b"},
		{"type: json, default: {a: [1, x]}", "", `{"a":[1,"x"]}`},
		{"type: json", "{", "not JSON"},
		{"type: hosts, default: [a, b]", "", `["a","b"]`},
		{"type: hosts", "", `[]`},
		{"type: hosts, required: true, default: []", "", "required"},
		{"type: host", "a,b", "means 2 hosts"},
		{"type: file", ".", string(must(json.Marshal(dir)))},
		{"type: file", "absent", filepath.Join(dir, "absent")},
		{"type: secret", "env:TEST_KEY", `"env:TEST_KEY"`},
		{"type: secret", "env:TEST_UNSET", "not set"},
		{"required: true", "", "required"},
	} {
		p, given := mustParse(t, "name: x\ninputs: {v: {"+c.field+"}}\nsteps: [{id: a, approve: x}]"), map[string]string{}
		if c.text != "" {
			given["v"] = c.text
		}
		inputs, err := p.Bind(given, place)
		if fault, ok := errors.AsType[*InputError](err); ok {
			if !strings.Contains(fault.Reason, c.want) || fault.Field != "v" {
				t.Errorf("%v: %v", c, err)
			}
		} else if got := string(must(json.Marshal(p.Values(inputs)["v"]))); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestLaunchOptionsTakeExpressions(t *testing.T) {
	step := mustParse(t, withStep(`host: a, command: [x], timeout: "${{ inputs.n }}m", sudo: "${{ inputs.n > 1 }}", `+
		`ok-exit: [0, "${{ inputs.n }}"], grace: 3s, ready-timeout: "${{ inputs.text }}"`)).Step("s")
	fill := func(text string) (*Work, error) {
		return step.Fill(Scope{Names: map[string]any{"inputs": map[string]any{"n": 2, "text": text}}})
	}
	work, err := fill("1h")
	if err != nil {
		t.Fatal(err)
	}
	job := work.Job(false)
	if got := fmt.Sprint(job.Timeout, job.Sudo, job.OKExit, job.Grace, job.ReadyTimeout); got != "2m0s true [0 2] 3s 1h0m0s" {
		t.Errorf("the job has %s", got)
	}
	if _, err := fill("5"); err == nil || !strings.HasPrefix(err.Error(), "ready-timeout: ") {
		t.Errorf("a duration without a unit gave %v", err)
	}
}
