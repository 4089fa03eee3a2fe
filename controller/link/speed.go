package link

import (
	"compress/flate"
	"time"
)

// A Speed is how fast the link has lately carried replies. It counts only the
// time from a reply's first byte to its last, so neither the round trip nor the
// host's work passes for a slow link. The zero value is ready for use.
type Speed struct{ bytes, seconds float64 }

// Observe counts a reply.
func (s *Speed) Observe(bytes int, transit time.Duration) {
	// What came before the last few megabytes is forgotten.
	const memory = 8 << 20
	kept := memory / float64(memory+bytes)
	s.bytes, s.seconds = kept*s.bytes+float64(bytes), kept*s.seconds+transit.Seconds()
}

// Compression returns the highest of flate's levels at which an ordinary
// processor keeps the link busy with text.
func (s *Speed) Compression() int {
	switch perSecond := s.bytes / s.seconds; {
	case s.seconds < 0.02 || perSecond > 40e6: // a shorter time may be the scheduler's
		return flate.NoCompression
	case perSecond > 16e6:
		return flate.BestSpeed
	case perSecond > 4e6:
		return 4
	}
	return 6
}
