package ssh

import (
	"cmp"
	"context"
	"crypto/sha1" // OpenSSH defines the %C token with SHA-1
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"jobmon/transport"
)

// settings are the output of "ssh -G" for one host.
type settings struct {
	text   string
	values map[string][]string
}

// defaults are OpenSSH's, for a machine with no ssh program. Algorithms are
// left to x/crypto.
const defaults = `
stricthostkeychecking ask
numberofpasswordprompts 3
identityfile ~/.ssh/id_rsa
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_ed25519
globalknownhostsfile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2
userknownhostsfile ~/.ssh/known_hosts ~/.ssh/known_hosts2
`

// account is the local user. OpenSSH takes the home directory from the user
// database, not from $HOME.
var account = sync.OnceValue(func() *user.User {
	if current, err := user.Current(); err == nil {
		return current
	}
	home, _ := os.UserHomeDir()
	return &user.User{Username: os.Getenv("USER"), HomeDir: home, Uid: strconv.Itoa(os.Getuid())}
})

// sshCommand prepares the ssh program with the flags, aimed at this host.
func (e *endpoint) sshCommand(ctx context.Context, flags ...string) *exec.Cmd {
	args := append([]string{"-T"}, flags...)
	for _, flag := range [][2]string{
		{"-F", e.options.ConfigFile}, {"-l", e.destination.user}, {"-p", e.destination.port}, {"-J", e.via},
	} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	return e.command(ctx, "ssh", append(args, "--", e.destination.host)...)
}

// command prepares a local program that the SSH config calls for.
func (e *endpoint) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second
	if e.options.AgentSocket != "" {
		cmd.Env = append(os.Environ(), "SSH_AUTH_SOCK="+e.options.AgentSocket)
	}
	return cmd
}

func (e *endpoint) readSettings(ctx context.Context) (*settings, error) {
	limited, cancel := context.WithTimeout(ctx, e.timing.phase)
	defer cancel()
	text, err := e.remembering(e.sshCommand(limited, "-G"))
	switch {
	case err == nil:
		return parseSettings(text), nil
	case errors.Is(err, exec.ErrNotFound):
		return e.defaultSettings()
	case ctx.Err() != nil:
		return nil, interrupted(ctx, "read the SSH config")
	case limited.Err() != nil:
		return nil, failure(transport.Unreachable, `check the config's "Match exec" commands and CanonicalizeHostname`,
			"read the SSH config: ssh -G took more than %v", e.timing.phase)
	}
	return nil, failure(transport.Config, fmt.Sprintf(`"ssh -G %s" shows the same error`, e.destination.host),
		"read the SSH config: %w", err)
}

func (e *endpoint) defaultSettings() (*settings, error) {
	files := []string{expandHome("~/.ssh/config"), "/etc/ssh/ssh_config"}
	if e.options.ConfigFile != "" {
		files = []string{e.options.ConfigFile}
	}
	for _, file := range files {
		if _, err := os.Stat(file); file != "none" && (err == nil || file == e.options.ConfigFile) {
			return nil, failure(transport.Config, `install the OpenSSH client, or pass "-F none"`,
				"read %s: there is no ssh program on the PATH to resolve it", file)
		}
	}
	d := e.destination
	return parseSettings(fmt.Sprintf("host %s\nhostname %s\nuser %s\nport %s%s",
		d.host, strings.ToLower(d.host), cmp.Or(d.user, account().Username), cmp.Or(d.port, "22"), defaults)), nil
}

func parseSettings(text string) *settings {
	s := &settings{text: text, values: map[string][]string{}}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if value != "none" || key == "identityagent" {
			s.values[key] = append(s.values[key], value)
		}
	}
	return s
}

// get returns a setting, or "" if it is unset or "none".
func (s *settings) get(key string) string {
	if values := s.values[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (s *settings) isOn(key string) bool { return s.get(key) == "yes" || s.get(key) == "true" }

func (s *settings) isOff(key string) bool { return s.get(key) == "no" || s.get(key) == "false" }

func (s *settings) number(key string) int {
	n, _ := strconv.Atoi(s.get(key))
	return n
}

// list returns a comma-separated setting, or the fallback if it is unset.
func (s *settings) list(key string, fallback ...string) []string {
	if s.get(key) == "" {
		return slices.Clone(fallback)
	}
	return strings.Split(s.get(key), ",")
}

func (s *settings) address() string { return net.JoinHostPort(s.get("hostname"), s.get("port")) }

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

var variable = regexp.MustCompile(`\$\{\w+\}`)

func expandVariables(text string) string { return variable.ReplaceAllStringFunc(text, os.ExpandEnv) }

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

// environment returns the NAME=VALUE pairs that SendEnv and SetEnv pass on.
func (s *settings) environment() []string {
	sent := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.ContainsFunc(s.values["sendenv"], func(pattern string) bool { return matches(pattern, name) })
	})
	return append(sent, s.values["setenv"]...)
}
