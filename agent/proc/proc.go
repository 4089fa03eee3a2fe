// Package proc starts commands, and ends them with all that they started.
package proc

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"jobmon/marker"
)

// Command is a program to start. Its standard input is empty.
type Command struct {
	// Args[0] is looked up in Env's PATH, or relative to Dir.
	Args           []string
	Dir            string
	Env            Env
	Stdout, Stderr *os.File
}

// Exit is how a process ended. Signal is "" if it exited by itself.
type Exit struct {
	Code   uint32
	Signal string
}

func (e Exit) String() string {
	if e.Signal != "" {
		return "killed by " + e.Signal
	}
	return "exit " + strconv.FormatUint(uint64(e.Code), 10)
}

// A Tree is a started command and its descendants.
type Tree struct {
	// Root identifies the command's own process.
	Root marker.Process
	// Done is closed when the command's own process has ended, and Exit is set.
	Done chan struct{}
	Exit Exit

	treeOS
}

// Env is an environment, as NAME=VALUE pairs.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	if i := slices.IndexFunc(e, setting(name)); i >= 0 {
		return e[i][len(name)+1:]
	}
	return ""
}

// With returns a copy in which the pairs replace those of the same names.
func (e Env) With(pairs ...string) Env {
	e = slices.Clone(e)
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		e = append(slices.DeleteFunc(e, setting(name)), pair)
	}
	return e
}

// Without returns a copy that lacks the named variables.
func (e Env) Without(names ...string) Env {
	e = slices.Clone(e)
	for _, name := range names {
		e = slices.DeleteFunc(e, setting(name))
	}
	return e
}

func setting(name string) func(pair string) bool {
	return func(pair string) bool {
		other, _, ok := strings.Cut(pair, "=")
		return ok && (other == name || runtime.GOOS == "windows" && strings.EqualFold(other, name))
	}
}
