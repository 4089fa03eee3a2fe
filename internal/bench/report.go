package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A row is one figure. Its cells are Markdown.
type row struct {
	work, jobmon, peer, ratio string
	goal                      string // "" for a figure that is only reported
	met                       bool
}

func (r row) String() string {
	result := ""
	if r.goal != "" {
		result = map[bool]string{true: "met", false: "**missed**"}[r.met]
	}
	return "| " + strings.Join([]string{r.work, r.jobmon, r.peer, r.ratio, r.goal, result}, " | ") + " |"
}

type report struct {
	rows  []row
	notes []string
	loads []float64
}

func (b *bench) add(r row) {
	log.Print(r)
	b.report.rows = append(b.report.rows, r)
}

// faster adds a row whose goal is to be that many times as fast as the peer. Zero means no goal.
func (b *bench) faster(work string, ours time.Duration, peer string, theirs time.Duration, goal float64) {
	ratio := float64(theirs) / float64(ours)
	r := row{work: work, jobmon: short(ours), peer: peer + ": " + short(theirs), ratio: fmt.Sprintf("%.2fx", ratio), met: ratio >= goal}
	if goal > 0 {
		r.goal = fmt.Sprintf("%gx", goal)
	}
	b.add(r)
}

// scales adds a row whose goal is to take at most that many times as long as on a smaller input.
func (b *bench) scales(work string, large time.Duration, smaller string, small time.Duration, limit float64) {
	ratio := float64(large) / float64(small)
	b.add(row{work, short(large), smaller + ": " + short(small), fmt.Sprintf("%.2fx as long", ratio), fmt.Sprintf("≤ %gx", limit), ratio <= limit})
}

// within adds a row with no peer, whose goal is a time. Zero means no goal.
func (b *bench) within(work string, took, limit time.Duration) {
	r := row{work: work, jobmon: short(took), met: took <= limit}
	if limit > 0 {
		r.goal = "≤ " + short(limit)
	}
	b.add(r)
}

func short(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 10:
		return fmt.Sprintf("%.2g ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *report) sampleLoad() (load float64) {
	text, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscan(string(text), &load)
	r.loads = append(r.loads, load)
	return load
}

func (r *report) print(w io.Writer, program string) {
	r.sampleLoad()
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	model := runtime.GOARCH
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); found != nil {
		model = string(found[1])
	}
	version, _ := exec.Command(program, "--version").Output()
	fmt.Fprintf(w, "%s, on %d cores of %s. Load average %.1f to %.1f.\n\n",
		strings.TrimSpace(string(version)), runtime.NumCPU(), model, slices.Min(r.loads), slices.Max(r.loads))
	fmt.Fprint(w, "| Work | jobmon | Peer | Ratio | Goal | Result |\n|---|--:|---|--:|---|---|\n")
	for _, row := range r.rows {
		fmt.Fprintln(w, row)
	}
	if len(r.notes) > 0 {
		fmt.Fprintln(w, "\n- "+strings.Join(r.notes, "\n- "))
	}
}
