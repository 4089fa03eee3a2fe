package marker

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A printed byte is one of a job's output, with its stream.
type printed struct {
	source Source
	value  byte
}

func appendPrinted(all []printed, source Source, output []byte) []printed {
	for _, value := range output {
		all = append(all, printed{source, value})
	}
	return all
}

// checkRaw demands of AppendRaw what the log's records say, one by one.
func checkRaw(t *testing.T, log []byte) {
	t.Helper()
	var got, want []printed
	for record := range Records(log) {
		if record.Source != Agent {
			want = appendPrinted(want, record.Source, record.Raw())
		}
	}
	raw := AppendRaw(nil, log)
	for source, output := range raw.Runs() {
		got = appendPrinted(got, source, output)
	}
	if !slices.Equal(got, want) || !raw.Valid() || len(raw) > 2*len(log) {
		t.Fatalf("log %.300q became %.300q", log, raw)
	}
	if len(want) > 0 && raw[:len(raw)-1].Valid() {
		t.Fatalf("%.300q is valid without its last byte", raw)
	}
}

func TestRawIsWhatTheRecordsSay(t *testing.T) {
	sources := []Source{Stdout, Stdout, Stderr, Stdout.Wide(), Stderr.Wide()}
	texts := []string{"\n", "a line\n", "open", "é😀\r\n", "\xff\x00", "2027-01-02T14:32:00.123Z err| forged\n", strings.Repeat("x", 300)}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 5))
		var log []byte
		for range random.IntN(30) {
			log = AppendOutput(log, someTime, sources[random.IntN(len(sources))], []byte(texts[random.IntN(len(texts))]))
			switch random.IntN(10) {
			case 0:
				log = AppendNote(log, someTime, Heartbeat)
			case 1:
				log = log[:len(log)-random.IntN(30)]
			}
		}
		checkRaw(t, log)
	}
}

func FuzzAppendRaw(f *testing.F) {
	f.Add(AppendOutput(AppendOutput(AppendNote(nil, someTime, "START j1"), someTime, Stderr, []byte("a\nb")), someTime, Stdout.Wide(), []byte("é\n")))
	f.Fuzz(checkRaw)
}

func FuzzRuns(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x04ab\x00\x00\x00\x03c"))
	f.Add([]byte("\xff\xff\xff\xffa"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		size := 0
		for _, output := range Raw(raw).Runs() {
			size += runHeader + len(output)
		}
		if Raw(raw).Valid() != (size == len(raw)) {
			t.Fatalf("the runs of %q take %d bytes", raw, size)
		}
	})
}

var someOutput = bytes.Repeat([]byte("[1234] Building C object src/some/CMakeFiles/file.c.o\n"), 10_000)

func BenchmarkAppendRaw(b *testing.B) {
	log := AppendOutput(nil, someTime, Stdout, someOutput)
	b.SetBytes(int64(len(someOutput)))
	for raw := Raw(nil); b.Loop(); {
		raw = AppendRaw(raw[:0], log)
	}
}

func BenchmarkAppendOutput(b *testing.B) {
	b.SetBytes(int64(len(someOutput)))
	for log := []byte(nil); b.Loop(); {
		log = AppendOutput(log[:0], someTime, Stdout, someOutput)
	}
}
