package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"jobmon/internal/secret"
)

// A Type is the type of an input or an answer.
type Type string

// The types.
const (
	TypeString  Type = "string"
	TypeNumber  Type = "number"
	TypeBoolean Type = "boolean"
	TypeEnum    Type = "enum"
	TypeJSON    Type = "json"
	TypeHost    Type = "host"
	TypeHosts   Type = "hosts"
	TypeFile    Type = "file"
	TypeSecret  Type = "secret"
)

// A Field describes a typed value.
type Field struct {
	Type    Type     `json:"type"              yaml:"type"    doc:"The value's type; string if left out." enum:"string,number,boolean,enum,json,host,hosts,file,secret"`
	Options []string `json:"options,omitempty" yaml:"options" doc:"The values of an enum."`
	Default *Default `json:"default,omitempty" yaml:"default" doc:"The value if none is given."`
}

// An Input is a value that a run is started with.
type Input struct {
	Field       `yaml:",inline"`
	Required    bool   `json:"required"              yaml:"required"    doc:"A run cannot start without a value."`
	Description string `json:"description,omitempty" yaml:"description" doc:"What the value is for."`
}

// A Default is a value as it would be typed. In the file, hosts may be a list
// and JSON may be YAML.
type Default string

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (d *Default) UnmarshalYAML(decode func(any) error) error {
	if decode((*string)(d)) == nil {
		return nil
	}
	var value any
	err := decode(&value)
	*d = Default(Text(value))
	return err
}

func (f *Field) check() error {
	f.Type = Type(strings.ToLower(string(cmp.Or(f.Type, TypeString))))
	switch {
	case !slices.Contains([]Type{TypeString, TypeNumber, TypeBoolean, TypeEnum, TypeJSON, TypeHost, TypeHosts, TypeFile, TypeSecret}, f.Type):
		return fmt.Errorf("unknown type %q: use string, number, boolean, enum, json, host, hosts, file or secret", f.Type)
	case (f.Type == TypeEnum) != (len(f.Options) > 0):
		return errors.New("an enum needs options, and no other type takes them")
	case f.Default == nil:
		return nil
	}
	if text, err := f.canonical(string(*f.Default)); err != nil {
		return fmt.Errorf("its default: %w", err)
	} else if f.Type == TypeHosts && text == "" {
		f.Default = nil // no hosts is what leaving it out means
	}
	return nil
}

// canonical checks what the text alone can show, and returns its one spelling.
func (f *Field) canonical(text string) (string, error) {
	if len(text) > MaxValue {
		return "", fmt.Errorf("it is larger than %d KiB", MaxValue>>10)
	} else if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("it is not UTF-8 text")
	}
	switch word := strings.TrimSpace(text); f.Type {
	case TypeNumber:
		if whole, err := strconv.Atoi(word); err == nil {
			return strconv.Itoa(whole), nil
		} else if number, err := ParseNumber(word); err == nil {
			return Text(number), nil
		}
		return "", errors.New("it is not a number")
	case TypeBoolean:
		if index := slices.Index([]string{"false", "true", "no", "yes", "n", "y", "0", "1"}, strings.ToLower(word)); index >= 0 {
			return strconv.FormatBool(index%2 == 1), nil
		}
		return "", errors.New("it is not true or false")
	case TypeEnum:
		if slices.Contains(f.Options, word) && !slices.Contains(f.Options, text) {
			return word, nil
		} else if !slices.Contains(f.Options, text) {
			return "", errors.New("it is not one of " + strings.Join(f.Options, ", "))
		}
	case TypeJSON:
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(strings.TrimPrefix(text, "\ufeff"))); err != nil {
			return "", fmt.Errorf("it is not JSON: %w", err)
		}
		return compact.String(), nil
	case TypeHosts:
		if list := []string(nil); json.Unmarshal([]byte(text), &list) == nil {
			return strings.Join(list, ","), nil
		}
	case TypeSecret:
		ref, err := secret.ParseRef(text)
		return string(ref), err
	}
	return text, nil
}

// ParseNumber reads a finite decimal number.
func ParseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "0123456789.eE+-") != "" {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return number, nil
}

// A Place is where values are given.
type Place struct {
	// Dir is where relative paths start.
	Dir string
	// Hosts returns the names of the hosts that a HOST argument means.
	Hosts func(argument string) ([]string, error)
}

// Accept checks a value, and returns it in a form that means the same anywhere:
// paths are absolute, and groups are spelt out.
func (f *Field) Accept(text string, place Place) (string, error) {
	text, err := f.canonical(text)
	if err != nil {
		return "", err
	}
	switch f.Type {
	case TypeHost, TypeHosts:
		names, err := place.Hosts(text)
		if err == nil && f.Type == TypeHost && len(names) != 1 {
			err = fmt.Errorf("it means %d hosts, and this takes one", len(names))
		}
		return strings.Join(names, ","), err
	case TypeFile:
		text = secret.AbsolutePath(place.Dir, text)
		_, err = os.Stat(text)
	case TypeSecret:
		ref := secret.Ref(text).Absolute(place.Dir)
		text = string(ref)
		_, err = ref.Resolve()
	}
	return text, err
}

// Value returns accepted text as expressions see it.
func (f *Field) Value(text string) any {
	switch f.Type {
	case TypeNumber, TypeJSON:
		return FromJSON([]byte(text))
	case TypeBoolean:
		return text == "true"
	case TypeHosts:
		names := []any{}
		for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			names = append(names, name)
		}
		return names
	}
	return text
}

// A Source says where a value came from.
type Source string

// The sources of inputs and limits.
const (
	// SourceDefault is the plan's default for an input, and jobmon's for a limit.
	SourceDefault Source = "default"
	SourcePlan    Source = "plan"
	// SourceRun is a value given with the run, on any interface.
	SourceRun Source = "run"
)

// A Setting is an input or a limit in force.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// An InputError is a bad input or limit. In JSON it is the input_validation object.
type InputError struct {
	Plan  string `json:"plan"`
	Field string `json:"field"`
	// Kind is the field's type, "limit", or "unknown" if the plan has no such field.
	Kind string `json:"kind"`
	// Value is nil if it is missing, or may be a secret.
	Value  *string `json:"value"`
	Origin Source  `json:"origin"`
	Reason string  `json:"reason"`
}

func (e *InputError) Error() string {
	if e.Kind == "limit" {
		return fmt.Sprintf("limit %s: %s", e.Field, e.Reason)
	}
	return fmt.Sprintf("input %s of plan %s: %s", e.Field, e.Plan, e.Reason)
}

// InputValidation returns the error's part in a controller.ErrorReport.
func (e *InputError) InputValidation() any { return e }

// Missing returns the required inputs that have no default and are not given.
func (p *Plan) Missing(given map[string]string) (names []string) {
	for _, name := range p.InputNames {
		if _, has := given[name]; !has && p.Inputs[name].Required && p.Inputs[name].Default == nil {
			names = append(names, name)
		}
	}
	return names
}

// Bind checks the given inputs and adds the defaults, whose paths start at the
// plan. Its error is an *InputError.
func (p *Plan) Bind(given map[string]string, place Place) ([]Setting, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if p.Inputs[name] == nil {
			// The value may be a secret under a misspelt name.
			return nil, &InputError{Plan: p.Name, Field: name, Kind: "unknown", Origin: SourceRun, Reason: "there is no such input: " + listOf("inputs", p.InputNames)}
		}
	}
	settings := []Setting{}
	for _, name := range p.InputNames {
		input, from := p.Inputs[name], place
		text, has := given[name]
		fault := &InputError{Plan: p.Name, Field: name, Kind: string(input.Type), Origin: SourceRun}
		if !has && input.Default != nil {
			text, has, fault.Origin, from.Dir = string(*input.Default), true, SourceDefault, p.Dir()
		}
		if input.Required && text == "" {
			fault.Reason = "it is required"
			return nil, fault
		} else if !has {
			continue
		}
		value, err := input.Accept(text, from)
		if err != nil {
			fault.Value, fault.Reason = input.Shown(text), err.Error()
			return nil, fault
		}
		settings = append(settings, Setting{name, value, fault.Origin})
	}
	return settings, nil
}

// Shown returns a bad value for its error, or nil if it may be a secret or an
// address with a password.
func (f *Field) Shown(text string) *string {
	login := text[:max(0, strings.LastIndexByte(text, '@'))]
	if f.Type == TypeSecret || strings.Contains(strings.ReplaceAll(login, "://", ""), ":") {
		return nil
	}
	return new(fmt.Sprintf("%.200s", text))
}

// Values returns bound inputs as expressions see them. One that was left out is
// empty, false, or for a number or JSON nil.
func (p *Plan) Values(inputs []Setting) map[string]any {
	values := map[string]any{}
	for name, input := range p.Inputs {
		values[name] = input.Value("")
	}
	for _, setting := range inputs {
		values[setting.Name] = p.Inputs[setting.Name].Value(setting.Value)
	}
	return values
}
