package plan

import (
	"math/rand"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// fillWith fills in a step in whose keys VALUE is an input.
func fillWith(t *testing.T, keys, value string) (*Work, error) {
	t.Helper()
	step := mustParse(t, withStep("host: a, "+strings.ReplaceAll(keys, "VALUE", "${{ inputs.text }}"))).Step("s")
	return step.Fill(Scope{Names: map[string]any{"inputs": map[string]any{"text": value}}})
}

func TestAValueReachesAShellAsText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	pieces := []string{"'", `"`, `\`, "$", "`", "$(echo x)", ";", "\n", " ", "*", "#", "(", ")", "é", "a", "${jobmon_1}", "\nEOF\n"}
	random := rand.New(rand.NewSource(1))
	for _, code := range []string{
		`printf %s "<"VALUE">"`, `printf %s "<VALUE>"`, `printf %s '<VALUE>'`, `printf %s "$(printf %s '<'VALUE\>)"`,
		"# it's a comment\nprintf %s \\<VALUE'>'", `: "it's" \"; printf '<%s>' VALUE </dev/null`,
		"cat <<EOF # it's\n<VALUE>\nEOF", "cat <<-'EOF'\n\t<VALUE>\n\tEOF",
		": <<A <<\\B\nit's\nA\n\"$(exit 1)`\\\nB\nprintf '<%s>' VALUE $((1<<2)) | sed 's/<4>$//'",
	} {
		for range 10 {
			value := "a"
			for range random.Intn(6) {
				value += pieces[random.Intn(len(pieces))]
			}
			work := must(fillWith(t, "ready: "+Text([]string{"cmd:" + code})+", command: "+Text([]string{"sh", "-ec", code}), value))
			for _, script := range []string{strings.TrimPrefix(work.Ready[0].For(false), "cmd:"), work.Command[2]} {
				if got, err := exec.Command("sh", "-c", script).Output(); err != nil || strings.TrimSuffix(string(got), "\n") != "<"+value+">" {
					t.Errorf("%s printed %q, want %q: %v", script, got, value, err)
				}
			}
		}
	}
}

func TestAValueReachesPowerShellAsText(t *testing.T) {
	script := Script{Parts: []string{`Test-Path "C:\`, "a’;b", `\" ; echo 'it''s `, "$(c)", `'`}}
	const want = `$jobmon_1='a’’;b'; $jobmon_2='it''s $(c)'; Test-Path "C:\${jobmon_1}\" ; echo "${jobmon_2}"`
	if got := script.For(true); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhichArgumentsOfACommandAreAScript(t *testing.T) {
	for _, c := range []struct{ command, value, want string }{
		{`sh, -c, "VALUE"`, "make; make test", `sh|-c|make; make test`},
		{`sh, -c, "make VALUE"`, "v1.4-é", `sh|-c|make v1.4-é`},
		{`sh, -c, "make VALUE"`, "", `sh|-c|make `},
		{`sh, -c, "echo $((VALUE))"`, "4", `sh|-c|echo $((4))`},
		{`sh, -c, 'echo "$1"', sh, "VALUE"`, "a;b", `sh|-c|echo "$1"|sh|a;b`},
		{`sh, run.sh, -c, "x VALUE"`, "a;b", `sh|run.sh|-c|x a;b`},
		{`env, /bin/bash, --login, -co, pipefail, --, "x VALUE", y`, "a;b", `env|/bin/bash|--login|-co|pipefail|--|jobmon_1='a;b'; x "${jobmon_1}"|y`},
		{`pwsh, -NoProfile, -com, dir, "VALUE"`, `C:\x`, `pwsh|-NoProfile|-com|dir|C:\x`},
		{`PowerShell.exe, /Command, dir, "VALUE", -Force`, "a;b", `PowerShell.exe|/Command|$jobmon_1='a;b'; dir "${jobmon_1}" -Force`},
		{`pwsh, -File, x, -c, "x VALUE"`, "a;b", `pwsh|-File|x|-c|x a;b`},
		{`cmd, /C, dir, "VALUE"`, `C:\Program Files (x86)`, `cmd|/C|dir|C:\Program Files (x86)`},
		{`cmd, /C, dir, "VALUE"`, "a&b", "cmd would read as code"},
		{`sh, -c, "eval x VALUE"`, "a;b", "read as code by a further shell"},
	} {
		work, err := fillWith(t, "command: ["+c.command+"]", c.value)
		if got := strings.Join(work.Command, "|"); err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%s with %q: got %s (%v), want %s", c.command, c.value, got, err, c.want)
		}
	}
}

func TestAStoredPlanOpensWhereANewOneIsRefused(t *testing.T) {
	text := withStep(`host: a, command: [bash, --login, -c, "` + output + `"]`)
	if _, err := parse("plan.yaml", text, false); err == nil {
		t.Error("a host may write a script")
	}
	steps := map[string]any{"first-step": map[string]any{"outputs": map[string]any{"x": "a;b"}}}
	work := must(must(Restore("plan.yaml", text)).Step("s").Fill(Scope{Names: map[string]any{"steps": steps}}))
	if got := work.Command[3]; got != `jobmon_1='a;b'; "${jobmon_1}"` {
		t.Errorf("the script is %s", got)
	}
}
