package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type common struct {
	Every Duration `yaml:"every"`
}

// words is one word or a list of them.
type words []string

func (w *words) UnmarshalYAML(decode func(any) error) error {
	var one string
	if decode(&one) == nil {
		*w = words{one}
		return nil
	}
	return decode((*[]string)(w))
}

type sample struct {
	Common common            `yaml:",inline"`
	Name   string            `yaml:"name"`
	Count  int               `yaml:"count"`
	Ratio  float64           `yaml:"ratio"`
	On     bool              `yaml:"on"`
	List   []string          `yaml:"list"`
	Words  words             `yaml:"words"`
	Any    any               `yaml:"any"`
	Named  map[string]sample `yaml:"named"`
	Next   *sample           `yaml:"next"`
}

const sampleText = `# comment
---
name: |
  é
  two
every: 1d2h
count: 010
ratio: 0.5
on: True
list:
- 1.10
- 007
- "null"
words: one
any: {a: [x, true, ~]}
named:
  101: &base {name: base, count: 1, words: [a, b]}
  other:
    count: 2
    <<: *base
next:
`

func TestEveryWayOfSavingGivesTheSameValue(t *testing.T) {
	want := sample{
		Common: common{Duration(26 * time.Hour)}, Name: "é\ntwo\n", Count: 10, Ratio: 0.5, On: true,
		List: []string{"1.10", "007", "null"}, Words: words{"one"}, Any: map[string]any{"a": []any{"x", true, nil}},
		Named: map[string]sample{
			"101":   {Name: "base", Count: 1, Words: words{"a", "b"}},
			"other": {Name: "base", Count: 2, Words: words{"a", "b"}},
		},
	}
	crlf := strings.ReplaceAll(sampleText, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"plain": sampleText, "BOM and CRLF": "\uFEFF" + crlf, "UTF-16": utf16} {
		var got sample
		file, err := Decode("f", []byte(text), &got)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
		for line, path := range map[int][]any{12: {"list", 1}, 19: {"named", "other", "count"}, 18: {"named", "other", "absent"}} {
			if got, want := file.At(errors.New("bad"), path...).Error(), fmt.Sprintf("f:%d: bad", line); got != want {
				t.Errorf("%s: %v: got %q, want %q", name, path, got, want)
			}
		}
	}
}

func TestAnEmptyFileChangesNothing(t *testing.T) {
	for _, text := range []string{"", "# only\n", "---\n", "%YAML 1.2\n---\nname:\n...\n"} {
		got := sample{Name: "default"}
		if _, err := Decode("f", []byte(text), &got); err != nil || got.Name != "default" {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func repeat(count int, line func(int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

func TestSlipsOfTyping(t *testing.T) {
	for text, want := range map[string]string{
		"count: 1\nname: rm a\tb":             "f:2: a tab stands inside",
		"next:\n\tname: a":                    "f:2: a tab stands in the indentation",
		"next:\n  name: a\n\tcount: 1":        "a tab stands",
		"next:\n\u00a0\u00a0name: a":          "f:2: a no-break space",
		"count: 1\nname:\u00a0a\non: true":    "a no-break space",
		"count: 1\nname: ERROR\u00a0":         "f:2: a no-break space",
		"list: [a, “b c”]":                    "f:1: curly quotes",
		`name: "C:\temp\new"`:                 "f:1: between double quotes",
		`name: "file:C:\Users\ann\token.txt"`: "f:1: between double quotes",
		`name: "D:\data"`:                     "f:1: between double quotes",
	} {
		if _, err := Decode("f", []byte(text), &sample{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"name:\ta b\t# c\td\n":       "a b",
		"name: 'a\tb'":               "a\tb",
		"name: |\n  a\tb\n  \t“c”\n": "a\tb\n\t“c”\n",
		"name: | # note\n  a\tb\n":   "a\tb\n",
		"name: “a” and “b”\u00a0!":   "“a” and “b”\u00a0!",
		`name: "C:\\temp"`:           `C:\temp`,
		`name: C:\temp`:              `C:\temp`,
	} {
		var got sample
		if _, err := Decode("f", []byte(text), &got); err != nil || got.Name != want {
			t.Errorf("%q: got %q (%v)", text, got.Name, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\ntitle: hunter2":    `f:2: unknown key "title" in the file: the keys are any, count, every,`,
		"next:\n  5: hunter2":        `f:2: unknown key "5" in next`,
		"name: a\n\nname: hunter2":   `f:3: duplicate key "name" (first on line 1)`,
		"any: {1: a,\n '1': b}":      `f:2: duplicate key "1"`,
		"\ncount: 1.5":               "f:2: count must be a whole number",
		"count: hunter2":             "f:1: count must be a whole number",
		"ratio: NaN":                 "f:1: ratio must be a number",
		"on: hunter2":                "f:1: on must be true or false",
		"list: hunter2":              "f:1: list must be a list",
		"list:\n- a\n-\n- b":         "f:3: an item of list is empty",
		"list:\n- cmd: hunter2":      "f:2: an item of list must be a single value, not a mapping",
		"\n\nevery: 30":              `f:3: every: duration "30" has no unit: write 30s, 30m or 30h`,
		"- a":                        "f:1: the file must be a mapping, not a list",
		"name: a\n---\nname: b":      "f:3: a second document",
		"count: 1\nname: \"hunter2":  "f:2: ",
		"next:\n\tname: hunter2":     "f:2: ",
		"name: *hunter2":             "f:1: this alias has no anchor",
		"any: &a [*a]":               "f:1: this alias has no anchor",
		"name: !hunter2 x":           "f:1: tags",
		"count: 1\nname: caf\xe9":    "f:2: this is not UTF-8",
		"n\x00a\x00":                 "f:1: this is not UTF-8",
		"any: {<<: x}":               "f:1: << takes a mapping",
		strings.Repeat("#", 1<<20+1): "f:1: the file is larger than 1 MiB",

		"any: " + strings.Repeat("[", 100_000):                "nested more than 64",
		strings.Repeat("a:\n"+strings.Repeat("-\n", 9000), 6): "f:50001: more than 50000 entries in the file",
		strings.Repeat("- ", 100_000):                         "nested more than 64",
		strings.Repeat("k", 2000) + ": 1":                     "longer than 1024",
		"list:\n" + strings.Repeat("-\n", 10_001):             "f:10002: more than 10000 entries",

		repeat(10_001, func(i int) string { return fmt.Sprintf("k%d:\n- a\n", i) }):                                     "more than 10000 entries",
		"a0: &a0 x\n" + repeat(40, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) }): "aliases expand",
		"a0: &a0 x\n" + repeat(70, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d]\n", i+1, i) }):          "nested more than 64",
	} {
		_, err := Decode("f", []byte(text), new(sample))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %.200v, want %q", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sampleText)
	f.Add("any: [&a {? x: !!str y}, *a, 'b': >-\n  c]")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Decode("f", []byte(text), new(sample))
		if _, located := errors.AsType[*Error](err); err != nil && !located {
			t.Fatalf("no file and line in %v", err)
		}
	})
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "90s": "1m30s", "5m": "5m", "1.5d": "36h", "2d12h30m": "60h30m", "250ms": "250ms", "1h0m10s": "1h0m10s",
		"30": "write 30s, 30m or 30h", "-5m": `negative: write "5m"`, "999999d": "longer than",
		"": "not a duration", "d": "not a duration", "1d5": "not a duration", "1d-5h": "not a duration",
		"1h2d": "not a duration", "infd": "not a duration", "5 min": "not a duration",
	} {
		var duration Duration
		if err := duration.Set(text); err != nil && !strings.Contains(err.Error(), want) || err == nil && duration.String() != want {
			t.Errorf("%q: got %v, %v, want %q", text, duration, err, want)
		}
	}
}

func TestAColonInAListWithinBracesIsNeverMisread(t *testing.T) {
	var value any
	if _, err := Decode("f", []byte("a: {ready: [tcp:80]}"), &value); err == nil || !strings.Contains(err.Error(), "f:1: put quotes") {
		t.Errorf("got %v, %v", value, err)
	}
	if _, err := Decode("f", []byte(`a: {ready: ["tcp:80", {b: c}]}`), &value); err != nil {
		t.Error(err)
	}
}
