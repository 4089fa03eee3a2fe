package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobmon/internal/bundle"
	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
)

// A Target is an account on a host, with the puppet on it. The jobs on it are ended with the test that
// made it. Parallel subtests may share it, so its methods take the test that they fail.
type Target struct {
	Host    string   // the HOST argument
	Stanza  string   // what a user's SSH config needs
	Env     []string // what a user's environment needs
	Windows bool
	Home    string // the login directory; "" on a host that is not the lab's
	Dir     string // this target's own directory, which lasts across boots
	Puppet  string // the program, in Dir

	// What stands behind it, where that is the lab.
	Access  lab.Access
	Server  *lab.SSHServer
	Systemd *lab.SystemdHost
	Wine    *windows.Host

	hands hands
	// addr is where logins go, and via gives the same login through a loopback port. Both may be unset.
	addr string
	via  func(t testing.TB, port int) (host, stanza string)
	// reboot returns when the next boot takes logins. The others are set only in the lab.
	reboot, powerCut, boot func(t testing.TB)
}

// hands work on a host, apart from the jobs under test.
type hands interface {
	put(t testing.TB, path string, content []byte)
	read(t testing.TB, path string) (content string, found bool)
	// run runs a program to a good end, and returns its standard output.
	run(t testing.TB, argv ...string) string
}

// install puts the puppet in Dir. Each of its processes ends when its strings are cut, at the test's end.
func (g *Target) install(t testing.TB, platform bundle.Platform) {
	t.Helper()
	path, err := Puppet(platform)
	check(t, err)
	program, err := os.ReadFile(path)
	check(t, err)
	g.Puppet = g.Path(filepath.Base(path))
	g.hands.put(t, g.Puppet, program)
	g.Touch(t, g.Path(stringsFile))
}

const stringsFile = "strings"

func uniqueWord() string { return strings.ToLower(rand.Text()[:10]) }

// Job returns the command by which the puppet takes these steps.
func (g *Target) Job(steps ...string) []string { return append([]string{g.Puppet}, steps...) }

// Path returns the host's path of a file in Dir.
func (g *Target) Path(name string) string { return g.Join(g.Dir, name) }

// LocalPath returns where this machine has a file of a lab host. That holds while the host is down.
func (g *Target) LocalPath(path string) string {
	switch {
	case g.Systemd != nil:
		return g.Systemd.Path(path)
	case g.Wine != nil:
		return g.Wine.Path(path)
	}
	return path
}

// Join joins the parts of a path on the host.
func (g *Target) Join(parts ...string) string {
	if g.Windows {
		return strings.Join(parts, `\`)
	}
	return strings.Join(parts, "/")
}

// NewPath returns a path in Dir that nothing else uses.
func (g *Target) NewPath() string { return g.Path("f" + uniqueWord()) }

// Put writes an executable file on the host, whole.
func (g *Target) Put(t testing.TB, path, content string) {
	t.Helper()
	g.hands.put(t, path, []byte(content))
}

// Touch makes an empty file, such as one that the puppet awaits.
func (g *Target) Touch(t testing.TB, path string) {
	t.Helper()
	g.Put(t, path, "")
}

// Read returns the content of a file on the host.
func (g *Target) Read(t testing.TB, path string) (content string, found bool) {
	t.Helper()
	return g.hands.read(t, path)
}

// AwaitFile waits until a file exists, and returns its content.
func (g *Target) AwaitFile(t testing.TB, path string) (content string) {
	t.Helper()
	lab.Eventually(t, path+" on "+g.Host, func() (found bool) {
		content, found = g.Read(t, path)
		return found
	})
	return content
}

// Do has the puppet take steps outside the jobs under test, and returns what it printed.
func (g *Target) Do(t testing.TB, steps ...string) string {
	t.Helper()
	return g.hands.run(t, g.Job(steps...)...)
}

// Held reports whether the puppet that took the step "hold PATH" still lives.
func (g *Target) Held(t testing.TB, path string) bool {
	t.Helper()
	return g.Do(t, "held", path) == "true\n"
}

// A Start is one run of the puppet as a job's command.
type Start struct{ Command, Supervisor int }

// Starts lists each time that the puppet has started as this job.
func (g *Target) Starts(t testing.TB, job string) (starts []Start) {
	t.Helper()
	record, _ := g.Read(t, g.Path(job+".starts"))
	for line := range strings.Lines(record) {
		var start Start
		_, err := fmt.Sscan(line, &start.Command, &start.Supervisor)
		check(t, err)
		starts = append(starts, start)
	}
	return starts
}

// AwaitStart waits until the puppet has started as this job, and returns its latest start.
func (g *Target) AwaitStart(t testing.TB, job string) Start {
	t.Helper()
	var starts []Start
	lab.Eventually(t, "the start of "+job, func() bool {
		starts = g.Starts(t, job)
		return len(starts) > 0
	})
	return starts[len(starts)-1]
}

// KillJob kills a running puppet's supervisor and then the puppet, by their process ids.
func (g *Target) KillJob(t testing.TB, job string) {
	t.Helper()
	start := g.AwaitStart(t, job)
	g.Do(t, "kill", fmt.Sprintf("%d,%d", start.Supervisor, start.Command))
}

// Proxied returns the same target through a new fault proxy, which a user must Know as well.
// It skips the test if no proxy can stand in front of the host.
func (g *Target) Proxied(t testing.TB) (*Target, *lab.Proxy) {
	t.Helper()
	if g.via == nil {
		t.Skip("no proxy can stand in front of " + g.Host)
	}
	proxy, proxied := lab.NewProxy(t, g.addr), *g
	proxied.Host, proxied.Stanza = g.via(t, proxy.Port)
	return &proxied, proxy
}

// Reboot restarts the host in good order, and returns when it takes logins. The test must have the
// host to itself, and is skipped if the host cannot do this.
func (g *Target) Reboot(t testing.TB) {
	t.Helper()
	g.power(t, g.reboot, "rebooted")
}

// PowerCut kills all on the host, which stays down until Boot. Otherwise it is like Reboot.
func (g *Target) PowerCut(t testing.TB) {
	t.Helper()
	g.power(t, g.powerCut, "switched off")
}

// Boot starts a host that is down, and returns when it takes logins.
func (g *Target) Boot(t testing.TB) {
	t.Helper()
	g.power(t, g.boot, "switched on")
}

func (g *Target) power(t testing.TB, act func(testing.TB), what string) {
	t.Helper()
	if act == nil {
		t.Skip(g.Host + " cannot be " + what + " by this test")
	}
	act(t)
}

// endPuppets cancels the live jobs that run this target's puppet, and no others.
func (g *Target) endPuppets(t testing.TB) {
	t.Helper()
	newUser(t, g).endJobs(g.Host, func(job string) bool { return len(g.Starts(t, job)) > 0 })
}
