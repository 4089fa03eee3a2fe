//go:build unix

package jobdir

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobmon/marker"
)

func withLog(t *testing.T, log []byte) (*Dir, *marker.State) {
	dir, state := started(t, newRoot(t), "j1", "")
	check(os.WriteFile(filepath.Join(dir.Path, logFile), log, 0o600))
	return dir, state
}

func readFrom(dir *Dir, request marker.LogRequest) (output string) {
	for {
		reply, records, err := dir.ReadLog(&request, &LogBuffer{})
		check(err)
		for record := range marker.Records(records) {
			if record.Source != marker.Agent {
				output += string(record.Text)
			}
		}
		if request.Last == nil && reply.Next == request.Offset {
			return output
		}
		request.Offset, request.Epochs, request.Last = reply.Next, reply.Epochs, nil
	}
}

func TestTheLastLinesAreThoseOfTheOutput(t *testing.T) {
	dir, _ := withLog(t, nil)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 4))
		var log []byte
		var lines []string
		for range random.IntN(20) {
			line := strings.Repeat("x", random.IntN(1<<random.IntN(18))) + "\n"
			cut := random.IntN(len(line))
			log = marker.AppendOutput(log, time.Now(), marker.Stdout, []byte(line[:cut]))
			log = marker.AppendNote(log, time.Now(), marker.Heartbeat)
			log = marker.AppendOutput(log, time.Now(), marker.Stdout, []byte(line[cut:]))
			lines = append(lines, line)
		}
		check(os.WriteFile(filepath.Join(dir.Path, logFile), append(log, "2027-torn"...), 0o600))
		count := random.IntN(25)
		want := strings.Join(lines[max(0, len(lines)-count):], "")
		if got := readFrom(dir, marker.LogRequest{Last: &count}); got != want {
			t.Fatalf("seed %d: the last %d of %d lines have %d bytes, want %d", seed, count, len(lines), len(got), len(want))
		}
	}
}

func TestALogIsReadAndContinuedPastWhatAPowerCutLeft(t *testing.T) {
	record := func(text string) []byte { return marker.AppendOutput(nil, time.Now(), marker.Stdout, []byte(text)) }
	hole := make([]byte, 3*marker.MaxRecord)
	whole := bytes.Join([][]byte{record("before\n"), hole, []byte("\n"), record("after\n")}, nil)
	dir, state := withLog(t, append(whole, hole...))
	if got := readFrom(dir, marker.LogRequest{}); got != "before\nafter\n" {
		t.Errorf("got %q", got)
	}
	file, size, err := dir.AppendLog()
	if err != nil || size != int64(len(whole)) {
		t.Fatalf("the log goes on at %d, want %d: %v", size, len(whole), err)
	}
	defer file.Close()
	must(file.WriteAt(record("new boot\n"), size))
	state.Sequence, state.Epochs = 2, append(state.Epochs, marker.Epoch{Boot: "next", LogOffset: size})
	check(dir.Pulse(state, false))
	// This reader had seen more than the disk kept.
	if got := readFrom(dir, marker.LogRequest{Offset: size + 20, Epochs: 1}); got != "new boot\n" {
		t.Errorf("got %q", got)
	}
}

func TestTailIsSmallWhateverTheJobPrinted(t *testing.T) {
	log := marker.AppendOutput(nil, time.Now(), marker.Stdout, []byte(strings.Repeat("x", 1<<20)+"\n"+strings.Repeat("line\n", 5)))
	dir, _ := withLog(t, log)
	if tail := dir.Tail(int64(len(log))); len(tail) > 4000 || bytes.Count(tail, []byte("| line\n")) != 5 {
		t.Errorf("got %d bytes: %.300q", len(tail), tail)
	}
}

func TestPartsReadAheadFitTogether(t *testing.T) {
	dir, _ := withLog(t, nil)
	var buffer LogBuffer
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 7))
		var log, got []byte
		for range 60 {
			// Records of the greatest length make a part begin and end on their edges.
			length := []int{0, random.IntN(200), random.IntN(marker.MaxText), 2 * marker.MaxText}[max(random.IntN(4), int(seed%4))]
			log = marker.AppendOutput(log, time.Now(), marker.Stdout, []byte(strings.Repeat("x", length)+"\n"[:random.IntN(2)]))
		}
		check(os.WriteFile(filepath.Join(dir.Path, logFile), append(log, "2027-torn"...), 0o600))
		for request := (marker.LogRequest{Ahead: true}); request.Offset < int64(len(log)); request.Offset += int64(request.Limit) {
			request.Limit = marker.MaxRecord + []int{0, 1, random.IntN(1 << 18)}[random.IntN(3)]
			reply, records, err := dir.ReadLog(&request, &buffer)
			check(err)
			if reply.From != int64(len(got)) || reply.Next != reply.From+int64(len(records)) || len(records) > request.MaxReply() {
				t.Fatalf("seed %d: after %d bytes came %d more as %+v", seed, len(got), len(records), reply)
			}
			got = append(got, records...)
		}
		if !bytes.Equal(got, log) {
			t.Fatalf("seed %d: %d bytes came as %d others", seed, len(log), len(got))
		}
	}
}
