package plan

import (
	"fmt"
	"net/url"
	"runtime"
	"strings"

	"jobmon/readiness"
)

// A Script is a probe or a cleanup command with its values filled in. Values
// for a shell are kept apart from its code until the shell is known.
type Script struct {
	// Text is all of it if no shell gets a value, and else the probe's prefix.
	Text string `json:"text,omitempty"`
	// Parts are code and values by turns.
	Parts []string `json:"parts,omitempty"`
}

func (t *Template) script(scope Scope, isProbe bool) (Script, error) {
	if t == nil {
		return Script{}, nil
	}
	parts, err := t.parts(scope)
	switch kind := kindOf(t); {
	case err != nil || len(parts) == 1:
	case !isProbe:
		return Script{Parts: parts}, nil
	case kind == readiness.KindCmd || kind == readiness.KindLocalCmd:
		_, parts[0], _ = strings.Cut(parts[0], ":")
		return Script{Text: kind + ":", Parts: parts}, nil
	case strings.HasPrefix(kind, readiness.KindHTTP) && !scope.Early:
		for i, e := range t.expressions {
			if e.untrusted {
				if parts[2*i+1] == ".." {
					return Script{}, fmt.Errorf("%s would leave the URL's path", e)
				}
				parts[2*i+1] = strings.ReplaceAll(url.QueryEscape(parts[2*i+1]), "+", "%20")
			}
		}
	}
	return Script{Text: strings.Join(parts, "")}, err
}

// NeedsShell reports whether the text depends on the host's shell.
func (s Script) NeedsShell() bool { return s.Parts != nil && !s.isLocal() }

func (s Script) isLocal() bool { return s.Text == readiness.KindLocalCmd+":" }

// String shows the script to a person, with its values in place. It is not for
// a shell.
func (s Script) String() string { return s.Text + strings.Join(s.Parts, "") }

// For returns the text to run on a host with sh, or on Windows with PowerShell.
// Each value is assigned to a variable first and the code names only that, so a
// value is not parsed as code even where the code's quoting is misjudged.
func (s Script) For(windows bool) string {
	if s.Parts == nil {
		return s.Text
	}
	if s.isLocal() {
		windows = runtime.GOOS == "windows"
	}
	w := &scriptWriter{windows: windows}
	for i, part := range s.Parts {
		if i%2 == 0 {
			w.code(part)
		} else {
			w.value(part)
		}
	}
	if w.within() == '\'' {
		w.body.WriteByte('\'') // the shell will say that it is not closed
	}
	return s.Text + w.head.String() + w.body.String()
}

// A scriptWriter follows a script's quoting.
type scriptWriter struct {
	windows    bool
	head, body strings.Builder
	variables  int
	// open holds the quotes, parentheses and comment that the code is within.
	open []byte
	// single is the text within single quotes, where no variable is read. If a
	// value is part of it, all of it becomes one.
	single   strings.Builder
	hasValue bool
}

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
		case char == '\'':
			w.open = append(w.open, char)
			continue
		case char == '#' && (w.body.Len() == 0 || i > 0 && strings.ContainsRune(" \t\n;", rune(text[i-1]))):
			w.open = append(w.open, char)
		}
		w.body.WriteByte(text[i])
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
	if w.within() == '"' {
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
