package capture

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"jobmon/marker"
)

const (
	// maxWidePiece keeps a piece within one record, so that no character is cut.
	maxWidePiece = marker.MaxText / 2
	// maxUndecided bounds the output that waits to show its encoding.
	maxUndecided = 4 << 10
)

var (
	wideMark = []byte("\xff\xfe")
	crlf     = []byte("\r\n")
)

// A wideSplitter finds the UTF-16 in a Windows stream, where it alternates with
// 8-bit text line by line, and hands it on as UTF-8. It takes only what encodes
// back to the same bytes, so a wrong guess loses nothing.
//
// 8-bit text has no NUL, and UTF-16 has one in every line ending.
type wideSplitter struct {
	emit func(piece []byte, wide bool)

	// wide is true if the last output was UTF-16, and open if its line has not ended.
	wide, open bool
	held       []byte
}

func (s *wideSplitter) split(piece []byte, end bool) {
	if len(s.held) > 0 {
		piece, s.held = append(s.held, piece...), nil
	}
	var text []byte
	flush := func() {
		if len(text) > 0 {
			s.emit(text, true)
			text = text[:0]
		}
	}
	defer flush()
	for len(piece) > 0 {
		narrow, decided := s.narrowPrefix(piece, end)
		if narrow > 0 {
			flush()
			s.emit(piece[:narrow], false)
			s.wide, s.open, piece = false, false, piece[narrow:]
			continue
		}
		if !decided {
			break
		}
		for s.wide, s.open = true, true; s.open && !startsDirective(piece); {
			r, size := decodeUnit(piece)
			if size == 0 {
				break
			}
			text, piece, s.open = utf8.AppendRune(text, r), piece[size:], r != '\n'
			if len(text) >= maxWidePiece {
				flush()
			}
		}
	}
	s.held = slices.Clone(piece)
}

// startsDirective finds an 8-bit ::jobmon line, which no wrong guess may swallow.
func startsDirective(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(data, []byte("\n")), []byte(marker.DirectivePrefix))
}

// decodeUnit returns the first character, or size 0 if it is cut short or invalid.
func decodeUnit(data []byte) (r rune, size int) {
	if len(data) < 2 {
		return 0, 0
	}
	if r = rune(binary.LittleEndian.Uint16(data)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(data) >= 4 {
		if r = utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(data[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return 0, 0
}

// narrowPrefix returns how much of the data is not UTF-16. If none, UTF-16 comes
// first, or else only more data can tell.
func (s *wideSplitter) narrowPrefix(data []byte, end bool) (length int, decided bool) {
	length, decided = s.guess(data, end || len(data) > maxUndecided)
	if _, size := decodeUnit(data); length > 0 || !decided || size > 0 {
		return length, decided
	}
	if len(data) < 4 && !end {
		return 0, false
	}
	// It is not UTF-16 after all. Binary output must not change sides at every turn.
	length, _ = lineEnd(data, 0)
	return length, true
}

// lineEnd returns the offset after the next sure line ending, or else the
// data's length, and whether that ending is in UTF-16.
func lineEnd(data []byte, from int) (end int, wide bool) {
	for i := from; i+1 < len(data); i++ {
		switch {
		case data[i] == '\n' && data[i+1] == 0, data[i] == '\r' && data[i+1] == '\n':
			return i + 2, data[i+1] == 0
		case data[i] == '\n' && startsDirective(data[i:]):
			return i + 1, false
		}
	}
	return len(data), false
}

func (s *wideSplitter) guess(data []byte, now bool) (narrow int, decided bool) {
	if bytes.HasPrefix(data, wideMark) {
		return 0, true
	}
	head, _, hasNUL := bytes.Cut(data, []byte{0})
	// These never occur in UTF-16 but by a freak, and end or begin an 8-bit line.
	if at := bytes.Index(head, []byte("\n\xff\xfe")); at >= 0 {
		return at + 1, true
	}
	if at := bytes.LastIndex(head, crlf); at >= 0 {
		return at + len(crlf), true
	}
	if startsDirective(head) {
		return len(firstLine(head)), true
	}
	if hasNUL {
		return s.startAround(data, len(head)), true
	}
	isLine := data[len(data)-1] == '\n' && utf8.Valid(data) && (!s.open || len(data) > 1)
	if !s.wide || isLine || now && !s.open {
		return len(data), true
	}
	return 0, now
}

func firstLine(data []byte) []byte {
	if at := bytes.IndexByte(data, '\n'); at >= 0 {
		return data[:at+1]
	}
	return data
}

// startAround returns where the UTF-16 line begins that holds the first NUL, or
// the end of an 8-bit line if the NUL is part of that. A byte 0x0A before it may
// end an 8-bit line or be half of a character: the line's alignment tells.
func (s *wideSplitter) startAround(data []byte, nul int) int {
	aligned, ended := lineEnd(data, max(nul-1, 0))
	switch {
	case !ended && (aligned < len(data) || bytes.HasSuffix(data, crlf)):
		return aligned
	case s.open, !ended && s.wide:
		return 0
	case !ended && !looksLatin(data[max(nul-1, 0):]):
		return len(data)
	case !ended:
		aligned = max(nul-1, 0)
	}
	start := nul - (nul+aligned)%2
	for start > 0 && data[start-1] != '\n' {
		start -= 2
	}
	if start < 0 {
		// It follows 8-bit text on the same line.
		return max(nul-1+(nul-1+aligned)%2, 1)
	}
	// Gurmukhi and Gujarati letters end in 0x0A, and look like lines of one byte.
	run := start
	for run >= 2 && data[run-1] == '\n' && (run == 2 || data[run-3] == '\n') {
		run -= 2
	}
	if slices.ContainsFunc(data[run:start], func(b byte) bool { return b != '\n' && (b < ' ' || b > '~') }) {
		return run
	}
	return start
}

// looksLatin reports whether the data, which is no whole line, begins with two
// characters whose high bytes are NUL, or is just one.
func looksLatin(data []byte) bool {
	return len(data) >= 2 && data[0] != 0 && (len(data) < 4 || data[2] != 0 && data[3] == 0)
}
