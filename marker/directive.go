package marker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// DirectivePrefix begins each line by which a job speaks to jobmon.
const DirectivePrefix = "::jobmon "

// MaxOutputValue is the size of the largest value of an output line.
const MaxOutputValue = 16 << 10

// maxExpect keeps twice the expectation within a Duration.
const maxExpect = 10 * 365 * 24 * time.Hour

// Verbs of a Directive.
const (
	VerbPhase    = "phase"
	VerbProgress = "progress"
	VerbError    = "error"
	VerbOutput   = "output"
	VerbCount    = "count"
)

// A Directive is a parsed ::jobmon line.
type Directive struct {
	Verb  string
	Phase Phase
	// Key names an output or a count.
	Key string
	// Text is a token, an error's text or an output's value.
	Text  string
	Count float64
}

// ParseDirective parses what follows DirectivePrefix. With an error it may
// still return a directive, which holds the part that made sense.
func ParseDirective(line string) (Directive, error) {
	verb, rest := cutWord(line)
	switch verb = strings.ToLower(verb); verb {
	case VerbPhase:
		return parsePhase(rest)
	case VerbProgress:
		if rest == "" {
			return Directive{}, errors.New("want progress TOKEN")
		}
		return Directive{Verb: verb, Text: rest}, nil
	case VerbError:
		return Directive{Verb: verb, Text: cmp.Or(rest, "the job reported an error")}, nil
	case VerbOutput:
		key, value, ok := strings.Cut(rest, "=")
		if key = strings.TrimSpace(key); !ok || ValidateName("key", key) != nil {
			return Directive{}, errors.New("want output KEY=VALUE")
		}
		return Directive{Verb: verb, Key: key, Text: value}, nil
	case VerbCount:
		key, number := cutWord(rest)
		count, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(count) || math.Abs(count) > 1<<53 || ValidateName("name", key) != nil {
			return Directive{}, errors.New("want count NAME N")
		}
		return Directive{Verb: verb, Key: key, Count: count}, nil
	}
	return Directive{}, fmt.Errorf("%.40q is none of phase, progress, error, output and count", verb)
}

// parsePhase reads NAME [expect=D] [next=TEXT]. The options come in either
// order, and the name and the text may have several words.
func parsePhase(rest string) (Directive, error) {
	var phase Phase
	var problem error
	var name, next []string
	into := &name
	for word := range strings.FieldsSeq(rest) {
		if value, ok := strings.CutPrefix(word, "expect="); ok {
			if expect, err := ParseDuration(value); err != nil || expect <= 0 || expect > maxExpect {
				problem = fmt.Errorf("expect=%.40s is not a duration such as 90s or 5m", value)
			} else {
				phase.Expect = expect
			}
			continue
		}
		if value, ok := strings.CutPrefix(word, "next="); ok {
			into, word = &next, value
		}
		*into = append(*into, word)
	}
	if len(name) == 0 {
		return Directive{}, errors.New("want phase NAME [expect=5m] [next=TEXT]")
	}
	phase.Name, phase.Next = phrase(name), phrase(next)
	return Directive{Verb: VerbPhase, Phase: phase}, problem
}

func phrase(words []string) string {
	return OneLine(strings.Trim(strings.Join(words, " "), `" `), 200)
}

func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	if end := strings.IndexAny(text, " \t"); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}
