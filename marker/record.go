package marker

import (
	"bytes"
	"iter"
	"strings"
	"time"
	"unicode"
)

// A log is a sequence of records, one to a line:
//
//	2027-01-02T14:32:00.123Z job: START j4k2
//	2027-01-02T14:32:00.130Z out| a whole line of standard output
//	2027-01-02T14:32:00.131Z err+ standard error with no newline yet
//
// Every newline that a job prints ends a record, so no output can begin a line
// of the log, and none can pass for one of the agent's records.
const (
	// TimeLayout is the layout of a record's timestamp.
	TimeLayout = "2006-01-02T15:04:05.000Z"

	tagAt     = len(TimeLayout) + 1
	headerLen = tagAt + len("out| ")

	// MaxText is the most text that one record holds.
	MaxText = 64 << 10
	// MaxRecord is the length of the longest record.
	MaxRecord = headerLen + MaxText + 1
)

// Source says whose text a record holds.
type Source string

const (
	Stdout Source = "out"
	Stderr Source = "err"
	Agent  Source = "job"
)

// Heartbeat is the text of a heartbeat record.
const Heartbeat = "HEARTBEAT"

// A Record is one line of the log. Its slices point into the parsed bytes.
type Record struct {
	Time   []byte
	Source Source
	// Text is what the record stands for, with its newline if it had one.
	Text []byte
	// Wide is true if the job printed the text in UTF-16.
	Wide bool
}

// IsHeartbeat reports whether the record says only that the supervisor lives.
func (r Record) IsHeartbeat() bool {
	return r.Source == Agent && string(r.Text) == Heartbeat+"\n"
}

func header(at time.Time, source Source) (h [headerLen]byte) {
	at.UTC().AppendFormat(h[:0], TimeLayout)
	copy(h[tagAt-1:], " "+source+"| ")
	return h
}

// AppendOutput appends the records for a piece of a job's output.
func AppendOutput(log []byte, at time.Time, source Source, output []byte) []byte {
	whole := header(at, source)
	for len(output) > 0 {
		log = append(log, whole[:]...)
		text := output[:min(len(output), MaxText)]
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			text = text[:end+1]
			log = append(log, text...)
		} else {
			log[len(log)-2] = '+'
			log = append(append(log, text...), '\n')
		}
		output = output[len(text):]
	}
	return log
}

// AppendNote appends one of the agent's own records.
func AppendNote(log []byte, at time.Time, text string) []byte {
	h := header(at, Agent)
	h[headerLen-2] = ':'
	log = append(log, h[:]...)
	return append(append(log, OneLine(text, MaxText/2)...), '\n')
}

// Records yields the whole records in a piece of log. It passes over a torn
// last line, and any line that is no record.
func Records(log []byte) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for line := range bytes.Lines(log) {
			if record, ok := parseRecord(line); ok && !yield(record) {
				return
			}
		}
	}
}

func parseRecord(line []byte) (Record, bool) {
	if len(line) <= headerLen || line[len(line)-1] != '\n' || line[tagAt-2] != 'Z' {
		return Record{}, false
	}
	record := Record{Time: line[:tagAt-1], Text: line[headerLen:]}
	switch string(line[tagAt:headerLen]) {
	case "out| ":
		record.Source = Stdout
	case "err| ":
		record.Source = Stderr
	case "job: ":
		record.Source = Agent
	case "out+ ":
		record.Source, record.Text = Stdout, record.Text[:len(record.Text)-1]
	case "err+ ":
		record.Source, record.Text = Stderr, record.Text[:len(record.Text)-1]
	case "OUT| ", "ERR| ", "OUT+ ", "ERR+ ":
		record.Source, record.Wide = Source(line[tagAt:headerLen-2]).Plain(), true
		if line[headerLen-2] == '+' {
			record.Text = record.Text[:len(record.Text)-1]
		}
	default:
		return Record{}, false
	}
	return record, true
}

// OneLine returns text as valid UTF-8 with a space for each character that
// could break a line or steer a terminal, cut to about limit bytes.
func OneLine(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}
