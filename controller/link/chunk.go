package link

import "time"

const (
	minChunk = 128 << 10
	maxChunk = 8 << 20
	// chunkTakes is the aim: long enough that a round trip is a small part of
	// it, short enough that a cut loses little and other calls get their turn.
	chunkTakes = time.Second
)

// A ChunkSize fits the parts of a bulk transfer to the speed of the link. The
// zero value is ready for use.
type ChunkSize struct{ bytes int }

// Bytes returns the size for the next part.
func (c *ChunkSize) Bytes() int { return max(c.bytes, minChunk) }

// Time begins a part. Call done with its size when it has arrived.
func (c *ChunkSize) Time() (done func(moved int)) {
	began, size := time.Now(), c.Bytes()
	return func(moved int) {
		switch took := time.Since(began); {
		case took > 2*chunkTakes:
			c.bytes = size / 4
		case took < chunkTakes/2 && moved > size/2:
			c.bytes = min(4*size, maxChunk)
		}
	}
}
