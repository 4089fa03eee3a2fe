package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"jobmon/internal/secret"
	"jobmon/readiness"
)

// A rule refuses a compiled template that does not suit its place.
type rule func(*Template) error

// checkTemplates compiles a step's templates, each under the rule of its place.
func (c *checker) checkTemplates(step *Step) (err error) {
	inLane := false
	check := func(t *Template, suits rule, path ...any) {
		if t == nil || err != nil {
			return
		}
		fault := c.compile(step, t, inLane)
		if fault == nil && path[0] != "secret-env" && slices.ContainsFunc(t.expressions, func(e *expression) bool { return e.secret }) {
			fault = errSecretUse
		}
		if fault == nil && suits != nil && !c.stored {
			fault = suits(t)
		}
		if fault != nil {
			err = c.At(step, fmt.Errorf("%s: %w", path[0], fault), path...)
		}
	}
	checkAll := func(list []*Template, suits rule, path ...any) {
		for i, t := range list {
			check(t, suits, append(path, i)...)
		}
	}
	check(asCondition(step.If), isOneExpression, "if")
	for i, branch := range step.Route {
		check(asCondition(branch.If), isOneExpression, "route", i, "if")
	}
	if step.Each != nil && step.Each.Hosts() == "" {
		check(step.Each.From, isOneExpression, "each")
	} else if step.Each != nil {
		check(step.Each.From, c.isNoBareExpression, "each")
	}

	inLane = true
	check(step.Host, nil, "host")
	written := make([]string, len(step.Command))
	for i, argument := range step.Command {
		written[i] = argument.Text
	}
	_, script, _ := findScript(written)
	for i, argument := range step.Command {
		check(argument, func(t *Template) error { return checkArgument(t, i, script) }, "command", i)
	}
	check(step.Name, nil, "name")
	check(step.Dir, nil, "dir")
	for _, name := range slices.Sorted(maps.Keys(step.Env)) {
		check(step.Env[name], nil, "env", name)
	}
	for _, name := range slices.Sorted(maps.Keys(step.SecretEnv)) {
		check(step.SecretEnv[name], isSecret, "secret-env", name)
	}
	for key, t := range step.options() {
		check(t, func(t *Template) error { return checkOption(key, t) }, key)
	}
	checkAll(step.Upload, func(t *Template) error { return trusted(t, "choose a file to upload") }, "upload")
	check(step.Progress, checkProbe, "progress")
	checkAll(step.Verify, checkProbe, "verify")
	check(step.Cleanup, func(t *Template) error { return checkScript(t, false) }, "cleanup")
	check(step.Review, nil, "review")
	check(step.Approve, nil, "approve")
	if step.Ready != nil {
		checkAll(step.Ready.List, checkProbe, "ready")
	}
	if step.Gate != nil {
		checkAll(step.Gate.Checks, checkProbe, "gate", "checks")
		check(step.Gate.Score, checkProbe, "gate", "score")
	}
	if step.Ask != nil {
		check(step.Ask.Question, nil, "ask", "question")
	}
	return err
}

// asCondition lets a condition be written without its braces.
func asCondition(t *Template) *Template {
	if t != nil && !strings.Contains(t.Text, opening) {
		t.Text = (&expression{source: t.Text}).String()
	}
	return t
}

func isOneExpression(t *Template) error {
	if t.sole() == nil {
		return errors.New("write one expression, with no text around it")
	}
	return nil
}

// isNoBareExpression keeps "each: inputs.hosts" from naming a host of that name.
func (c *checker) isNoBareExpression(t *Template) error {
	group, rest, _ := strings.Cut(t.Text, ".")
	if name, _, _ := strings.Cut(rest, "."); group == "inputs" && c.Inputs[name] != nil || group == "steps" && c.byID[name] != nil {
		return fmt.Errorf("without braces this is a host's name: write %s", &expression{source: t.Text})
	}
	return nil
}

func isSecret(t *Template) error {
	if len(t.expressions) == 0 {
		_, err := secret.ParseRef(t.Text)
		return err
	} else if e := t.sole(); e == nil || !e.secret {
		return errors.New("write a reference such as env:NAME, or an input of type secret")
	}
	return nil
}

func trusted(t *Template, deed string) error {
	if t.Untrusted() {
		return errors.New("what a host reports may not " + deed)
	}
	return nil
}

var (
	// shellCode matches text that ends within code for a further shell.
	shellCode = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[\s/\\:;&|(])((eval|iex|invoke-expression)\s[^;\n]*|` +
			`((ba|da|z|k|a)?sh|pwsh|powershell|cmd)(\.exe)?\s+([-/]\w+\s+(\w+\s+)?)*(-\w*c|-command|/c)\s+("[^"]*|'[^']*|\S*))$|\$\(\([^)]*$`)
	})
	// programName matches text that ends within the name of a program to run.
	programName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(^[^:]*:|[;&|(\n`])\\s*[\"']?[\\w./-]*$") })
	// urlPath matches text that has left a URL's address behind.
	urlPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^\s*https?://[^/?#]+/`) })
)

// checkArgument is the rule for the argument at an index, in a command whose script is at another.
func checkArgument(t *Template, index, script int) error {
	switch index {
	case 0:
		return trusted(t, "choose the program")
	case script:
		return trusted(t, `be part of a shell's script: pass it in env, or as a further argument and read "$1"`)
	}
	return nil
}

func errReadAsCode(e *expression) error {
	return fmt.Errorf("%s would be read as code by a further shell, eval or arithmetic", e)
}

// upTo returns the text before an expression, with a word for each earlier one.
func (t *Template) upTo(index int) string { return strings.Join(t.literals[:index+1], "1") }

func checkScript(t *Template, local bool) error {
	if len(t.Text) > 16<<10 {
		return errors.New("it is longer than 16 KiB")
	}
	for i, e := range t.expressions {
		if shellCode().MatchString(t.upTo(i)) {
			return errReadAsCode(e)
		} else if local && e.untrusted && programName().MatchString(t.upTo(i)) {
			return errors.New("what a host reports may not choose a program to run on this machine")
		}
	}
	return nil
}

// kindOf returns a probe's kind, if that is written out.
func kindOf(t *Template) string {
	kind, _, _ := strings.Cut(t.literals[0], ":")
	return strings.ToLower(strings.TrimSpace(kind))
}

func checkProbe(t *Template) error {
	if len(t.expressions) == 0 {
		_, err := readiness.Parse(t.Text)
		return err
	} else if !strings.Contains(t.literals[0], ":") {
		return errors.New("a probe's kind, such as cmd: or file:, must be written out before any expression")
	}
	switch kind := kindOf(t); kind {
	case readiness.KindCmd, readiness.KindLocalCmd:
		return checkScript(t, kind == readiness.KindLocalCmd)
	case readiness.KindFile, readiness.KindDir:
		return nil
	case readiness.KindTCP, readiness.KindHTTP, "https":
		for i, e := range t.expressions {
			if e.untrusted && !urlPath().MatchString(t.upTo(i)) {
				return errors.New("what a host reports may not choose an address to probe")
			}
		}
		return nil
	}
	_, err := readiness.Parse(t.Text)
	return cmp.Or(err, errors.New("this probe takes no value"))
}
