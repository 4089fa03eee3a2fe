package controller

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jobmon/controller/link"
	"jobmon/marker"
)

// answerFrom answers a request as an agent with that log would.
func answerFrom(log []byte, epochs int, request *marker.LogRequest) *link.Answer {
	lineStart := func(at int64) int64 { return int64(bytes.LastIndexByte(log[:min(at, int64(len(log)))], '\n') + 1) }
	reply := &marker.LogReply{From: request.Offset, Next: lineStart(request.Offset + int64(request.Span())), Epochs: epochs, Size: int64(len(log))}
	if request.Ahead {
		reply.From = lineStart(request.Offset)
	}
	return &link.Answer{Log: reply, Body: log[reply.From:reply.Next]}
}

func numberedLog(random *rand.Rand, size int) (log []byte) {
	for len(log) < size {
		log = marker.AppendOutput(log, time.Now(), marker.Stdout, fmt.Appendln(nil, len(log), strings.Repeat("x", random.IntN(1<<random.IntN(18)))))
	}
	return log
}

func TestPartsAheadGiveEachByteOnceWhateverBefallsThem(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 6))
		log := numberedLog(random, random.IntN(6<<20))
		stored := slices.Concat(log, []byte("2027-torn")[:seed%2*9])
		rewritten := bytes.ReplaceAll(stored, []byte("out"), []byte("err"))
		var got []byte
		var mu sync.Mutex
		reader := logReader{emit: func(chunk Chunk) { got = append(got, chunk.Records...) }}
		reader.mending = func(_ context.Context, call *link.Call) (*link.Answer, error) {
			return answerFrom(stored, 1, call.Request.Log), nil
		}
		reader.connected = func(_ context.Context, call *link.Call) (*link.Answer, error) {
			mu.Lock()
			fate, turns := random.IntN(12), random.IntN(50)
			mu.Unlock()
			for range turns {
				runtime.Gosched()
			}
			request := *call.Request.Log
			switch fate {
			case 0:
				return nil, errors.New("cut")
			case 1:
				request.Offset += int64(marker.MaxRecord)
			case 2:
				return answerFrom(rewritten, 2, &request), nil
			}
			return answerFrom(stored, 1, &request), nil
		}
		if err := reader.readToEnd(t.Context()); err != nil || !bytes.Equal(got, log) {
			t.Fatalf("seed %d: %d bytes came as %d others: %v", seed, len(log), len(got), err)
		}
	}
}

func TestAHostThatClaimsAnEndlessLogGetsABoundedWindow(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var mu sync.Mutex
	var taken, lead int64
	send := func(_ context.Context, call *link.Call) (*link.Answer, error) {
		request := call.Request.Log
		next := request.Offset + int64(request.Limit)
		mu.Lock()
		defer mu.Unlock()
		lead = max(lead, next-taken)
		return &link.Answer{Log: &marker.LogReply{From: request.Offset, Next: next, Size: 1 << 62}, Body: []byte("x")}, nil
	}
	reader := logReader{mending: send, connected: send, emit: func(chunk Chunk) {
		mu.Lock()
		defer mu.Unlock()
		if taken = chunk.Next; taken > 200<<20 {
			stop()
		}
	}}
	err := reader.readToEnd(ctx)
	mu.Lock()
	defer mu.Unlock()
	if !errors.Is(err, context.Canceled) || lead <= maxLogPart || lead > 10<<20 {
		t.Errorf("asked for up to %d bytes at once, and ended with %v", lead, err)
	}
}

func TestADamagedPartIsRefused(t *testing.T) {
	t.Parallel()
	zeros := make([]byte, 1<<20)
	bomb, _ := marker.Compress(zeros, 1)
	for name, c := range map[string]struct {
		body     []byte
		inflated int
	}{
		"too long":          {zeros, 0},
		"inflates too far":  {bomb, len(zeros)},
		"understates":       {bomb, 400},
		"negative size":     {bomb, -1},
		"is not compressed": {[]byte("text"), 400},
		"has half a run":    {[]byte("\x00\x00\x00\x08ab"), 0},
	} {
		reader := logReader{request: marker.LogRequest{Raw: true}, emit: func(Chunk) { t.Errorf("%s: emitted", name) }}
		reader.mending = func(context.Context, *link.Call) (*link.Answer, error) {
			return &link.Answer{Log: &marker.LogReply{Next: 9, Size: 9, Inflated: c.inflated}, Body: c.body}, nil
		}
		if err := reader.readToEnd(t.Context()); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
