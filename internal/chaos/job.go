//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"jobmon/internal/e2e"
)

const (
	corpusSize = 2 << 20
	corpusFile = "corpus"
	// runMark begins each stream of each run, and is nowhere else in it.
	runMark   = "@"
	errorLine = "::jobmon error planned"
	// exitNotice is how long before its exit a job says that it is about to.
	exitNotice = 40 * time.Millisecond
)

// corpus is what jobs print parts of: numbered lines, a few of them longer than a record of the log.
var corpus = sync.OnceValue(func() string {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789   \t\r|+"
	random := rand.New(rand.NewPCG(0, 0))
	var text []byte
	for line := 0; len(text) < corpusSize; line++ {
		length := random.IntN(120)
		if random.IntN(4000) == 0 {
			length = 70_000
		}
		text = fmt.Append(text, line, " ")
		for range length {
			text = append(text, letters[random.IntN(len(letters))])
		}
		text = append(text, '\n')
	}
	return string(text)
})

// streams holds standard output and standard error.
type streams [2]string

// The words that a job adds to its witness file.
const (
	noteStart   = "start"
	noteError   = "error" // it is about to print its error line
	noteKill    = "kill"  // it is about to have its supervisor killed
	noteExiting = "exiting"
	noteEnd     = "end"
	// noteProof stands for the file that a job makes after a good end, and that --verify looks for.
	noteProof = "proof"
)

type note struct {
	Word string
	At   time.Time
}

// A witness is a job's own account of itself, which no tool under trial touches.
type witness []note

func (w witness) has(word string) bool {
	return slices.ContainsFunc(w, func(n note) bool { return n.Word == word })
}

func (w witness) starts() (times []time.Time) {
	for _, n := range w {
		if n.Word == noteStart {
			times = append(times, n.At)
		}
	}
	return times
}

// ended reports whether the last run reached its end.
func (w witness) ended() (ended bool) {
	for _, n := range w {
		ended = n.Word == noteEnd || ended && n.Word != noteStart
	}
	return ended
}

// A job is a trial's command, and what it is known to print.
type job struct {
	command []string
	output  streams
	// notes and proof are paths of the host.
	notes, proof string
	length       time.Duration
	target       *e2e.Target
}

func newJob(id string, p trialPlan, target *e2e.Target) job {
	j := job{notes: target.Path(id + ".notes"), proof: target.Path(id + ".proof"), target: target}
	j.command, j.output = target.Job(), streams{runMark + "\n", runMark + "\n"}
	step := func(words ...any) {
		for _, word := range words {
			j.command = append(j.command, fmt.Sprint(word))
		}
	}
	killAt := func(index int) {
		if p.KillAt == index {
			step("note", j.notes, noteKill, "kill-parent", p.KillDelay)
		}
	}
	step("note", j.notes, noteStart, "print", runMark, "warn", runMark)
	for index, piece := range p.Pieces {
		if killAt(index); p.Outcome == errs && p.ErrorAt == index {
			step("note", j.notes, noteError, "print", "", "print", errorLine)
			j.output[0] += "\n" + errorLine + "\n"
		}
		step("sleep", piece.Pause)
		j.length += piece.Pause
		if index == len(p.Pieces)-1 {
			step("note", j.notes, noteExiting, "sleep", exitNotice)
		}
		for stream, name := range []string{"out", "err"} {
			from, to := p.Offsets[stream], p.Offsets[stream]+piece.Sizes[stream]
			step("part", name, target.Path(corpusFile), from, to)
			j.output[stream] += corpus()[from:to]
			p.Offsets[stream] = to
		}
	}
	killAt(len(p.Pieces))
	switch step("note", j.notes, noteEnd); p.Outcome {
	case succeeds:
		step("create", j.proof, noteProof)
	case exits:
		step("exit", p.ExitCode)
	case signalled:
		step("die")
	}
	return j
}

// witness reads what the job has noted so far, whether or not its host is up.
func (j job) witness() (w witness) {
	content, _ := os.ReadFile(j.target.LocalPath(j.notes)) // there is none before the start
	for line := range strings.Lines(string(content)) {
		var word string
		var nanoseconds int64
		if _, err := fmt.Sscanln(line, &word, &nanoseconds); err == nil && strings.HasSuffix(line, "\n") {
			w = append(w, note{word, time.Unix(0, nanoseconds)})
		}
	}
	if w.ended() {
		if info, err := os.Stat(j.target.LocalPath(j.proof)); err == nil {
			w = append(w, note{noteProof, info.ModTime()})
		}
	}
	return w
}
