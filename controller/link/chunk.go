package link

import "time"

const (
	minChunk = 128 << 10
	maxChunk = 8 << 20
	// chunkTakes is the aim: long enough that a round trip is a small part of
	// it, short enough that a cut loses little and other calls get their turn.
	chunkTakes = time.Second
	// compressBelow is the speed, in bytes a second, under which compressing is
	// quicker than sending.
	compressBelow = 40e6
)

// A ChunkSize fits the parts of a bulk transfer to the speed of the link. The
// zero value is ready for use.
type ChunkSize struct {
	bytes int
	slow  bool
}

// SlowLink reports whether a large part has come so slowly that the rest is worth compressing.
func (c *ChunkSize) SlowLink() bool { return c.slow }

// Bytes returns the size for the next part.
func (c *ChunkSize) Bytes() int { return max(c.bytes, minChunk) }

// Time begins a part. Call done with its size when it has arrived.
func (c *ChunkSize) Time() (done func(moved int)) {
	began, size := time.Now(), c.Bytes()
	return func(moved int) {
		took := time.Since(began)
		// A small part's time is mostly the round trip.
		if moved > size/2 && (size > 4*minChunk || took > chunkTakes/2) && float64(moved)/took.Seconds() < compressBelow {
			c.slow = true
		}
		switch {
		case took > 2*chunkTakes:
			c.bytes = size / 4
		case took < chunkTakes/2 && moved > size/2:
			c.bytes = min(4*size, maxChunk)
		}
	}
}
