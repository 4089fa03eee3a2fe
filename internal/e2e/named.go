package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobmon/internal/bundle"
	"jobmon/internal/lab"
)

// Named is a host that is not the lab's, reached through jobmon alone with this program's own HOME,
// keys and passwords. An empty sshConfig means ssh's usual files. It is restarted only with
// JOBMON_TEST_REBOOT=1. The jobs that ran its puppet are removed with the test.
func Named(t testing.TB, address, sshConfig string) *Target {
	t.Helper()
	g := &Target{Host: address}
	for _, name := range []string{"HOME", "SSH_AUTH_SOCK", "KRB5_CONFIG", "KRB5CCNAME", "JOBMON_PASSWORD", "JOBMON_SUDO_PASSWORD"} {
		g.Env = append(g.Env, name+"="+os.Getenv(name))
	}
	if strings.HasPrefix(address, "winrm") && strings.Contains(address, "://") {
		g.routeWinRM(t)
	} else {
		g.routeSSH(t, sshConfig)
	}
	if os.Getenv("JOBMON_TEST_REBOOT") == "1" {
		// A real restart may outlast a User's patience; jobmon has a limit of its own.
		g.reboot = func(t testing.TB) { output(t, newUser(t, g).Command("reboot", g.Host)) }
	}

	var doctor struct{ Platform string }
	newUser(t, g).Run("doctor", address, "--json").OK().JSON(&doctor)
	var platform bundle.Platform
	platform.OS, platform.Arch, _ = strings.Cut(doctor.Platform, "/")
	puppet, err := Puppet(platform)
	check(t, err)
	hands, uploaded := jobHands{g}, "./"+filepath.Base(puppet)
	g.Windows, g.hands = platform.OS == "windows", hands
	g.Dir = strings.TrimSpace(hands.launch(t, []string{uploaded, "settle"}, "--upload", puppet))
	g.Puppet = g.Path(filepath.Base(puppet))
	t.Cleanup(func() {
		g.Do(t, "remove", g.Path(stringsFile))
		g.endPuppets(t)
		user := newUser(t, g)
		for _, job := range user.Jobs(g) {
			if len(g.Starts(t, string(job.Job))) > 0 {
				user.Run("rm", address, string(job.Job)).OK()
			}
		}
		// Windows keeps a program that runs, so another copy removes this one.
		hands.launch(t, []string{uploaded, "sleep", "1s", "remove", g.Dir}, "--upload", puppet)
	})
	g.Touch(t, g.Path(stringsFile))
	return g
}

// routeWinRM allows a proxy only for NTLM over HTTP, since certificates and Kerberos name the host.
func (g *Target) routeWinRM(t testing.TB) {
	t.Helper()
	at := strings.LastIndex(g.Host, "@")
	if at < 0 || !strings.HasPrefix(g.Host, "winrm://") || strings.Contains(g.Host, "?") {
		return
	}
	where, err := url.Parse("//" + g.Host[at+1:])
	check(t, err)
	g.addr = net.JoinHostPort(where.Hostname(), cmp.Or(where.Port(), "5985"))
	g.via = func(_ testing.TB, port int) (string, string) {
		return fmt.Sprintf("%s@127.0.0.1:%d", g.Host[:at], port), ""
	}
}

// routeSSH allows a proxy unless the login already goes through one.
func (g *Target) routeSSH(t testing.TB, config string) {
	t.Helper()
	const proxyAlias = "jobmon-proxy-"
	configs := `~/.ssh/config /etc/ssh/ssh_config`
	if config != "" {
		configs = `"` + config + `"`
	}
	g.Stanza = fmt.Sprintf("Host * !%s*\n\tInclude %s\n", proxyAlias, configs)
	resolved := output(t, exec.Command(lab.Program(t, "ssh"), "-F", newUser(t, g).SSHConfig, "-G", "ssh://"+strings.TrimPrefix(g.Host, "ssh://")))
	settings, login := map[string]string{}, ""
	for line := range strings.Lines(resolved) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
		if slices.Contains([]string{"user", "identityfile", "identitiesonly", "identityagent", "certificatefile", "userknownhostsfile", "globalknownhostsfile"}, name) {
			login += "\t" + line
		}
	}
	if settings["proxyjump"]+settings["proxycommand"] != "" {
		return
	}
	g.addr = net.JoinHostPort(settings["hostname"], settings["port"])
	keyName := settings["hostname"]
	if settings["port"] != "22" {
		keyName = "[" + keyName + "]:" + settings["port"]
	}
	g.via = func(_ testing.TB, port int) (string, string) {
		alias := proxyAlias + uniqueWord()
		return alias, fmt.Sprintf("Host %s\n\tHostName 127.0.0.1\n\tPort %d\n\tHostKeyAlias %s\n%s", alias, port, cmp.Or(settings["hostkeyalias"], keyName), login)
	}
}

// jobHands work through short jobs, which they remove.
type jobHands struct{ g *Target }

func (j jobHands) launch(t testing.TB, command []string, flags ...string) string {
	t.Helper()
	user := newUser(t, j.g)
	job := user.TryLaunch(j.g, command, append(flags, "--wait", "--env", "PUPPET_CHILD=1")...).Want("DONE").ID()
	defer user.Run("rm", j.g.Host, job)
	return user.Output(j.g, job)
}

func (j jobHands) put(t testing.TB, path string, content []byte) {
	t.Helper()
	local := filepath.Join(tempDir(t), "content")
	check(t, os.WriteFile(local, content, 0o600))
	j.launch(t, j.g.Job("copy", "content", path), "--upload", local)
}

func (j jobHands) read(t testing.TB, path string) (string, bool) {
	t.Helper()
	if j.g.Do(t, "exists", path) != "true\n" {
		return "", false
	}
	return j.g.Do(t, "cat", path), true
}

func (j jobHands) run(t testing.TB, argv ...string) string {
	t.Helper()
	return j.launch(t, argv)
}
