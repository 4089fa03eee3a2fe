package marker

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestOnlyWhatShrinksIsCompressed(t *testing.T) {
	noise := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if same, ok := Compress(noise, 4); ok || !bytes.Equal(same, noise) {
		t.Error("noise was compressed")
	}
	compressed, ok := Compress(someOutput, 4)
	if back, err := Decompress(compressed, len(someOutput)); !ok || err != nil || !bytes.Equal(back, someOutput) {
		t.Errorf("text came back as %d bytes: %v", len(back), err)
	}
	for _, size := range []int{-1, len(someOutput) - 1, len(someOutput) + 1, MaxBody + 1} {
		if _, err := Decompress(compressed, size); err == nil {
			t.Errorf("it passed for %d bytes", size)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	compressed, _ := Compress(someOutput[:5000], 1)
	f.Add(compressed, int16(5000))
	f.Fuzz(func(t *testing.T, compressed []byte, size int16) {
		if body, err := Decompress(compressed, int(size)); err == nil && len(body) != int(size) {
			t.Fatalf("got %d bytes, want %d", len(body), size)
		}
	})
}
