package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"jobmon/internal/yamlfile"
)

// Read reads and checks a plan file. A fault in it is a *yamlfile.Error.
func Read(path string) (*Plan, error) {
	source, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, source, false)
}

// Restore returns the plan that had this Path and Source when a run began.
func Restore(path, source string) (*Plan, error) { return parse(path, source, true) }

func parse(path, source string, stored bool) (*Plan, error) {
	p := &Plan{Source: source, byID: map[string]*Step{}}
	decode := yamlfile.Decode
	if stored {
		decode = yamlfile.DecodeStored
	}
	file, err := decode(path, []byte(source), p)
	if fault, ok := errors.AsType[*yamlfile.Error](err); ok && hasBareExpression(source, fault.Line) {
		fault.Err = fmt.Errorf("%w; inside [ ] and { }, put quotes around a value with %s", fault.Err, opening)
	}
	if err != nil {
		return nil, err
	}
	if p.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	p.file, p.InputNames = file, file.Keys("inputs")
	if err := (&checker{Plan: p, stored: stored}).check(); err != nil {
		return nil, err
	}
	return p, nil
}

// hasBareExpression reports whether a line has an expression whose braces YAML
// takes for its own.
func hasBareExpression(source string, line int) bool {
	lines := strings.Split(source, "\n")
	return line >= 1 && line <= len(lines) && regexp.MustCompile(`[\[{,][^"',]*\$\{\{`).MatchString(lines[line-1])
}
