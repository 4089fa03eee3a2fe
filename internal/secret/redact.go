package secret

import "strings"

// Mask stands in for a secret in redacted text.
const Mask = "[redacted]"

// Redact replaces each of the values in text with Mask. Values that overlap or
// touch become one mask, so that no part of either is left.
func Redact(text string, values ...string) string {
	hidden := make([]bool, len(text))
	for _, value := range values {
		for from, marked := 0, 0; value != ""; from++ {
			offset := strings.Index(text[from:], value)
			if offset < 0 {
				break
			}
			from += offset
			for marked = max(marked, from); marked < from+len(value); marked++ {
				hidden[marked] = true
			}
		}
	}
	var redacted strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			redacted.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			redacted.WriteString(Mask)
		}
	}
	return redacted.String()
}
