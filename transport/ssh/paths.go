package ssh

import (
	"cmp"
	"crypto/sha1" // OpenSSH defines the %C token with SHA-1
	"encoding/hex"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// account is the local user. OpenSSH takes the home directory from the user
// database, not from $HOME.
var account = sync.OnceValue(func() *user.User {
	if current, err := user.Current(); err == nil {
		return current
	}
	home, _ := os.UserHomeDir()
	return &user.User{Username: os.Getenv("USER"), HomeDir: home, Uid: strconv.Itoa(os.Getuid())}
})

// files returns a setting that holds several paths. "ssh -G" joins them with
// spaces and drops the quotes, so a word that does not begin a rooted path
// continues the rooted path before it.
func (s *settings) files(key string) []string {
	var paths []string
	for word := range strings.FieldsSeq(s.get(key)) {
		word = expandHome(strings.Replace(word, "__PROGRAMDATA__", os.Getenv("ProgramData"), 1))
		if last := len(paths) - 1; last >= 0 && isRooted(paths[last]) && !isRooted(word) {
			paths[last] += " " + word
		} else {
			paths = append(paths, word)
		}
	}
	return paths
}

func isRooted(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "/") }

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{\w+\}`) })

func expandVariables(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return variable().ReplaceAllStringFunc(text, os.ExpandEnv)
}

// path expands the ~, ${NAME} and %-tokens that "ssh -G" leaves in a file name.
func (s *settings) path(name string) string { return s.expand(expandVariables(expandHome(name))) }

// expand replaces the %-tokens of ssh_config(5), and the extra pairs.
func (s *settings) expand(text string, extra ...string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	machine, _ := os.Hostname()
	short, _, _ := strings.Cut(machine, ".")
	host, port, login, jump := s.get("hostname"), s.get("port"), s.get("user"), s.get("proxyjump")
	hash := sha1.Sum([]byte(machine + host + port + login + jump)) // a file name, not a secret
	return strings.NewReplacer(append(extra,
		"%%", "%", "%C", hex.EncodeToString(hash[:]), "%d", account().HomeDir, "%h", host, "%i", account().Uid,
		"%j", jump, "%k", cmp.Or(s.get("hostkeyalias"), s.get("host")), "%L", short, "%l", machine,
		"%n", s.get("host"), "%p", port, "%r", login, "%u", account().Username,
	)...).Replace(text)
}

func expandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(rest), "/")
	if name == "" {
		return filepath.Join(account().HomeDir, rest)
	}
	if other, err := user.Lookup(name); err == nil {
		return filepath.Join(other.HomeDir, rest)
	}
	return path
}
