package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	advice := fmt.Sprintf(`"ssh -G %s" shows the same error`, e.destination.host)
	// ssh quotes the marks of UTF-8 and UTF-16 in octal.
	if regexp.MustCompile(`\\357\\273\\277|\\377\\376|\\376\\377`).MatchString(err.Error()) {
		advice = "ssh cannot read a file that begins with a byte order mark: save it as plain UTF-8"
	}
	return nil, failure(transport.Config, advice, "read the SSH config: %w", err)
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

// parseSettings leaves out "none", except where that is a name or differs from unset.
func parseSettings(text string) *settings {
	s := &settings{text: text, values: map[string][]string{}}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if value != "none" || slices.Contains([]string{"host", "hostname", "hostkeyalias", "user", "identityagent"}, key) {
			s.values[key] = append(s.values[key], value)
		}
	}
	return s
}

// get returns a setting, or "" if it is unset.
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

// environment returns the NAME=VALUE pairs that SendEnv and SetEnv pass on.
func (s *settings) environment() []string {
	sent := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.ContainsFunc(s.values["sendenv"], func(pattern string) bool { return matches(pattern, name) })
	})
	return append(sent, s.values["setenv"]...)
}
