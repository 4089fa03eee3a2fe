package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A shell is a kind of program that takes code as an argument.
type shell int

const (
	noShell shell = iota
	posixShell
	powerShell
	cmdShell
)

// findScript returns the shell that a command gives a script to, also behind a
// program such as sudo or env, and the arguments that it reads as code.
func findScript(command []string) (reader shell, from, to int) {
	for i, word := range command {
		name, rest := strings.TrimSuffix(strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:]), ".exe"), command[i+1:]
		switch name {
		case "sh", "ash", "bash", "dash", "ksh", "mksh", "zsh":
			if at := posixScriptAt(rest); at >= 0 {
				return posixShell, i + 1 + at, i + 2 + at
			}
		case "pwsh", "powershell":
			for at, argument := range rest {
				if isPowerShellOption(argument, "command") && at+1 < len(rest) {
					return powerShell, i + 2 + at, len(command)
				} else if isPowerShellOption(argument, "file") || strings.HasSuffix(strings.ToLower(argument), ".ps1") {
					break
				}
			}
		case "cmd":
			if at := slices.IndexFunc(rest, func(s string) bool { return strings.EqualFold(s, "/c") || strings.EqualFold(s, "/k") }); at >= 0 && at+1 < len(rest) {
				return cmdShell, i + 2 + at, len(command)
			}
		}
	}
	return noShell, 0, 0
}

// posixScriptAt returns the index of a shell's first operand if -c came before it, or -1.
func posixScriptAt(arguments []string) int {
	takesScript := false
	for i := 0; i < len(arguments); i++ {
		switch option := arguments[i]; {
		case strings.HasPrefix(option, "--"):
			if option == "--rcfile" || option == "--init-file" {
				i++
			}
		case strings.HasPrefix(option, "-") || strings.HasPrefix(option, "+"):
			takesScript = takesScript || strings.Contains(option, "c")
			i += strings.Count(strings.ToLower(option), "o") // each takes a name
		case takesScript:
			return i
		default:
			return -1
		}
	}
	return -1
}

// isPowerShellOption allows for every spelling: any case, a slash, or a prefix of the name.
func isPowerShellOption(argument, name string) bool {
	given := strings.ToLower(strings.TrimLeft(argument, "-/"))
	return given != "" && len(given) < len(argument) && strings.HasPrefix(name, given)
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pM\pN_./:@+=,-]*$`) })

// takesInPlace reports whether a value can be no code in a script, whatever quotes it is in.
func (s shell) takesInPlace(value string) bool {
	switch s {
	case cmdShell:
		return !strings.ContainsAny(value, "&|<>^%!\"\r\n")
	case powerShell:
		value = strings.ReplaceAll(value, `\`, "/")
	}
	return plainWord().MatchString(value)
}

// keepAsText returns a command whose arguments were filled in as parts. A value
// in a shell's script stays text, unless it is the whole script.
func keepAsText(templates []*Template, arguments [][]string, scope Scope) ([]string, error) {
	command := make([]string, len(arguments))
	for i, parts := range arguments {
		command[i] = strings.Join(parts, "")
	}
	reader, from, to := findScript(command)
	if reader == noShell || to == from+1 && templates[from].sole() != nil && !templates[from].Untrusted() {
		return command, nil
	}
	// These shells join the arguments that they read as code with spaces.
	var parts []string
	var code strings.Builder
	for i := from; i < to; i++ {
		for n, e := range templates[i].expressions {
			code.WriteString(arguments[i][2*n])
			switch value := arguments[i][2*n+1]; {
			case scope.Early && e.late || reader.takesInPlace(value):
				code.WriteString(value)
			case reader == cmdShell:
				return nil, fmt.Errorf(`%s holds one of & | < > ^ %% ! " or a line break, which cmd would read as code: run the program itself, or through PowerShell`, e)
			case shellCode().MatchString(templates[i].upTo(n)):
				return nil, errReadAsCode(e)
			default:
				parts = append(parts, code.String(), value)
				code.Reset()
			}
		}
		if code.WriteString(arguments[i][len(arguments[i])-1]); i+1 < to {
			code.WriteByte(' ')
		}
	}
	if parts == nil {
		return command, nil
	}
	return slices.Replace(command, from, to, Script{Parts: append(parts, code.String())}.For(reader == powerShell)), nil
}
