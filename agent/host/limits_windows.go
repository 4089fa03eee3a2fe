package host

// Limits returns none: Windows has no resource limits that a login passes on.
func Limits() []Limit { return nil }

// SetLimits does nothing.
func SetLimits([]Limit) {}
