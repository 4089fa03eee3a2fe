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
			text, kind, wide := parseRecord(line)
			if kind != noRecord && !yield(Record{Time: line[:tagAt-1], Source: sources[kind], Text: text, Wide: wide}) {
				return
			}
		}
	}
}

// A recordKind is a Source in a form that is quick to compare.
type recordKind uint8

const (
	stdoutRecord recordKind = iota
	stderrRecord
	agentRecord
	noRecord
)

var sources = [...]Source{stdoutRecord: Stdout, stderrRecord: Stderr, agentRecord: Agent}

// parseRecord runs for every line of a log, so its results fit in registers.
func parseRecord(line []byte) (text []byte, kind recordKind, wide bool) {
	if len(line) <= headerLen || line[len(line)-1] != '\n' || line[tagAt-2] != 'Z' {
		return nil, noRecord, false
	}
	switch string(line[tagAt:headerLen]) {
	case "out| ", "out+ ", "OUT| ", "OUT+ ":
		kind = stdoutRecord
	case "err| ", "err+ ", "ERR| ", "ERR+ ":
		kind = stderrRecord
	case "job: ":
		kind = agentRecord
	default:
		return nil, noRecord, false
	}
	if text = line[headerLen:]; line[headerLen-2] == '+' {
		text = text[:len(text)-1]
	}
	return text, kind, line[tagAt] <= 'Z'
}

// OneLine returns text as valid UTF-8 with a space for each character that
// could break a line or steer a terminal, cut to about limit bytes.
func OneLine(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}
