package link

import (
	"compress/flate"
	"time"
)

// A Speed is how fast the link has lately carried replies. It counts only the
// time from a reply's first byte to its last, so neither the round trip nor the
// host's work passes for a slow link. The zero value is ready for use.
type Speed struct {
	bytes, seconds float64
	// saved is how many seconds compressing has lately won.
	saved float64
}

// A Delivery is how a reply came.
type Delivery struct {
	// Sent is the size of its body on the link, and Size that after decompressing.
	Sent, Size int
	// Waited is how long its reader had nothing else to do.
	Transit, Compressing, Waited time.Duration
}

// Observe counts a reply.
func (s *Speed) Observe(d Delivery) {
	// What came before the last few megabytes is forgotten.
	const memory = 8 << 20
	kept := memory / float64(memory+d.Sent)
	s.bytes, s.seconds = kept*s.bytes+float64(d.Sent), kept*s.seconds+d.Transit.Seconds()
	if d.Compressing > 0 && s.bytes > 0 {
		s.saved += float64(d.Size)*s.seconds/s.bytes - min(d.Waited, d.Compressing+d.Transit).Seconds()
	} else {
		// A loss is forgiven slowly, so that trying again takes a tenth of the time at most.
		s.saved += d.Transit.Seconds() / 10
	}
	s.saved = min(s.saved, 1)
}

// Compression returns the highest of flate's levels at which an ordinary
// processor keeps the link busy with text. It is none while the host is so
// busy, or the content so dense, that compressing loses time.
func (s *Speed) Compression() int {
	const shortest = 0.02 // seconds; less may be the scheduler's doing
	switch perSecond := s.bytes / s.seconds; {
	case s.seconds < shortest || s.saved < -shortest || perSecond > 40e6:
		return flate.NoCompression
	case perSecond > 16e6:
		return flate.BestSpeed
	case perSecond > 4e6:
		return 4
	}
	return 6
}
