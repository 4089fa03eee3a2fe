package capture

import (
	"bytes"

	"jobmon/marker"
)

// maxLine is how much of a line is looked at for directives and patterns.
// It exceeds the longest output line, so that none is taken cut short.
const maxLine = 2 * marker.MaxOutputValue

var byteOrderMark = []byte("\xef\xbb\xbf")

// lineReader cuts one stream into lines. A carriage return ends a line too, as
// progress bars use it.
type lineReader struct {
	// all is false if only directives are wanted, which is much cheaper.
	all     bool
	line    func(line []byte)
	partial []byte
}

func (r *lineReader) read(piece []byte) {
	last := bytes.LastIndexByte(piece, '\n')
	last += 1 + bytes.LastIndexByte(piece[last+1:], '\r')
	if last >= 0 {
		first := bytes.IndexAny(piece, "\r\n")
		r.keep(piece[:first])
		r.flush()
		if whole := piece[first:last]; r.all || bytes.Contains(whole, []byte(marker.DirectivePrefix)) {
			for line := range bytes.SplitSeq(whole, []byte("\n")) {
				for part := range bytes.SplitSeq(line, []byte("\r")) {
					r.emit(part[:min(len(part), maxLine)])
				}
			}
		}
	}
	r.keep(piece[last+1:])
}

func (r *lineReader) keep(text []byte) {
	r.partial = append(r.partial, text[:min(len(text), maxLine-len(r.partial))]...)
}

func (r *lineReader) flush() {
	r.emit(r.partial)
	r.partial = r.partial[:0]
}

func (r *lineReader) emit(line []byte) {
	line = bytes.TrimPrefix(line, byteOrderMark)
	if len(line) > 0 && (r.all || bytes.HasPrefix(line, []byte(marker.DirectivePrefix))) {
		r.line(line)
	}
}
