package marker

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Raw is what a job printed, without the log's times and tags. It is a sequence
// of runs of one stream: a big-endian 32-bit number, which is twice the run's
// length and 1 more for standard error, and then the bytes.
type Raw []byte

const runHeader = 4

// AppendRaw appends the output in a piece of log of at most MaxBody.
func AppendRaw(raw Raw, log []byte) Raw {
	start, run := 0, noRecord
	for line := range bytes.Lines(log) {
		text, kind, wide := parseRecord(line)
		if kind != stdoutRecord && kind != stderrRecord {
			continue
		}
		if kind != run {
			start, run, raw = len(raw), kind, append(raw, make([]byte, runHeader)...)
		}
		if wide {
			text = UTF16(text)
		}
		raw = append(raw, text...)
		binary.BigEndian.PutUint32(raw[start:], uint32(len(raw)-start-runHeader)<<1|uint32(kind))
	}
	return raw
}

// Runs yields the output in order, each piece with its stream.
func (r Raw) Runs() iter.Seq2[Source, []byte] {
	return func(yield func(Source, []byte) bool) { r.walk(yield) }
}

// Valid reports whether r is nothing but whole runs.
func (r Raw) Valid() bool { return len(r.walk(func(Source, []byte) bool { return true })) == 0 }

// walk returns what it did not visit.
func (r Raw) walk(visit func(Source, []byte) bool) Raw {
	for len(r) >= runHeader {
		header, rest := binary.BigEndian.Uint32(r), r[runHeader:]
		length, source := int(header>>1), sources[header&1]
		if length > len(rest) || !visit(source, rest[:length:length]) {
			break
		}
		r = rest[length:]
	}
	return r
}
