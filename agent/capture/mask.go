package capture

import (
	"bytes"
	"slices"

	"jobmon/agent/host"
	"jobmon/marker"
)

// Masked stands in the log for a secret.
const Masked = "***"

// A Masker hides secrets in one stream, however it is split into writes.
type Masker struct {
	secrets [][]byte
	// wide holds those of them that are UTF-16, as their masks must be.
	wide map[string]bool
	// held is the end of the stream so far that may be the start of a secret.
	// Its first covered bytes belong to one that was already masked.
	held    []byte
	covered int
}

// formsOf returns a secret as a stream is apt to hold it: whole, trimmed, with
// CRLF line endings, as "set -x" quotes it, and line by line.
func formsOf(secret []byte) [][]byte {
	// A shorter line, such as a bracket, would mask much and hide little.
	const shortestLine = 6
	trimmed := bytes.TrimSpace(secret)
	forms := [][]byte{secret, trimmed, bytes.ReplaceAll(trimmed, []byte("\n"), []byte("\r\n")), bytes.ReplaceAll(trimmed, []byte("'"), []byte(`'\''`))}
	for line := range bytes.Lines(trimmed) {
		if line = bytes.TrimSpace(line); len(line) >= shortestLine {
			forms = append(forms, line)
		}
	}
	return forms
}

// NewMasker returns a masker for the values, in each of their forms and encodings.
func NewMasker(secrets []string) *Masker {
	m := &Masker{wide: map[string]bool{}}
	for _, secret := range secrets {
		for _, form := range formsOf([]byte(secret)) {
			m.add(append(host.Encodings(form), form)...)
			if onWindows {
				wide := marker.UTF16(form)
				m.wide[string(wide)] = true
				m.add(wide)
			}
		}
	}
	return m
}

func (m *Masker) add(forms ...[]byte) {
	for _, form := range forms {
		if len(form) > 0 && !slices.ContainsFunc(m.secrets, func(s []byte) bool { return bytes.Equal(s, form) }) {
			m.secrets = append(m.secrets, form)
		}
	}
}

// Mask returns as much of the stream as can be told from a secret by now, or
// at its end all that is left. Secrets that overlap become one mask.
func (m *Masker) Mask(piece []byte, end bool) []byte {
	if len(m.secrets) == 0 {
		return piece
	}
	text := append(m.held, piece...)
	safe := len(text)
	if !end {
		safe = m.undecidedFrom(text)
	}
	var out []byte
	next := m.covered
	for _, found := range m.find(text, safe) {
		if found.start >= next {
			mask := []byte(Masked)
			if m.wide[string(text[found.start:found.end])] {
				mask = marker.UTF16(mask)
			}
			out = append(append(out, text[next:found.start]...), mask...)
		}
		next = max(next, found.end)
	}
	if next < safe {
		out = append(out, text[next:safe]...)
	}
	m.held, m.covered = slices.Clone(text[safe:]), max(0, next-safe)
	return out
}

// undecidedFrom returns where the longest ending of text begins that more
// bytes could make into a secret.
func (m *Masker) undecidedFrom(text []byte) int {
	from := len(text)
	for _, secret := range m.secrets {
		for i := max(0, len(text)-len(secret)+1); i < from; i++ {
			if bytes.HasPrefix(secret, text[i:]) {
				from = i
			}
		}
	}
	return from
}

type span struct{ start, end int }

// find returns, in order, the secrets that begin before an offset.
func (m *Masker) find(text []byte, before int) (found []span) {
	for _, secret := range m.secrets {
		for from := 0; ; from++ {
			at := bytes.Index(text[from:], secret)
			if from += at; at < 0 || from >= before {
				break
			}
			found = append(found, span{from, from + len(secret)})
		}
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	return found
}

// MaskText hides secrets in one whole text.
func MaskText(text string, secrets []string) string {
	return string(NewMasker(secrets).Mask([]byte(text), true))
}
