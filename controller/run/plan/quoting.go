package plan

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// A scriptWriter follows a script's quoting.
type scriptWriter struct {
	windows    bool
	head, body strings.Builder
	variables  int
	// open holds the quotes, parentheses, comment and here-document (<) that the code is within.
	open []byte
	// documents are the here-documents that have been announced and have not ended.
	documents []hereDocument
	// single is the text within single quotes, where no variable is read. If a
	// value is part of it, all of it becomes one.
	single   strings.Builder
	hasValue bool
}

type hereDocument struct {
	delimiter string
	// literal is true if the delimiter was quoted. It is written without the
	// quotes and the text is escaped instead, so that a variable can be read.
	literal bool
}

var hereOperator = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(<<-?[ \t]*)(?:([A-Za-z_][\w.-]*)|\\([\w.-]+)|'([\w.-]+)'|"([\w.-]+)")`)
})

func (w *scriptWriter) within() byte {
	if len(w.open) == 0 {
		return 0
	}
	return w.open[len(w.open)-1]
}

func (w *scriptWriter) leave() { w.open = w.open[:len(w.open)-1] }

func (w *scriptWriter) code(text string) {
	escape := byte('\\')
	if w.windows {
		escape = '`'
	}
	for i := 0; i < len(text); i++ {
		char, within := text[i], w.within()
		switch {
		case within == '<':
			w.documentText(char)
			continue
		case within == '\'' && w.windows && strings.HasPrefix(text[i:], "''"):
			w.single.WriteByte(char)
			i++
			continue
		case within == '\'' && char == '\'':
			w.closeSingle()
			continue
		case within == '\'':
			w.single.WriteByte(char)
			continue
		case within == '#' && char == '\n', within == '"' && char == '"', within == '(' && char == ')':
			w.leave()
		case within == '#':
		case char == escape && i+1 < len(text):
			w.body.WriteByte(char)
			i++
		case char == '(' && (within != '"' || strings.HasSuffix(w.body.String(), "$")), char == '"':
			w.open = append(w.open, char)
		case within == '"':
		case char == '<' && !w.windows:
			i += w.redirection(text[i:]) - 1
			continue
		case char == '\'':
			w.open = append(w.open, char)
			continue
		case char == '#' && (w.body.Len() == 0 || i > 0 && strings.ContainsRune(" \t\n;", rune(text[i-1]))):
			w.open = append(w.open, char)
		}
		w.body.WriteByte(text[i])
		if char == '\n' && within != '"' && len(w.documents) > 0 {
			w.open = append(w.open, '<')
		}
	}
}

// redirection writes the operator that text begins with, and returns its length.
func (w *scriptWriter) redirection(text string) int {
	found := hereOperator().FindStringSubmatch(text)
	if found == nil {
		length := len(text) - len(strings.TrimLeft(text, "<"))
		w.body.WriteString(text[:length])
		return length
	}
	document := hereDocument{delimiter: strings.Join(found[2:], ""), literal: found[2] == ""}
	w.documents = append(w.documents, document)
	w.body.WriteString(found[1] + document.delimiter)
	return len(found[0])
}

func (w *scriptWriter) documentText(char byte) {
	document, written := w.documents[0], w.body.String()
	if document.literal && strings.IndexByte("$`\\", char) >= 0 {
		w.body.WriteByte('\\')
	}
	w.body.WriteByte(char)
	if char == '\n' && strings.TrimLeft(written[strings.LastIndexByte(written, '\n')+1:], "\t") == document.delimiter {
		if w.documents = w.documents[1:]; len(w.documents) == 0 {
			w.leave()
		}
	}
}

func (w *scriptWriter) closeSingle() {
	if w.leave(); w.hasValue {
		w.value(w.single.String())
	} else {
		w.body.WriteString(w.quote(w.single.String()))
	}
	w.single.Reset()
	w.hasValue = false
}

func (w *scriptWriter) value(text string) {
	if w.within() == '\'' {
		w.single.WriteString(text)
		w.hasValue = true
		return
	}
	w.variables++
	name := fmt.Sprintf("jobmon_%d", w.variables)
	if w.windows {
		w.head.WriteByte('$')
	}
	w.head.WriteString(name + "=" + w.quote(text) + "; ")
	if w.within() == '"' || w.within() == '<' {
		w.body.WriteString("${" + name + "}")
	} else {
		w.body.WriteString(`"${` + name + `}"`)
	}
}

func (w *scriptWriter) quote(text string) string {
	if !w.windows {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// PowerShell takes each of these for a single quote.
	for _, mark := range []string{"'", "\u2018", "\u2019", "\u201a", "\u201b"} {
		text = strings.ReplaceAll(text, mark, mark+mark)
	}
	return "'" + text + "'"
}
