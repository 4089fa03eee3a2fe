// Package capture turns a job's output into log records.
package capture

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/marker"
)

// sliceBytes bounds the memory for records: output of nothing but newlines
// grows thirty-fold.
const sliceBytes = 64 << 10

// writebackBytes is how much of a log gathers before the disk is asked to begin
// on it, so that the sync before the verdict has little left to do.
const writebackBytes = 4 << 20

// A Log appends records to a job's log. It never fails and never holds the job
// up: what the disk has no room for is dropped, and the gap is marked once
// there is room again. It is safe for concurrent use.
type Log struct {
	file *os.File

	mu     sync.Mutex
	buffer []byte
	stats  Stats
	// gap is the output dropped since the last record, and gapCause why.
	gap      int64
	gapCause error
	// offered is how much of the log the disk has been asked to begin on.
	offered  int64
	offering atomic.Bool
}

// Stats sums up a log.
type Stats struct {
	Size int64
	// OutputEnd is the offset just past the last output.
	OutputEnd int64
	// Dropped counts the bytes of output that could not be written.
	Dropped int64
}

// NewLog continues a log that ends in a whole record.
func NewLog(file *os.File, stats Stats) *Log { return &Log{file: file, stats: stats} }

// Output records a piece of the job's output.
func (l *Log) Output(source marker.Source, output []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for now := time.Now(); len(output) > 0; {
		slice := output[:min(len(output), sliceBytes)]
		output = output[len(slice):]
		records := marker.AppendOutput(l.begin(now), now, source, slice)
		written, err := l.write(records)
		dropped := int64(len(slice))
		if err == nil {
			dropped = 0
		} else {
			for record := range marker.Records(records[:written]) {
				if record.Source == source.Plain() {
					dropped -= int64(len(record.Text))
				}
			}
		}
		if dropped < int64(len(slice)) {
			l.stats.OutputEnd = l.stats.Size
		}
		l.gap += dropped
		l.stats.Dropped += dropped
	}
}

// Notef writes one of the agent's own records.
func (l *Log) Notef(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	_, _ = l.write(marker.AppendNote(l.begin(now), now, fmt.Sprintf(format, args...)))
}

// begin returns the buffer, holding the mark of a gap if one is open.
func (l *Log) begin(now time.Time) []byte {
	if l.gap == 0 {
		return l.buffer[:0]
	}
	return marker.AppendNote(l.buffer[:0], now, fmt.Sprintf("GAP %d bytes of output could not be written: %v", l.gap, l.gapCause))
}

// write appends as many whole records as fit. Those stay, since a reader may
// have seen them; a torn one, which no reader takes, is cut off.
func (l *Log) write(records []byte) (written int, err error) {
	l.buffer = records
	written, err = l.file.WriteAt(records, l.stats.Size)
	if err != nil {
		l.gapCause = errors.Unwrap(err)
		// WriteAt does not count what its last, failed call wrote.
		if info, statErr := l.file.Stat(); statErr == nil {
			written = int(min(max(info.Size()-l.stats.Size, 0), int64(len(records))))
		}
		for written > 0 && records[written-1] != '\n' {
			written--
		}
		_ = l.file.Truncate(l.stats.Size + int64(written))
	}
	if written > 0 {
		l.gap = 0
	}
	l.stats.Size += int64(written)
	l.offerToDisk()
	return written, err
}

// offerToDisk does not wait, since a busy disk may be slow even to take the request.
func (l *Log) offerToDisk() {
	from, to := l.offered, l.stats.Size-l.stats.Size%writebackBytes
	if to > from && l.offering.CompareAndSwap(false, true) {
		l.offered = to
		go func() {
			defer l.offering.Store(false)
			startWriteback(l.file, from, to-from)
		}()
	}
}

// Stats returns the sums so far.
func (l *Log) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stats
}

// Sync makes what was written durable. Writing goes on meanwhile.
func (l *Log) Sync() error { return l.file.Sync() }

// Close closes the file.
func (l *Log) Close() { l.file.Close() }
