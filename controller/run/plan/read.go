package plan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"jobmon/internal/yamlfile"
)

// Read reads and checks a plan file. A fault in it is a *yamlfile.Error.
func Read(path string) (*Plan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The limit of size is for the text as a run stores it.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), yamlfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return parse(path, string(text), false)
}

// Restore returns the plan that had this Path and Source when a run began.
func Restore(path, source string) (*Plan, error) { return parse(path, source, true) }

func parse(path, source string, stored bool) (*Plan, error) {
	p := &Plan{Source: source, byID: map[string]*Step{}}
	file, err := yamlfile.Decode(path, []byte(source), p)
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
