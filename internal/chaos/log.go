//go:build linux

package chaos

import (
	"strings"
	"time"
)

type hostLog struct {
	output streams
	notes  string
	// clockJumped is true if a record's time is far from the one before.
	clockJumped bool
}

// readLog follows docs/log-format.md, and shares no code with the reader under trial.
func readLog(text string) (log hostLog) {
	var stdout, stderr strings.Builder
	var last time.Time
	for line := range strings.Lines(text) {
		stamp, rest, _ := strings.Cut(line, " ")
		tag, content, _ := strings.Cut(rest, " ")
		if !strings.HasSuffix(line, "\n") {
			break // a power cut tore it
		}
		switch tag {
		case "out|":
			stdout.WriteString(content)
		case "err|":
			stderr.WriteString(content)
		case "out+":
			stdout.WriteString(content[:len(content)-1])
		case "err+":
			stderr.WriteString(content[:len(content)-1])
		default:
			log.notes += line
		}
		if at, err := time.Parse(time.RFC3339, stamp); err == nil {
			log.clockJumped = log.clockJumped || !last.IsZero() && at.Sub(last).Abs() > 30*time.Minute
			last = at
		}
	}
	log.output = streams{stdout.String(), stderr.String()}
	return log
}
