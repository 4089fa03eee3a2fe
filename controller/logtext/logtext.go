// Package logtext turns a log's records into lines that a person can read and
// that cannot steer a terminal.
package logtext

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"jobmon/marker"
)

// A Line is one line of display. Text is valid UTF-8 with no control character
// but the tab.
type Line struct {
	Time   string        `json:"time"`
	Source marker.Source `json:"source"`
	Text   string        `json:"text"`
	// Partial is true if the job had not ended the line.
	Partial bool `json:"partial,omitempty"`
}

// AppendTo appends the line as the log would show it, with a newline.
func (l Line) AppendTo(text []byte) []byte {
	mark := "| "
	if l.Source == marker.Agent {
		mark = ": "
	} else if l.Partial {
		mark = "+ "
	}
	text = append(append(append(text, l.Time...), ' '), l.Source...)
	return append(append(append(text, mark...), l.Text...), '\n')
}

// AppendJSON appends the line as encoding/json would without HTML escapes, but
// much faster, with a newline.
func (l Line) AppendJSON(text []byte) []byte {
	text = appendEscaped(append(text, `{"time":"`...), l.Time)
	text = appendEscaped(append(text, `","source":"`...), string(l.Source))
	text = appendEscaped(append(text, `","text":"`...), l.Text)
	if l.Partial {
		return append(text, `","partial":true}`+"\n"...)
	}
	return append(text, `"}`+"\n"...)
}

// escapes holds what JSON has for those bytes of a Line that it cannot hold as they are.
var escapes = [256]byte{'"': '"', '\\': '\\', '\t': 't'}

func appendEscaped(text []byte, value string) []byte {
	from := 0
	for i := range len(value) {
		if escape := escapes[value[i]]; escape != 0 {
			text, from = append(append(text, value[from:i]...), '\\', escape), i+1
		}
	}
	return append(text, value[from:]...)
}

// A Reader joins the fragments of lines, across any number of pieces of log.
type Reader struct {
	// CodePage is the host's OEM code page, or 0.
	CodePage uint32
	// Heartbeats are left out unless this is set.
	Heartbeats bool
	Emit       func(Line)

	stdout, stderr pending
	time           string
}

// pending is the start of a line.
type pending struct {
	time string
	text []byte
}

// Read emits the lines that end in a piece of log.
func (r *Reader) Read(log []byte) {
	for record := range marker.Records(log) {
		if r.time != string(record.Time) {
			r.time = printable(record.Time)
		}
		if record.Source == marker.Agent {
			if r.Heartbeats || !record.IsHeartbeat() {
				r.Flush(false)
				r.Emit(Line{Time: r.time, Source: marker.Agent, Text: printable(bytes.TrimSuffix(record.Text, []byte("\n")))})
			}
			continue
		}
		line := r.pendingOf(record.Source)
		if len(line.text) == 0 {
			// Most lines need no joining, decoding or cleaning.
			if text, whole := bytes.CutSuffix(record.Text, []byte("\n")); whole && isPlain(text) {
				r.Emit(Line{Time: r.time, Source: record.Source, Text: string(text)})
				continue
			}
			line.time = r.time
		}
		line.text = append(line.text, record.Text...)
		if bytes.HasSuffix(line.text, []byte("\n")) {
			r.emit(record.Source, len(line.text), false)
		} else if len(line.text) >= marker.MaxText {
			r.emit(record.Source, wholeCharacters(line.text), true)
		}
	}
}

// Flush emits the lines that have not ended yet. Before the end of the log it
// holds back the start of a character.
func (r *Reader) Flush(end bool) {
	for _, source := range []marker.Source{marker.Stdout, marker.Stderr} {
		text := r.pendingOf(source).text
		length := len(text)
		if !end {
			length = wholeCharacters(text)
		}
		if length > 0 {
			r.emit(source, length, true)
		}
	}
}

func (r *Reader) pendingOf(source marker.Source) *pending {
	if source == marker.Stdout {
		return &r.stdout
	}
	return &r.stderr
}

// emit takes the first bytes of a pending line. Each state of a progress bar,
// which ends in a carriage return, gets a line of its own: nothing is hidden.
func (r *Reader) emit(source marker.Source, length int, partial bool) {
	line := r.pendingOf(source)
	text := bytes.Trim(r.decode(line.text[:length]), "\r\n")
	for part := range bytes.SplitSeq(text, []byte("\r")) {
		if len(part) > 0 || len(text) == 0 && !partial {
			r.Emit(Line{Time: line.time, Source: source, Text: printable(part), Partial: partial})
		}
	}
	line.text = append(line.text[:0], line.text[length:]...)
}

// decode returns a line of a job's output as UTF-8.
func (r *Reader) decode(text []byte) []byte {
	return fromCodePage(r.CodePage, bytes.TrimPrefix(text, []byte("\ufeff")))
}

// wholeCharacters returns the length of text without a character cut at its end.
func wholeCharacters(text []byte) int {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

// isPlain reports whether text is all visible ASCII and spaces.
func isPlain(text []byte) bool {
	const each = 0x0101010101010101
	if len(text) < 8 {
		return !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b > '~' })
	}
	var bits uint64
	for at := 0; at < len(text); at += 8 {
		// A byte's top bit is set by the sum if it is above '~', and by the difference if below ' '.
		word := binary.LittleEndian.Uint64(text[min(at, len(text)-8):])
		bits |= word | (word + each) | (word - ' '*each)
	}
	return bits&(0x80*each) == 0
}

func printable(text []byte) string {
	if isPlain(text) {
		return string(text)
	}
	cells := strings.Split(ansi.Strip(strings.ToValidUTF8(string(text), "\ufffd")), "\t")
	for i, cell := range cells {
		cells[i] = marker.OneLine(cell, len(cell))
	}
	return strings.Join(cells, "\t")
}
