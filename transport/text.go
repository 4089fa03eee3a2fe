package transport

import (
	"fmt"
	"strings"
	"unicode"
)

// quoteLimit is how many characters of a host's text a message repeats.
const quoteLimit = 1000

// Lines returns the start of a host's or a program's text, with a space for
// each character that does not print.
func Lines(text string) []string {
	return strings.Split(strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.*s", quoteLimit, strings.ToValidUTF8(strings.ReplaceAll(text, "\r\n", "\n"), ""))), "\n")
}

// OneLine is Lines as one line.
func OneLine(text string) string {
	return strings.Join(strings.Fields(strings.Join(Lines(strings.TrimSpace(text)), " ")), " ")
}
