package yamlfile

import (
	"strings"
	"time"

	"jobmon/marker"
)

// A Duration is a length of time in a file or a flag: Go's syntax, with d for
// days. A *Duration is a pflag.Value.
type Duration time.Duration

// String returns the shortest of Go's spellings: 5m, not 5m0s.
func (d Duration) String() string {
	text := strings.Replace(time.Duration(d).String(), "m0s", "m", 1)
	if strings.HasSuffix(text, "h0m") {
		return strings.TrimSuffix(text, "0m")
	}
	return text
}

// Set parses a flag's value.
func (d *Duration) Set(text string) error {
	duration, err := marker.ParseDuration(text)
	if err == nil {
		*d = Duration(duration)
	}
	return err
}

// Type names the value in a flag's help.
func (*Duration) Type() string { return "duration" }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }
