package transport

import (
	"strings"

	"jobmon/marker"
)

// QuoteLimit is how many bytes of a host's text a message repeats.
const QuoteLimit = 1000

// OneLine makes a host's or a program's text one short line that cannot steer a
// terminal.
func OneLine(text string) string {
	return strings.Join(strings.Fields(marker.OneLine(strings.TrimSpace(text), QuoteLimit)), " ")
}
