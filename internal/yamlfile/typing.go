package yamlfile

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// checkTyping names the slips of editors and web pages that YAML would misread
// in silence, or refuse without saying why.
func checkTyping(text string, tokens token.Tokens) error {
	windowsPath := regexp.MustCompile(`(^|[\s\[{,])"(file:)?[A-Za-z]:\\[^\\]`)
	lines := strings.Split(text, "\n")
	var previous token.Type
	for _, current := range tokens {
		line, slip := current.Position.Line, ""
		switch {
		case current.Type == token.CommentType:
			continue
		case previous == token.LiteralType || previous == token.FoldedType: // a block holds any text
		case current.Type == token.StringType:
			slip = slipInPlainText(strings.Trim(current.Origin, " \t\n"))
		case current.Type != token.DoubleQuoteType && current.Type != token.InvalidType || line > len(lines):
		case windowsPath.MatchString(lines[line-1]):
			slip = "between double quotes a backslash is an escape: put a Windows path in single quotes"
		case current.Type == token.InvalidType && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
			slip = "a tab stands in the indentation: use spaces"
		case current.Type == token.DoubleQuoteType:
			lines[line-1] = "" // a line of many values is searched once
		}
		if previous = current.Type; slip != "" {
			return errorAt(line, "%s", slip)
		}
	}
	return nil
}

func slipInPlainText(written string) string {
	const noBreak = "\u00a0"
	enclosed := func(left, right string) bool {
		inside, found := strings.CutPrefix(written, left)
		return found && strings.HasSuffix(inside, right) && !strings.Contains(inside, left)
	}
	switch {
	case strings.Contains(written, "\t"):
		// The parser would drop it, and so join two words.
		return "a tab stands inside a value: use a space, or put the value in quotes"
	case strings.HasPrefix(strings.TrimPrefix(written, "-"), noBreak) || strings.HasSuffix(written, noBreak) || strings.Contains(written, ":"+noBreak):
		return "a no-break space stands in the place of a plain one: type this line again"
	case enclosed("“", "”") || enclosed("‘", "’"):
		return "curly quotes would become part of the value: use straight ones"
	}
	return ""
}
