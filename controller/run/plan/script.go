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

// probeOf makes a probe of a template's parts, among which there is a value.
func probeOf(t *Template, parts []string, scope Scope) (Script, error) {
	switch kind := kindOf(t); {
	case kind == readiness.KindCmd || kind == readiness.KindLocalCmd:
		_, parts[0], _ = strings.Cut(parts[0], ":")
		return Script{Text: kind + ":", Parts: parts}, nil
	case strings.HasPrefix(kind, readiness.KindHTTP) && !scope.Early:
		for i, e := range t.expressions {
			if value := &parts[2*i+1]; e.untrusted && *value == ".." {
				return Script{}, fmt.Errorf("%s would leave the URL's path", e)
			} else if e.untrusted {
				*value = strings.ReplaceAll(url.QueryEscape(*value), "+", "%20")
			}
		}
	}
	return Script{Text: strings.Join(parts, "")}, nil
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
