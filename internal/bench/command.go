package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"
)

// patience bounds every command.
const patience = 10 * time.Minute

// A command can be run any number of times. Each run must give the expected result, or the group fails.
type command struct {
	b       *bench
	argv    []string
	env     []string
	exit    int
	pattern string
	matches int    // how often stdout must match the pattern; 0 for at least once
	whole   string // all of stdout, if set
}

// exits expects an exit code other than 0.
func (c command) exits(code int) command { c.exit = code; return c }

// prints expects stdout to match a regular expression, in which ^ and $ match at each line.
func (c command) prints(pattern string) command { c.pattern = pattern; return c }

// printsTimes expects exactly n matches.
func (c command) printsTimes(n int, pattern string) command { c.matches = n; return c.prints(pattern) }

// printsExactly expects that text and no other.
func (c command) printsExactly(text string) command { c.whole = text; return c }

// working expects the verdict WORKING, and done the verdict DONE.
func (c command) working() command { return c.exits(3).prints("status=WORKING") }
func (c command) done() command    { return c.prints("status=DONE") }

// with adds NAME=VALUE pairs to the environment.
func (c command) with(env ...string) command { c.env = slices.Concat(c.env, env); return c }

// run returns stdout.
func (c command) run() string {
	c.b.Helper()
	p := c.start()
	p.wait()
	return p.stdout
}

// time returns how long one run took.
func (c command) time() time.Duration {
	c.b.Helper()
	p := c.start()
	return p.wait().Sub(p.began)
}

// A process is a command that has started. It is killed if it outlasts its group.
type process struct {
	command
	cmd   *exec.Cmd
	began time.Time
	// Output goes to files, so that no reader competes for the CPU and no daemon holds up a pipe.
	out, errors *os.File
	stdout      string // set by wait
}

func (c command) start() *process {
	c.b.Helper()
	ctx, cancel := context.WithTimeout(c.b.Context(), patience)
	c.b.Cleanup(cancel)
	p := &process{command: c, cmd: exec.CommandContext(ctx, c.argv[0], c.argv[1:]...), out: c.b.scratchFile(), errors: c.b.scratchFile()}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = c.env, p.out, p.errors
	p.began = time.Now()
	c.b.check(p.cmd.Start())
	return p
}

// wait returns when the process ended, having checked its result.
func (p *process) wait() time.Time {
	p.b.Helper()
	_ = p.cmd.Wait()
	ended := time.Now()
	defer p.out.Close()
	defer p.errors.Close()
	p.stdout = string(p.b.readAll(p.out))
	limit := 1
	if p.matches > 0 {
		limit = -1
	}
	found := len(regexp.MustCompile("(?m)"+p.pattern).FindAllStringIndex(p.stdout, limit))
	if code := p.cmd.ProcessState.ExitCode(); code != p.exit || found != max(p.matches, 1) {
		p.b.Fatalf("%.300s\nexit %d with %d matches; want exit %d with %d of %q\n%.2000s\n%.2000s",
			p.cmd, code, found, p.exit, max(p.matches, 1), p.pattern, p.stdout, p.b.readAll(p.errors))
	}
	if p.whole != "" && p.stdout != p.whole {
		p.b.Fatalf("%.300s\nprinted %d bytes that are not the expected %d", p.cmd, len(p.stdout), len(p.whole))
	}
	return ended
}

// hasPrinted reports whether the text is on stdout or stderr yet.
func (p *process) hasPrinted(text string) bool {
	return bytes.Contains(p.b.readAll(p.out), []byte(text)) || bytes.Contains(p.b.readAll(p.errors), []byte(text))
}

// scratchFile is in memory and has no name.
func (b *bench) scratchFile() *os.File {
	file, err := os.CreateTemp("/dev/shm", "bench")
	b.check(err)
	b.check(os.Remove(file.Name()))
	return file
}

func (b *bench) readAll(file *os.File) []byte {
	info, err := file.Stat()
	b.check(err)
	content := make([]byte, info.Size())
	_, err = file.ReadAt(content, 0)
	b.check(err)
	return content
}

// race returns each contender's median over that many rounds. They take turns, and each round begins with the next,
// so that a change in the machine's load falls on all alike.
func race(rounds int, contenders ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			samples[i] = append(samples[i], contenders[i]())
		}
	}
	var medians []time.Duration
	for _, times := range samples {
		slices.Sort(times)
		medians = append(medians, (times[(rounds-1)/2]+times[rounds/2])/2)
	}
	return medians
}
