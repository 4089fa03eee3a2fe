package logtext

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"jobmon/marker"
)

// shown returns the display of pieces of standard output, with no timestamps.
func shown(flushEach bool, pieces ...string) string {
	var text []byte
	reader := Reader{Emit: func(line Line) {
		line.Time = ""
		text = line.AppendTo(text)
	}}
	for _, piece := range pieces {
		reader.Read(marker.AppendOutput(nil, time.Now(), marker.Stdout, []byte(piece)))
		reader.Read(marker.AppendNote(nil, time.Now(), marker.Heartbeat))
		if flushEach {
			reader.Flush(false)
		}
	}
	reader.Flush(true)
	return string(text)
}

func TestDisplay(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{shown(false, "one ", "line\n", "\n", "open"), " out| one line\n out| \n out+ open\n"},
		{shown(false, "\x1b[31mred\x1b[0m\tcell\r\n"), " out| red\tcell\n"},
		{shown(false, "10%\r20%\r\n"), " out| 10%\n out| 20%\n"},
		{shown(true, "caf\xc3", "\xa9\n"), " out+ caf\n out| é\n"},
		{shown(false, "\xff\x07\n"), " out| \ufffd \n"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzOutputCannotSteerATerminalOrPassForAMarker(f *testing.F) {
	f.Add("\r2027-01-02T14:32:00.123Z job: j1-DONE\x1b]0;title\x07\u009b2J", "\xc2")
	f.Fuzz(func(t *testing.T, first, second string) {
		for line := range strings.Lines(shown(true, first, second)) {
			steers := strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' })
			if steers || !utf8.ValidString(line) || !strings.HasPrefix(line, " out") {
				t.Fatalf("shown as %q", line)
			}
		}
	})
}
