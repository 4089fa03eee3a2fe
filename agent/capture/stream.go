package capture

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// onWindows is true where output may be in UTF-16 or a code page.
const onWindows = runtime.GOOS == "windows"

// Sink is where a stream's content goes, with its secrets masked.
type Sink struct {
	// Output gets each piece as it comes. What was UTF-16 has a Wide source.
	Output func(source marker.Source, piece []byte)
	// Line gets each ::jobmon line after that, or with AllLines every line.
	Line     func(line []byte)
	AllLines bool
	Secrets  []string
}

// A stream carries one of a command's outputs to a Sink, until it ends or the
// reader's deadline passes.
type stream struct {
	reader, writer    *os.File
	recorded, drained chan struct{}
	wasCut            bool
	// reads counts the pieces so far.
	reads atomic.Int64
}

func openStream(source marker.Source, sink Sink) (*stream, error) {
	reader, writer, err := proc.Pipe()
	if err != nil {
		return nil, err
	}
	s := &stream{reader: reader, writer: writer, recorded: make(chan struct{}), drained: make(chan struct{})}
	go s.pump(source, sink)
	return s, nil
}

func (s *stream) pump(source marker.Source, sink Sink) {
	defer close(s.drained)
	defer s.reader.Close()
	masker := NewMasker(sink.Secrets)
	lines := lineReader{all: sink.AllLines, line: sink.Line}
	emit := func(piece []byte, wide bool) {
		if wide {
			sink.Output(source.Wide(), piece)
		} else {
			sink.Output(source, piece)
		}
		lines.read(piece)
	}
	splitter := wideSplitter{emit: emit}
	if onWindows {
		lines.line = func(line []byte) { sink.Line([]byte(host.Decode(string(line)))) }
	}
	deliver := func(piece []byte, end bool) {
		if piece = masker.Mask(piece, end); onWindows {
			splitter.split(piece, end)
		} else if len(piece) > 0 {
			emit(piece, false)
		}
	}
	buffer := make([]byte, 64<<10)
	copyFrom := func(r io.Reader) error {
		for {
			n, err := r.Read(buffer)
			s.reads.Add(1)
			if deliver(buffer[:n], false); err != nil {
				return err
			}
		}
	}
	if s.wasCut = errors.Is(copyFrom(s.reader), os.ErrDeadlineExceeded); s.wasCut {
		_ = s.reader.SetReadDeadline(time.Time{})
		_ = copyFrom(io.LimitReader(s.reader, int64(proc.Pending(s.reader))))
	}
	deliver(nil, true)
	lines.flush()
	close(s.recorded)
	_, _ = io.Copy(io.Discard, s.reader)
}
