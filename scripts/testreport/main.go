// Testreport reads the output of "go test -json". It prints a line for each package,
// the output of whatever failed, the skipped tests with their reasons, and the totals.
// It exits 1 if anything failed.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := report(os.Stdin, os.Stdout); err != nil {
		if !errors.Is(err, errFailed) {
			fmt.Fprintln(os.Stderr, "testreport:", err)
		}
		os.Exit(1)
	}
}

var errFailed = errors.New("tests failed")

// event is described by "go doc cmd/test2json".
type event struct {
	Action, Package, Test, Output string
}

// run is a package's tests so far. The name "" stands for the package itself.
type run struct {
	output    map[string][]string // of tests that have not ended
	hasFailed bool
}

type summary struct {
	out     io.Writer
	runs    map[string]*run
	passed  int
	failed  []string
	skipped []string
}

func report(in io.Reader, out io.Writer) error {
	s := summary{out: out, runs: map[string]*run{}}
	for decoder := json.NewDecoder(in); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read test events: %w", err)
		}
		s.add(e)
	}
	s.list("Skipped", s.skipped)
	s.list("Failed", s.failed)
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped\n", s.passed, len(s.failed), len(s.skipped))
	if len(s.failed) > 0 {
		return errFailed
	}
	return nil
}

func (s *summary) add(e event) {
	r := s.runs[e.Package]
	if r == nil {
		r = &run{output: map[string][]string{}}
		s.runs[e.Package] = r
	}
	switch e.Action {
	case "build-output":
		fmt.Fprint(s.out, e.Output)
	case "run":
		r.output[e.Test] = nil
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.output[e.Test] = append(r.output[e.Test], e.Output)
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			s.endPackage(r, e)
		} else {
			s.endTest(r, e)
		}
	}
}

func (s *summary) endTest(r *run, e event) {
	lines, name := r.output[e.Test], e.Package+" "+e.Test
	delete(r.output, e.Test)
	switch e.Action {
	case "pass":
		s.passed++
	case "fail":
		r.hasFailed = true
		s.failed = append(s.failed, name)
		fmt.Fprint(s.out, strings.Join(lines, ""))
	case "skip":
		// The reason is the line before "--- SKIP".
		reason := "no reason given"
		if len(lines) >= 2 {
			reason = strings.TrimSpace(lines[len(lines)-2])
		}
		s.skipped = append(s.skipped, name+": "+reason)
	}
}

func (s *summary) endPackage(r *run, e event) {
	own := r.output[""]
	delete(r.output, "")
	switch e.Action {
	case "pass":
		fmt.Fprint(s.out, strings.Join(own[max(0, len(own)-1):], ""))
	case "fail":
		// A crash or a timeout leaves tests without an end; a build error leaves no tests at all.
		for _, test := range slices.Sorted(maps.Keys(r.output)) {
			s.endTest(r, event{Action: "fail", Package: e.Package, Test: test})
		}
		fmt.Fprint(s.out, strings.Join(own, ""))
		if !r.hasFailed {
			s.failed = append(s.failed, e.Package)
		}
	}
}

func (s *summary) list(title string, items []string) {
	if len(items) > 0 {
		slices.Sort(items)
		fmt.Fprintf(s.out, "\n%s:\n  %s\n", title, strings.Join(items, "\n  "))
	}
}
