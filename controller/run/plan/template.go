package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

const opening, closing = "${{", "}}"

// A Template is text with ${{ expressions }} in it.
type Template struct {
	Text string
	// An expression stands between each two literals.
	literals    []string
	expressions []*expression
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Template) UnmarshalText(text []byte) error {
	t.Text = string(text)
	return nil
}

type expression struct {
	source  string
	program *vm.Program
	// late is true if it reads what only a run can know, and untrusted if a host
	// had a say in that.
	late, untrusted bool
	// secret is true if it is a secret input, and nothing more.
	secret bool
}

func (e *expression) String() string { return opening + " " + e.source + " " + closing }

const quoted = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`"

var (
	stringsAndBraces = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(quoted + `|[{}]`) })
	stringsAndNames  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(quoted + `|\b(steps|seed|inputs|outputs|counts)\.(\w+(?:-\w+)+)`)
	})
)

// split finds the expressions in the text.
func (t *Template) split() error {
	t.literals, t.expressions = nil, nil
	for rest := t.Text; ; {
		literal, after, found := strings.Cut(rest, opening)
		if t.literals = append(t.literals, literal); !found {
			return nil
		}
		end := expressionEnd(after)
		if end < 0 {
			return errors.New(opening + " is not closed by " + closing)
		}
		t.expressions = append(t.expressions, &expression{source: strings.TrimSpace(after[:end])})
		rest = after[end+len(closing):]
	}
}

// expressionEnd passes over the braces of strings, maps and predicates.
func expressionEnd(text string) int {
	for at, depth := 0, 0; ; {
		found := stringsAndBraces().FindStringIndex(text[at:])
		if found == nil {
			return -1
		}
		switch start := at + found[0]; {
		case depth == 0 && strings.HasPrefix(text[start:], closing):
			return start
		case text[start] == '{':
			depth++
		case text[start] == '}':
			depth--
		}
		at += found[1]
	}
}

// withHyphens keeps steps.sign-off from being a subtraction.
func withHyphens(source string) string {
	return stringsAndNames().ReplaceAllStringFunc(source, func(match string) string {
		if strings.ContainsAny(match[:1], "\"'`") {
			return match
		}
		group, name, _ := strings.Cut(match, ".")
		return group + `["` + name + `"]`
	})
}

// brief drops the library's drawing of the source.
func brief(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}

// sole returns the expression that is the whole template, or nil.
func (t *Template) sole() *expression {
	if len(t.expressions) == 1 && strings.TrimSpace(t.literals[0]+t.literals[1]) == "" {
		return t.expressions[0]
	}
	return nil
}

// Late reports whether the template reads what only a run can know.
func (t *Template) Late() bool {
	return t != nil && slices.ContainsFunc(t.expressions, func(e *expression) bool { return e.late })
}

// Untrusted reports whether a host has a say in the template's value.
func (t *Template) Untrusted() bool {
	return t != nil && slices.ContainsFunc(t.expressions, func(e *expression) bool { return e.untrusted })
}

// A Scope is what expressions read.
type Scope struct {
	// Names holds inputs, item, index, steps, seed, best, feedback and run.
	Names map[string]any
	// Early is true before a run, when late expressions stay as written.
	Early bool
	// Lanes is how many lanes the step has.
	Lanes int
}

func (e *expression) value(scope Scope) (any, error) {
	if e.late && scope.Early {
		return e.String(), nil
	}
	value, err := expr.Run(e.program, scope.Names)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e, brief(err))
	} else if value == nil {
		return nil, fmt.Errorf("%s has no value; ?? gives it a default", e)
	}
	return value, nil
}

// parts returns the literals with the values between them.
func (t *Template) parts(scope Scope) ([]string, error) {
	parts, size := []string{t.literals[0]}, 0
	for i, e := range t.expressions {
		value, err := e.value(scope)
		if err != nil {
			return nil, err
		}
		text := Text(value)
		if size += len(text); size > MaxValue {
			return nil, fmt.Errorf("%s is larger than %d KiB", e, MaxValue>>10)
		} else if strings.ContainsRune(text, 0) {
			return nil, fmt.Errorf("%s holds a NUL byte", e)
		}
		parts = append(parts, text, t.literals[i+1])
	}
	return parts, nil
}

// Holds evaluates a condition. A nil one holds.
func (t *Template) Holds(scope Scope) (bool, error) {
	if t == nil {
		return true, nil
	}
	value, err := t.sole().value(scope)
	holds, ok := value.(bool)
	if err == nil && !ok {
		err = fmt.Errorf("%s gives %.40q, which is not true or false", t.sole(), Text(value))
	}
	return holds, err
}

// Text is a value as it stands in text: a string as it is, a number in
// decimals, and anything else as JSON.
func Text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// FromJSON decodes valid JSON for expressions, with whole numbers as integers.
func FromJSON(data []byte) any {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // no JSON at all is nil
	return withNumbers(value)
}

func withNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(value.String()); err == nil {
			return whole
		} else if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return number
		}
	case []any:
		for i := range value {
			value[i] = withNumbers(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = withNumbers(value[key])
		}
	}
	return value
}
