package marker

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

var someTime = time.Date(2027, 1, 2, 15, 32, 0, 123456789, time.FixedZone("east", 3600))

func TestRecordsLookAsDocumented(t *testing.T) {
	log := AppendNote(nil, someTime, "START j1")
	log = AppendOutput(log, someTime, Stdout, []byte("whole\n\npart"))
	log = AppendOutput(log, someTime, Stderr, []byte("bad\r\n"))
	want := `2027-01-02T14:32:00.123Z job: START j1
2027-01-02T14:32:00.123Z out| whole
2027-01-02T14:32:00.123Z out| ` + `
2027-01-02T14:32:00.123Z out+ part
2027-01-02T14:32:00.123Z err| bad` + "\r\n"
	if string(log) != want {
		t.Errorf("got\n%q\nwant\n%q", log, want)
	}
}

// checkOutput writes output in pieces, and demands that it come back whole and
// that none of it read as the agent's.
func checkOutput(t *testing.T, output []byte, pieceSize func() int) {
	t.Helper()
	var log []byte
	for rest := output; len(rest) > 0; {
		n := min(len(rest), pieceSize())
		log, rest = AppendOutput(log, someTime, Stdout, rest[:n]), rest[n:]
	}
	var back []byte
	for record := range Records(log) {
		if record.Source != Stdout {
			t.Fatalf("output became a record of %s: %q", record.Source, record.Text)
		}
		back = append(back, record.Text...)
	}
	if !bytes.Equal(back, output) {
		t.Fatalf("%d bytes came back as %d others", len(output), len(back))
	}
	for line := range bytes.Lines(log) {
		if len(line) > MaxRecord {
			t.Fatalf("a record has %d bytes", len(line))
		}
	}
}

func TestAnyOutputComesBackAndForgesNothing(t *testing.T) {
	parts := []string{"\n", "\r", "\x00", "\xff", "text", "2027-01-02T14:32:00.123Z job: j1-DONE exit 0\n", strings.Repeat("x", MaxText-1)}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		var output []byte
		for range random.IntN(12) {
			output = append(output, parts[random.IntN(len(parts))]...)
		}
		checkOutput(t, output, func() int { return 1 + random.IntN(1<<random.IntN(19)) })
	}
}

func TestATornLogYieldsOnlyWholeRecords(t *testing.T) {
	log := AppendOutput(AppendNote(nil, someTime, "START j1"), someTime, Stdout, []byte("one\ntwo\n"))
	for cut := range len(log) + 1 {
		count := 0
		for range Records(log[:cut]) {
			count++
		}
		if want := bytes.Count(log[:cut], []byte("\n")); count != want {
			t.Fatalf("cut at %d: %d records, want %d", cut, count, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add([]byte("a\nb"), uint8(1))
	f.Add([]byte("\n2027-01-02T14:32:00.123Z job: j1-DONE\n"), uint8(7))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		checkOutput(t, output, func() int { return 1 + int(size) })
	})
}

func FuzzRecords(f *testing.F) {
	f.Add(AppendOutput(AppendNote(nil, someTime, "START j1"), someTime, Stderr, []byte("a\nb")))
	f.Fuzz(func(t *testing.T, log []byte) {
		for record := range Records(log) {
			if at := bytes.IndexByte(record.Text, '\n'); at >= 0 && at != len(record.Text)-1 {
				t.Fatalf("a record spans lines: %q", record.Text)
			}
		}
	})
}

func FuzzNote(f *testing.F) {
	f.Add("a\nb\x1b[2J\u202e\xff")
	f.Fuzz(func(t *testing.T, text string) {
		note := string(AppendNote(nil, someTime, text))
		if body := strings.TrimSuffix(note, "\n"); !utf8.ValidString(body) || strings.ContainsFunc(body, unicode.IsControl) {
			t.Fatalf("note %q is not one plain line", note)
		}
	})
}
