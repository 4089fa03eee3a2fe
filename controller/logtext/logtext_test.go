package logtext

import (
	"encoding/json"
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

func TestPlainTextIsToldAtEveryPlace(t *testing.T) {
	for value := range 256 {
		for at := range 19 {
			for _, fill := range []string{" ", "~"} {
				text := []byte(strings.Repeat(fill, 19))
				if text[at] = byte(value); isPlain(text) != (value >= ' ' && value <= '~') {
					t.Fatalf("wrong about %q", text)
				}
			}
		}
	}
}

// A line in two records takes the long way through a Reader.
func FuzzALineLooksTheSameWholeOrInPieces(f *testing.F) {
	for _, rest := range []string{"", " plain line, longer than a word", "\ttab", "\x1b[1mbold", "é", "\r", "\x7f"} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if len(rest) > marker.MaxText/2 {
			t.Skip("a long line is cut where its records are")
		}
		if whole, joined := shown(false, "a"+rest+"\n"), shown(false, "a", rest+"\n"); whole != joined {
			t.Fatalf("%q, but in pieces %q", whole, joined)
		}
	})
}

func FuzzJSONIsAsTheLibraryWritesIt(f *testing.F) {
	f.Add("\"quoted\" \\ <a>&\ttab é\u2028\xff\x00\x7f\x1b[0m\nopen")
	f.Fuzz(func(t *testing.T, output string) {
		reader := Reader{Emit: func(line Line) {
			var want strings.Builder
			encoder := json.NewEncoder(&want)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(line); err != nil || string(line.AppendJSON(nil)) != want.String() {
				t.Fatalf("got %s, want %s: %v", line.AppendJSON(nil), &want, err)
			}
		}}
		reader.Read(marker.AppendOutput(nil, time.Now(), marker.Stderr, []byte(output)))
		reader.Read([]byte(output)) // a host may send any time and note
		reader.Flush(true)
	})
}
