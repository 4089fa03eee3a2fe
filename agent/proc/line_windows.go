package proc

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

// The longest command lines that CreateProcess and cmd.exe take.
const (
	maxLine    = 32766
	maxCmdLine = 8191
)

// commandLine returns the program that runs a file, and the one string from
// which it will read exactly these arguments. Each kind has its own rules.
func commandLine(path string, args []string) (program, line string, err error) {
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return "", "", marker.Refusef("the argument %.80q is not UTF-8, and Windows takes only text", args[i])
	}
	program, longest := path, maxLine
	switch name := strings.ToLower(filepath.Base(path)); {
	case extension(name) == ".ps1":
		program = powerShell()
		line = windows.ComposeCommandLine(slices.Concat(powerShellWith("-File", path), args))
	case extension(name) == ".cmd", extension(name) == ".bat":
		program, longest = host.SystemProgram("cmd.exe"), maxCmdLine
		line, err = batchLine(program, path, args)
	case name == "cmd.exe":
		longest = maxCmdLine
		line, err = cmdLine(path, args)
	case name == "msiexec.exe":
		line = installerLine(path, args)
	default:
		line = windows.ComposeCommandLine(append([]string{path}, args...))
	}
	if length := len(utf16.Encode([]rune(line))); length > longest {
		err = marker.Refusef("the command line has %d characters, and %s takes %d", length, filepath.Base(program), longest)
	}
	return program, line, err
}

func quote(word string) string { return `"` + word + `"` }

// quoteIfAny quotes a word that is empty or holds one of the characters.
func quoteIfAny(word, special string) string {
	if word == "" || strings.ContainsAny(word, special) {
		return quote(word)
	}
	return word
}

// batchLine goes through CALL, without which cmd.exe exits with 0 after
// "x || exit /b", or an "exit /b 1" inside a block. It refuses what CALL acts
// on even between quotes.
func batchLine(cmd, script string, args []string) (string, error) {
	words := []string{"call"}
	for _, word := range append([]string{script}, args...) {
		if strings.ContainsAny(word, "\"%^\r\n") {
			return "", marker.Refusef(`%.80q cannot reach a batch file intact: cmd.exe acts on %%, ^, " and line breaks`, word).
				WithHint("pass the value with --env, or use a .ps1 script")
		}
		words = append(words, quoteIfAny(word, " \t\v\f\u00a0\u3000&|<>()?!,;=@'`"))
	}
	return quote(cmd) + " /d /e:on /v:off /s /c " + quote(strings.Join(words, " ")), nil
}

// cmdLine is for a user who names cmd.exe, and so wants what follows /c to be
// interpreted. One argument there is the whole line, as for sh -c.
func cmdLine(cmd string, args []string) (string, error) {
	at := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "/c") })
	if at < 0 {
		return windows.ComposeCommandLine(append([]string{cmd}, args...)), nil
	}
	words := slices.Clone(args[at+1:])
	for i, word := range words {
		switch {
		case strings.ContainsAny(word, "\r\n"):
			return "", marker.Refusef("cmd.exe would drop all after the line break in %.80q", word).WithHint("join the commands with &&, or use a .cmd file")
		case len(words) == 1:
		case strings.Contains(word, `"`):
			return "", marker.Refusef("cmd.exe cannot be given %.80q as one word", word).WithHint("write all that follows /c as one argument")
		default:
			words[i] = quoteIfAny(word, " \t")
		}
	}
	return windows.ComposeCommandLine(append([]string{cmd}, args[:at]...)) + " /s /c " + quote(strings.Join(words, " ")), nil
}

// installerLine quotes only the value of PROPERTY=VALUE, as msiexec demands.
func installerLine(msiexec string, args []string) string {
	line := quote(msiexec)
	for _, arg := range args {
		if property, value, ok := strings.Cut(arg, "="); ok && !strings.ContainsAny(property, ` \/:"`) {
			line, arg = line+" "+property+"=", value
		} else {
			line += " "
		}
		line += quoteIfAny(strings.ReplaceAll(arg, `"`, `""`), " \t\"")
	}
	return line
}
