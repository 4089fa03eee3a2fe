package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func init() {
	register(group{name: "idle", order: 30, run: func(b *bench) { benchIdle(b, 11*time.Second) }})
	register(group{name: "idle-long", order: 31, slow: true, run: func(b *bench) { benchIdle(b, 5*time.Minute) }})
}

// benchIdle measures two supervisors after a quiet time: one whose job has printed nothing, and one after a burst.
func benchIdle(b *bench, quiet time.Duration) {
	u, g := b.user(), b.gate()
	host, _ := u.server()
	start := func(name, line string) (supervisor string) {
		path := filepath.Join(u.home, name)
		u.idleAfter(host, "echo $PPID >"+path+" && "+line, g)
		return "/proc/" + firstLine(b.read(path))
	}
	silent, burst := start("silent", "true"), start("burst", "cat "+u.write("text", buildLog(50*megabyte)))
	time.Sleep(time.Second)
	before := b.cpuTime(silent)
	time.Sleep(quiet)
	share := 100 * float64(b.cpuTime(silent)-before) / float64(quiet)

	memory := func(work, supervisor string) {
		own := b.residentMB(supervisor)
		b.add(row{work: work, jobmon: fmt.Sprintf("%.1f MB (guard shell: %.1f MB)", own, b.residentMB(b.guardOf(supervisor))), goal: "≤ 8 MB", met: own <= 8})
	}
	idle := fmt.Sprintf("Supervisor idle for %.0f s", quiet.Seconds())
	memory(idle+": RSS", silent)
	memory(idle+" after 50 MB of output: RSS", burst)
	b.add(row{work: idle + ": CPU", jobmon: fmt.Sprintf("%.3f%% of a core", share), goal: "≤ 0.1%", met: share <= 0.1})
}

func (b *bench) read(path string) string {
	content, err := os.ReadFile(path)
	b.check(err)
	return string(content)
}

// number returns the integer that a pattern's group finds in a file.
func (b *bench) number(path, pattern string) int64 {
	found := regexp.MustCompile(pattern).FindStringSubmatch(b.read(path))
	if found == nil {
		b.Fatalf("%s has no %s", path, pattern)
	}
	n, err := strconv.ParseInt(found[1], 10, 64)
	b.check(err)
	return n
}

func (b *bench) residentMB(proc string) float64 {
	return float64(b.number(proc+"/smaps_rollup", `\nRss:\s*(\d+) kB`)) * 1024 / megabyte
}

// cpuTime is exact to the nanosecond, where the process's stat counts in ticks of 10 ms.
func (b *bench) cpuTime(proc string) (total time.Duration) {
	threads, _ := filepath.Glob(proc + "/task/*/schedstat")
	for _, path := range threads {
		total += time.Duration(b.number(path, `^(\d+)`))
	}
	if total == 0 {
		b.Fatal("the kernel reports no CPU time for " + proc)
	}
	return total
}

func (b *bench) guardOf(supervisor string) string {
	children := b.user().command("pgrep", "--parent", filepath.Base(supervisor), "--exact", "sh").printsTimes(1, `^\d+$`).run()
	return "/proc/" + strings.TrimSpace(children)
}
