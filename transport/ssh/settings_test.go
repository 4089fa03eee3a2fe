package ssh

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func TestDestinations(t *testing.T) {
	for text, want := range map[string]destination{
		"web":                    {host: "web"},
		"me@web:2222":            {"me", "web", "2222"},
		"me@corp.example@web":    {user: "me@corp.example", host: "web"},
		`CORP\me@web`:            {user: `CORP\me`, host: "web"},
		"::1":                    {host: "::1"},
		"me@fe80::1%eth0":        {user: "me", host: "fe80::1%eth0"},
		"[::1]":                  {host: "::1"},
		"[::1]:22":               {host: "::1", port: "22"},
		"ssh://a%40b@[::1]:222/": {"a@b", "::1", "222"},
	} {
		if got, err := parseDestination(text); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "-v", "me@-v", "-l@web", "@web", "me@", "web:", "web:0", "web:70000", "web:ssh", "a b", "a;b", "a\nb",
		"ssh://web/path", "ssh://me:hunter2@web", "http://web",
	} {
		if _, err := New(text, Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestConfigIsResolvedOnceBySSH(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	dir := t.TempDir()
	write(t, filepath.Join(dir, "lab "+server.User+"@127.0.0.1"), read(server.KeyFile))
	included := tempFile(t, "Match originalhost lab exec \"printf x >>"+dir+"/runs\"\nIdentityFile \""+dir+"/%n %r@%h\"\n")
	e := openWith(t, keyless(server.Access), "Include "+included)
	expectLogin(t, e)
	if host, port, err := e.Address(t.Context()); host != "127.0.0.1" || port != server.Port || err != nil {
		t.Errorf("Address gave %s, %d, %v", host, port, err)
	}
	if runs := read(dir + "/runs"); runs != "x" {
		t.Errorf("the config was read %d times", len(runs))
	}
}

func TestBadConfigIsNamedAndReadAgain(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	file := filepath.Join(t.TempDir(), "config")
	e := open(Options{ConfigFile: file})
	expectFailure(t, e, transport.Config, file)
	write(t, file, "\nNoSuchOption yes\n")
	expectFailure(t, e, transport.Config, "line 2")
	write(t, file, read(server.Config))
	expectLogin(t, e)
}

func TestWithoutAnSSHProgram(t *testing.T) {
	server := lab.OpenSSH(t, lab.SSHOptions{})
	t.Setenv("PATH", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	expectFailure(t, open(Options{ConfigFile: server.Config}), transport.Config, "no ssh program", server.Config)
	expectFailure(t, must(New(server.Addr(), Options{ConfigFile: "none"})), transport.HostKey, "not known")
}

func TestPathsAndWords(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	s := parseSettings("hostname web\r\nport 22\r\nglobalknownhostsfile a b /c d ~/e\r\n")
	if got := s.path("${KEYS}/%h:%p%%"); got != "/keys/web:22%" {
		t.Errorf("path = %q", got)
	}
	if got := s.files("globalknownhostsfile"); !slices.Equal(got, []string{"a", "b", "/c d", account().HomeDir + string(os.PathSeparator) + "e"}) {
		t.Errorf("files = %q", got)
	}
	if got := splitWords(`a  "b c"d '' e\ f \"g \h`); !slices.Equal(got, []string{"a", "b cd", "", "e f", `"g`, `\h`}) {
		t.Errorf("words = %q", got)
	}
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	text := strings.NewReplacer("\n", "\r\n", "HostName", "HOSTNAME", "Port", "port").Replace(read(server.Config))
	expectLogin(t, open(Options{ConfigFile: tempFile(t, text)}))
	for _, marked := range []string{"\uFEFF" + text, utf16(text)} {
		file := tempFile(t, marked)
		expectFailure(t, open(Options{ConfigFile: file}), transport.Config, file, "byte order mark")
	}
}

func TestAHostMayBeNamedNone(t *testing.T) {
	s := parseSettings("hostname none\nport 22\nuser none\nproxycommand none\n")
	if s.address() != "none:22" || s.get("user") != "none" || s.get("proxycommand") != "" {
		t.Errorf("got %v", s.values)
	}
}
