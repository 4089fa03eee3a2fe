package marker

import "time"

// A Stamp is a moment on a host.
type Stamp struct {
	Wall time.Time `json:"wall"`
	// Boot identifies the boot, without reference to the clock.
	Boot string `json:"boot"`
	// Uptime is a clock that nobody can set. It compares only within one boot.
	Uptime time.Duration `json:"uptime_ns"`
}

// IsZero reports whether the moment never came.
func (s Stamp) IsZero() bool { return s.Wall.IsZero() }

// Since returns the time from an earlier moment on the same host. Within one
// boot, setting the host's clock does not change it.
func (s Stamp) Since(earlier Stamp) time.Duration {
	if s.Boot == earlier.Boot {
		return max(0, s.Uptime-earlier.Uptime)
	}
	return max(0, s.Wall.Sub(earlier.Wall))
}
