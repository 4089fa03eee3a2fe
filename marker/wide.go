package marker

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Output that a Windows job printed in UTF-16 is stored as UTF-8, so that it
// has lines like any other. Its tag is in capitals, and Raw gives it back:
//
//	2027-01-02T14:32:00.130Z OUT| a line that was printed in UTF-16

// Wide returns the tag for the source's UTF-16 output.
func (s Source) Wide() Source { return Source(strings.ToUpper(string(s))) }

// Plain undoes Wide.
func (s Source) Plain() Source { return Source(strings.ToLower(string(s))) }

// Raw returns the bytes that the job printed.
func (r Record) Raw() []byte {
	if r.Wide {
		return UTF16(r.Text)
	}
	return r.Text
}

// UTF16 encodes UTF-8 text as Windows does, low byte first.
func UTF16(text []byte) []byte {
	wide := make([]byte, 0, 2*len(text))
	for _, unit := range utf16.Encode([]rune(string(text))) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	return wide
}
