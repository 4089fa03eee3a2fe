package ssh

import (
	"path"
	"strings"
	"unicode"
)

// quoteLimit is how many characters of a server's text a message repeats.
const quoteLimit = 1000

// printable makes a server's text safe for a terminal. Line breaks stay.
func printable(text string) string {
	runes := []rune(strings.ReplaceAll(text, "\r", ""))
	runes = runes[:min(len(runes), quoteLimit)]
	for i, r := range runes {
		if r != '\n' && r != '\t' && !unicode.IsGraphic(r) {
			runes[i] = unicode.ReplacementChar
		}
	}
	return string(runes)
}

// oneLine makes a server's or a program's text safe for an error message.
func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// literal escapes what is special to path.Match and not to OpenSSH.
var literal = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

// matches reports whether text fits an OpenSSH pattern, which has * and ?.
func matches(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return pattern == text
	}
	ok, _ := path.Match(literal.Replace(pattern), text)
	return ok
}

// splitWords splits a command line at spaces outside quotes, as OpenSSH does
// for the commands that it runs without a shell.
func splitWords(line string) []string {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && (strings.IndexByte(`'"\`, line[i+1]) >= 0 || quote == 0 && line[i+1] == ' '):
			i++
			word, inWord = append(word, line[i]), true
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 || c != ' ' && c != '\t':
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}
