package plan

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// isList reports whether the value being decoded is a list, and isMapping
// whether it is a mapping.
func isList(decode func(any) error) bool    { return decode(new([]any)) == nil }
func isMapping(decode func(any) error) bool { return decode(new(map[string]any)) == nil }

// Many is a list, which may be written as its only item.
type Many[T any] []T

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (m *Many[T]) UnmarshalYAML(decode func(any) error) error {
	if isList(decode) {
		return decode((*[]T)(m))
	}
	*m = make([]T, 1)
	return decode(&(*m)[0])
}

// Probes are one probe, a list of them, or true for none.
type Probes struct{ List Many[*Template] }

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (p *Probes) UnmarshalYAML(decode func(any) error) error {
	if wait := false; decode(&wait) == nil && wait {
		return nil
	}
	return decode(&p.List)
}

// Pairs are variables: a mapping, or NAME=VALUE items as for the flag.
type Pairs map[string]*Template

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (p *Pairs) UnmarshalYAML(decode func(any) error) error {
	var values map[string]string
	var items Many[string]
	if isMapping(decode) {
		if err := decode(&values); err != nil {
			return err
		}
	} else if err := decode(&items); err != nil {
		return err
	}
	*p = Pairs{}
	for name, value := range values {
		(*p)[name] = &Template{Text: value}
	}
	for _, item := range items {
		name, value, ok := strings.Cut(item, "=")
		if !ok {
			return errors.New("write NAME=VALUE, or a mapping")
		}
		(*p)[name] = &Template{Text: value}
	}
	return nil
}

// ExitCodes are a list of codes, or the flag's form: 0,2.
type ExitCodes []uint32

// ParseExitCodes reads the flag's form.
func ParseExitCodes(list string) (codes []uint32, err error) {
	for text := range strings.SplitSeq(list, ",") {
		code, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || code < math.MinInt32 || code > math.MaxUint32 {
			return nil, fmt.Errorf("%q is no exit code", text)
		}
		codes = append(codes, uint32(code))
	}
	return codes, nil
}

// Each is what a step fans out over: Items, or else From.
type Each struct {
	Items []any
	From  *Template
}

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (e *Each) UnmarshalYAML(decode func(any) error) error {
	if !isList(decode) {
		return decode(&e.From)
	}
	var written []writtenItem
	if err := decode(&written); err != nil {
		return err
	}
	e.Items = make([]any, len(written))
	for i, item := range written {
		e.Items[i] = item.value
	}
	return nil
}

// A writtenItem stays text if YAML's type for it would change its spelling, as
// with the version 1.10.
type writtenItem struct{ value any }

func (w *writtenItem) UnmarshalYAML(decode func(any) error) error {
	if err := decode(&w.value); err != nil {
		return err
	}
	if written := ""; decode(&written) == nil && Text(w.value) != written {
		w.value = written
	}
	if strings.Contains(Text(w.value), opening) {
		return errors.New("an item holds an expression: write the whole list as one, as in ${{ [inputs.a, inputs.b] }}")
	}
	return nil
}

// Hosts returns the HOST argument that the step fans out over, or "".
func (e *Each) Hosts() string {
	if e == nil || e.From == nil || strings.Contains(e.From.Text, opening) {
		return ""
	}
	return e.From.Text
}

// A Strategy says what failed lanes mean. The zero value runs every lane and
// needs them all.
type Strategy struct {
	FailFast bool
	// Count or Percent is the threshold of best effort.
	Count, Percent int
}

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (s *Strategy) UnmarshalYAML(decode func(any) error) error {
	if !isMapping(decode) {
		var name string
		if err := decode(&name); err != nil {
			return err
		}
		if s.FailFast = name == "fail_fast"; !s.FailFast && name != "all" {
			return errors.New("write all, fail_fast, or {best_effort: N} with the lanes that must succeed")
		}
		return nil
	}
	var form struct {
		Threshold string `yaml:"best_effort"`
	}
	if err := decode(&form); err != nil {
		return err
	}
	text, isShare := strings.CutSuffix(form.Threshold, "%")
	number, err := strconv.Atoi(text)
	switch {
	case err != nil || number < 1 || isShare && number > 100:
		return errors.New("best_effort takes the lanes that must succeed: a number from 1, or a share such as 80%")
	case isShare:
		s.Percent = number
	default:
		s.Count = number
	}
	return nil
}

// Needed returns how many of so many lanes must succeed.
func (s *Strategy) Needed(lanes int) int {
	switch {
	case s != nil && s.Count > 0:
		return s.Count
	case s != nil && s.Percent > 0:
		return (lanes*s.Percent + 99) / 100
	}
	return lanes
}

func (s *Strategy) String() string {
	switch {
	case s == nil || *s == Strategy{}:
		return "all"
	case s.FailFast:
		return "fail_fast"
	case s.Count > 0:
		return fmt.Sprintf("best_effort: %d", s.Count)
	}
	return fmt.Sprintf("best_effort: %d%%", s.Percent)
}
