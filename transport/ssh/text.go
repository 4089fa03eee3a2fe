package ssh

import (
	"bytes"
	"os"
	"path"
	"strings"

	"jobmon/transport"
)

// printable makes a server's text safe for a terminal, with the prefix before
// each line.
func printable(prefix, text string) string {
	return prefix + strings.Join(transport.Lines(strings.TrimLeft(text, "\r\n")), "\n"+prefix)
}

// readKeyFile reads a file of keys. They are ASCII, so dropping byte order marks
// and zero bytes reads UTF-16 too, even where PowerShell's ">>" and ssh have
// appended to one file in turn, which no decoder could.
func readKeyFile(name string) ([]byte, error) {
	content, err := os.ReadFile(name)
	for _, mark := range []string{"\x00", "\uFEFF", "\xff\xfe", "\xfe\xff"} {
		content = bytes.ReplaceAll(content, []byte(mark), nil)
	}
	return content, err
}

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
