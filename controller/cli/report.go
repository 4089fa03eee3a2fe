package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"jobmon/controller"
	"jobmon/marker"
)

// printStatus writes the status line and what explains it.
func (c *console) printStatus(status *controller.Status) {
	if c.json {
		c.printJSON(status)
		return
	}
	c.printf("%s", strings.Join(append([]string{status.Line()}, explain(status)...), "\n"))
	c.hint(string(status.Hint))
}

func reasonOf(status *controller.Status) string {
	if status.Reason == "" {
		return ""
	}
	if strings.HasPrefix(string(status.Detail), string(status.Reason)) {
		return string(status.Detail)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s", status.Reason, status.Detail), ": ")
}

// explain returns the lines below a status line.
func explain(status *controller.Status) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if status.Reason != "" {
		add("reason: %s", reasonOf(status))
	}
	if last := status.LastKnown; last != nil {
		add("last known: %s, %s, phase=%s, progress=%s", last.Status, last.Age.Ago(), last.Phase.Field(), last.Progress.Field())
	}
	switch probe := status.Probe; {
	case status.Status.Settled():
	case probe != nil && probe.Outcome == controller.Text(marker.Unreadable):
		add("confidence: low: progress probe %s could not be read: %s", probe.Probe, probe.Summary)
	case probe != nil && probe.Outcome != "":
		add("probe: %s: %s", probe.Probe, cmp.Or(probe.Summary, probe.Outcome))
	case status.Confidence == "low":
		add("confidence: low: the job gives no progress token, so new output stands in for one")
	}
	if status.DroppedBytes > 0 {
		add("log: %d bytes of output were dropped because the host's disk was full", status.DroppedBytes)
	}
	if status.Cleanup != "" {
		add("cleanup: %s", status.Cleanup)
	}
	if status.Job != "" {
		add("job: %s", strings.TrimSuffix(fmt.Sprintf("%s (%s)", status.Job, status.Name), " ()"))
	}
	if len(status.Tail) > 0 {
		add("last lines:")
	}
	for _, line := range status.Tail {
		add("  %s", strings.TrimSuffix(string(line.AppendTo(nil)), "\n"))
	}
	return lines
}

// A ticker picks the statuses of a wait that are worth a line: each change of
// verdict, phase or readiness at once, progress now and then, and a sign of
// life every minute.
type ticker struct {
	last    controller.Status
	printed time.Time
}

func (t *ticker) due(status controller.Status) bool {
	last, quiet := &t.last, time.Since(t.printed)
	changed := status.Status != last.Status || status.Reason != last.Reason || status.Phase != last.Phase || status.Target != last.Target
	if status.Final || !changed && quiet < time.Minute && (status.Progress == last.Progress || quiet < 5*time.Second) {
		return false
	}
	t.last, t.printed = status, time.Now()
	return true
}

// narrate returns a function that writes the statuses on the way to a verdict.
func (c *console) narrate() func(controller.Status) {
	var pace ticker
	return func(status controller.Status) {
		if reasonWas := pace.last.Reason; pace.due(status) {
			c.progressf("%s", status.Line())
			if status.Reason != "" && status.Reason != reasonWas {
				c.progressf("reason: %s", reasonOf(&status))
			}
		}
	}
}

// table aligns rows of cells, which hold no tab or newline.
func table(rows ...[]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		lines[r] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func byteSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"kB", "MB", "GB", "TB"} {
		if size >= 999.5 {
			size, unit = size/1000, larger
		}
	}
	return fmt.Sprintf("%.3g %s", size, unit)
}
