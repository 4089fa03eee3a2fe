package marker

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func encode(t testing.TB, id uint32, body []byte) []byte {
	t.Helper()
	frame, err := EncodeFrame(id, Request{Observe: &ObserveRequest{Job: "j1"}}, body)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

func TestFramesComeThroughAnyNoise(t *testing.T) {
	noises := []string{"", "Welcome!\r\n", frameMagic[:1], frameMagic[:4], frameMagic[:6] + frameMagic[:2], "\x00\xff"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 2))
		var stream []byte
		var bodies [][]byte
		for id := range uint32(4) {
			body := append(make([]byte, random.IntN(100)), frameMagic...)
			bodies = append(bodies, body)
			stream = slices.Concat(stream, []byte(noises[random.IntN(len(noises))]), encode(t, id, body))
		}
		reader := bufio.NewReader(iotest.OneByteReader(bytes.NewReader(stream)))
		for id, body := range bodies {
			frame, err := ReadFrame(reader)
			if err != nil || frame.ID != uint32(id) || !bytes.Equal(frame.Body, body) {
				t.Fatalf("seed %d: frame %d came as %d with %d bytes: %v", seed, id, frame.ID, len(frame.Body), err)
			}
		}
	}
}

func TestACutOrChangedFrameIsNeverTaken(t *testing.T) {
	whole := encode(t, 7, []byte("body"))
	for at := range whole {
		changed := slices.Clone(whole)
		changed[at] ^= 0x10
		for what, stream := range map[string][]byte{"cut": whole[:at], "changed": changed} {
			if frame, err := ReadFrame(bufio.NewReader(bytes.NewReader(stream))); err == nil {
				t.Fatalf("%s at byte %d, and read as %+v", what, at, frame)
			}
		}
	}
}

func TestEndlessNoiseIsRefused(t *testing.T) {
	_, err := ReadFrame(bufio.NewReader(strings.NewReader(strings.Repeat("y\n", maxNoise))))
	if err == nil || !strings.Contains(err.Error(), "no frame") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(encode(f, 1, []byte("body")))
	f.Add([]byte("noise" + frameMagic + "\x01\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := ReadFrame(bufio.NewReader(bytes.NewReader(stream)))
		if err == nil && !bytes.Contains(stream, slices.Concat(frame.Head, frame.Body)) {
			t.Fatalf("frame %+v is not in the stream", frame)
		}
	})
}
