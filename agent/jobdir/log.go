package jobdir

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"jobmon/marker"
)

const (
	tailLines = 15
	// tailLineBytes keeps a status small, whatever the job printed.
	tailLineBytes = 400
	// tailReach bounds the search for a tail, so that its cost is constant.
	tailReach = 2 * marker.MaxRecord
)

// AppendLog opens the log for writing, cut back to its last whole record, and
// returns its size. The caller attends.
func (d *Dir) AppendLog() (file *os.File, size int64, err error) {
	if file, err = d.root.OpenFile(logFile, os.O_RDWR, 0); err != nil {
		return nil, 0, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		err = backward(file, end, func(line []byte, start int64) bool {
			size = start + int64(len(line))
			return false
		})
	}
	if err == nil && size < end {
		err = file.Truncate(size)
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

// A LogBuffer is memory for ReadLog. The zero value is ready for use.
type LogBuffer struct{ read, raw []byte }

// ReadLog answers a log request, without waiting. The body lasts until the buffer's next use.
func (d *Dir) ReadLog(request *marker.LogRequest, buffer *LogBuffer) (*marker.LogReply, []byte, error) {
	file, err := d.root.Open(logFile)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, nil, err
	}
	state, err := d.State()
	if err != nil {
		return nil, nil, err
	}
	offset := max(request.Offset, 0)
	if request.Last != nil {
		if offset, err = startOfLast(file, size, *request.Last, request.OnlyOutput); err != nil {
			return nil, nil, err
		}
	} else if request.Epochs > 0 && request.Epochs < len(state.Epochs) {
		offset = min(offset, state.Epochs[request.Epochs].LogOffset)
	}
	records, reply, err := buffer.readRecords(file, offset, size, request)
	if err != nil {
		return nil, nil, err
	}
	reply.Epochs = len(state.Epochs)
	if request.OnlyMarks {
		records = marksOf(records)
	}
	if request.Raw {
		buffer.raw = marker.AppendRaw(slices.Grow(buffer.raw[:0], len(records)), records)
		return reply, buffer.raw, nil
	}
	return reply, records, nil
}

// readRecords returns the whole lines that end within the request's span from an offset.
func (b *LogBuffer) readRecords(file *os.File, offset, size int64, request *marker.LogRequest) ([]byte, *marker.LogReply, error) {
	before := 0
	if request.Ahead {
		before = int(min(offset, int64(marker.MaxRecord)))
	}
	from, span := offset-int64(before), before+request.Span()
	length := int(max(0, min(int64(span), size-from)))
	b.read = slices.Grow(b.read[:0], length)
	n, err := file.ReadAt(b.read[:length], from)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	start, end := bytes.LastIndexByte(b.read[:min(before, n)], '\n')+1, bytes.LastIndexByte(b.read[:n], '\n')+1
	reply := &marker.LogReply{From: from + int64(start), Next: from + int64(end), Size: size}
	if end == 0 && n == span {
		reply.Next += int64(n) // longer than any record: a hole that a power cut left
	}
	return b.read[start:end], reply, nil
}

func marksOf(log []byte) (marks []byte) {
	for line := range bytes.Lines(log) {
		for record := range marker.Records(line) {
			if record.Source == marker.Agent && !record.IsHeartbeat() {
				marks = append(marks, line...)
			}
		}
	}
	return marks
}

// startOfLast returns the offset at which the last count lines begin.
func startOfLast(file *os.File, end int64, count int, onlyOutput bool) (offset int64, err error) {
	// open holds the streams whose earlier fragments belong to a counted line.
	open := map[marker.Source]bool{}
	err = backward(file, end, func(line []byte, start int64) bool {
		for record := range marker.Records(line) {
			if record.IsHeartbeat() || onlyOutput && record.Source == marker.Agent {
				continue
			}
			if bytes.HasSuffix(record.Text, []byte("\n")) || !open[record.Source] {
				open[record.Source] = true
				if count--; count < 0 {
					offset = start + int64(len(line))
					return false
				}
			}
		}
		return true
	})
	return offset, err
}

// Tail returns the last records of output before an offset, shortened.
func (d *Dir) Tail(end int64) []byte {
	file, err := d.root.Open(logFile)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		end = min(end, info.Size())
	}
	var records [][]byte
	lines := 0
	_ = backward(file, end, func(line []byte, start int64) bool {
		for record := range marker.Records(line) {
			if record.Source == marker.Agent {
				continue
			}
			if len(line) > tailLineBytes {
				line = append(line[:tailLineBytes:tailLineBytes], '\n')
			}
			records = append(records, slices.Clone(line))
			lines += bytes.Count(record.Text, []byte("\n"))
		}
		return lines < tailLines && len(records) < 8*tailLines && end-start < int64(tailReach)
	})
	slices.Reverse(records)
	return slices.Concat(records...)
}

// backward visits the whole lines before an offset, last first, until visit
// returns false. Of a line longer than any record it gives only the end. A line
// lasts only for its visit.
func backward(file *os.File, end int64, visit func(line []byte, start int64) bool) error {
	var block []byte
	for size := int64(4 << 10); end > 0; size = min(8*size, 4*int64(marker.MaxRecord)) {
		start := max(0, end-size)
		block = slices.Grow(block[:0], int(end-start))[:end-start]
		if _, err := file.ReadAt(block, start); err != nil {
			return err
		}
		rest := block[:bytes.LastIndexByte(block, '\n')+1]
		for len(rest) > 0 {
			from := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
			if from == 0 && start > 0 && len(rest) <= marker.MaxRecord {
				break // it begins in the block before
			}
			if !visit(rest[from:], start+int64(from)) {
				return nil
			}
			rest = rest[:from]
		}
		end = start + int64(len(rest))
	}
	return nil
}
