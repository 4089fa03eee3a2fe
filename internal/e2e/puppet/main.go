// Command puppet is the job that end-to-end tests run, on any OS and with no shell.
// Its arguments are steps, which it takes in order:
//
//	print TEXT, warn TEXT    a line on stdout, on stderr
//	write TEXT               TEXT on stdout, with no newline
//	hex DIGITS               those bytes on stdout
//	noise SEED SIZE          SIZE bytes of math/rand's stream for SEED
//	repeat N TEXT            TEXT N times, with no newline
//	count FROM TO PAUSE      a line for each number
//	args ARG...              all that follows, a line each, in hexadecimal
//	env NAME, cwd            a line with the variable, the working directory
//	drip NAME                the variable on stderr, a byte at a time
//	save NAME FILE           writes the variable to the file
//	cat FILE                 the file; "-" is stdin
//	part out|err FILE FROM TO  those bytes of the file, on stdout or stderr
//	note FILE WORD           adds a line with the word and the time, in Unix nanoseconds
//	exists PATH              prints whether it does
//	search DIR DIGITS        prints the files below DIR that hold those bytes
//	create FILE TEXT         writes the file whole
//	append FILE TEXT         adds a line
//	copy FROM TO, remove PATH
//	await FILE               waits until it exists
//	hold FILE                makes the file, and locks it for life
//	held FILE                prints whether a live process holds it
//	sleep DURATION, hang, exit N
//	on-term FILE             survives TERM, and makes the file when it comes
//	kill PID[,PID...]        kills processes outright
//	die                      kills itself outright
//	kill-parent DELAY        has a child kill the puppet's parent after the delay, and goes on
//	spawn [ STEP... ]        starts a child that shares stdout and stderr
//	daemon [ STEP... ]       starts an orphan in its own session, with no environment or streams
//	attempt N [ STEP... ]    takes the steps only in that attempt of the job
//	run [ PROGRAM ARG... ]   runs another program to its end
//	settle                   copies itself to a new directory in the home directory, and prints that
//
// As a job's command it first adds "PID PARENT" to JOB.starts beside its program. It ends
// by itself when the file "strings" beside its program goes, or after ten minutes.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// Both differ from every exit code that tests ask for.
	exitBadStep   = 97
	exitAbandoned = 98

	childVariable = "PUPPET_CHILD"
	stringsFile   = "strings"
)

var (
	self = must(os.Executable())
	// parent is noted at once, since an orphan gets another.
	parent = os.Getppid()
)

func main() {
	if job := os.Getenv("JOBMON_JOB"); job != "" && os.Getenv(childVariable) == "" {
		// A test may have filled the disk.
		_ = appendLine(beside(job+".starts"), fmt.Sprint(os.Getpid(), os.Getppid()))
	}
	go endWhenAbandoned(exists(beside(stringsFile)))
	perform(os.Args[1:])
}

func endWhenAbandoned(hasStrings bool) {
	for began := time.Now(); time.Since(began) < 10*time.Minute && (!hasStrings || exists(beside(stringsFile))); {
		time.Sleep(500 * time.Millisecond)
	}
	os.Exit(exitAbandoned)
}

// A script is the arguments that are yet to be read.
type script []string

func (s *script) word() string {
	if len(*s) == 0 {
		check(fmt.Errorf("the last step lacks an operand"))
	}
	word := (*s)[0]
	*s = (*s)[1:]
	return word
}

// block returns what stands between a pair of brackets.
func (s *script) block() (words []string) {
	if open := s.word(); open != "[" {
		check(fmt.Errorf("want [, got %q", open))
	}
	for depth := 1; ; {
		word := s.word()
		if depth += map[string]int{"[": 1, "]": -1}[word]; depth == 0 {
			return slices.Clip(words)
		}
		words = append(words, word)
	}
}

func beside(name string) string { return filepath.Join(filepath.Dir(self), name) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "puppet:", err)
		os.Exit(exitBadStep)
	}
}
