// Command bench times bin/jobmon beside other tools, on the lab's hosts, and prints a Markdown table.
// Progress goes to stderr. It exits 1 if a timed command gave a wrong result, but not for a missed goal.
//
//	bench [-jobmon PATH] [all | GROUP...]
//
// A file adds a group of figures like this:
//
//	func init() { register(group{name: "status", order: 10, run: benchStatus}) }
//
//	func benchStatus(b *bench) {
//		u := b.user()
//		host := u.know(lab.OpenSSH(b, lab.SSHOptions{}).Access)
//		job := u.launch(host, b.gate().job()...)
//		times := race(15, u.jobmon("status", host, job).working().time, u.ssh(host, "echo up").prints("up").time)
//		b.faster("`status`", times[0], "`ssh host echo`", times[1], 2)
//	}
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// A group measures figures that share their hosts.
type group struct {
	name  string
	order int  // of its rows in the table
	slow  bool // runs only when named, or with "all"
	run   func(*bench)
}

var groups []group

func register(g group) { groups = append(groups, g) }

// A bench is one group's run. It is a testing.TB, as the lab needs.
type bench struct {
	*testing.T
	program string // the jobmon under test
	report  *report
}

// Skip ends the group, and gives the reason below the table.
func (b *bench) Skip(reason ...any) {
	b.report.note("Skipped %s: %s.", b.Name(), fmt.Sprint(reason...))
	b.SkipNow()
}

// part runs figures that may be skipped, or fail, without the rest of the group.
func (b *bench) part(name string, run func(*bench)) {
	b.Run(name, func(t *testing.T) { run(&bench{t, b.program, b.report}) })
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// tempDir lasts until the group ends. Unlike TempDir, its path is short enough for sockets.
func (b *bench) tempDir() string {
	dir, err := os.MkdirTemp("", "bench")
	b.check(err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func main() {
	log.SetFlags(0)
	testing.Init()
	given := flag.String("jobmon", "bin/jobmon", "the program to time")
	flag.Parse()
	program, err := filepath.Abs(*given)
	if err != nil {
		log.Fatal(err)
	}
	results := &report{}
	chosen, err := choose(flag.Args(), results)
	if err != nil {
		log.Fatal(err)
	}

	// The testing package prints on stdout, which is for the table alone.
	table := os.Stdout
	os.Stdout = os.Stderr
	var tests []testing.InternalTest
	for _, g := range chosen {
		tests = append(tests, testing.InternalTest{Name: g.name, F: func(t *testing.T) {
			began := time.Now()
			log.Printf("%s: load average %.1f", g.name, results.sampleLoad())
			t.Cleanup(func() {
				if log.Printf("%s: took %v", g.name, time.Since(began).Round(time.Second)); t.Failed() {
					results.note("FAILED: %s. Its rows are incomplete.", g.name)
				}
			})
			g.run(&bench{t, program, results})
		}})
	}
	tests = append(tests, testing.InternalTest{Name: "table", F: func(*testing.T) { results.print(table, program) }})
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, tests, nil, nil)
}

// choose returns the named groups, or with no names all but the slow ones.
func choose(names []string, results *report) (chosen []group, err error) {
	slices.SortFunc(groups, func(a, b group) int { return cmp.Compare(a.order, b.order) })
	known := []string{"all"}
	for _, g := range groups {
		known = append(known, g.name)
		if slices.Contains(names, "all") || slices.Contains(names, g.name) || len(names) == 0 && !g.slow {
			chosen = append(chosen, g)
		} else if len(names) == 0 {
			results.note("Skipped %s: it is slow. Run `make bench BENCH=%[1]s`.", g.name)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no group is named %q; choose from %v", name, known)
		}
	}
	return chosen, nil
}
