package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/internal/lab"
)

// A user runs jobmon and its peers with a home, state and SSH config of their own.
type user struct {
	b         *bench
	home      string // HOME; JOBMON_HOME is its "state"
	sshConfig string
	env       []string
	hosts     int
}

func (b *bench) user() *user {
	u := &user{b: b, home: b.tempDir()}
	u.sshConfig = u.write("ssh_config", "")
	u.env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "HOME=" + u.home,
		"JOBMON_HOME=" + u.stateDir(), "JOBMON_SSH_CONFIG=" + u.sshConfig,
	}
	return u
}

func (u *user) stateDir() string { return filepath.Join(u.home, "state") }

// write makes a file below the home directory, such as state/config.yaml, and returns its path.
func (u *user) write(name, content string) string {
	path := filepath.Join(u.home, name)
	u.b.check(os.MkdirAll(filepath.Dir(path), 0o700))
	u.b.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// know adds a login to the SSH config, with any more lines for it, and returns its name there.
func (u *user) know(access lab.Access, settings ...string) string {
	u.hosts++
	host := fmt.Sprint("host", u.hosts)
	config, err := os.ReadFile(u.sshConfig)
	u.b.check(err)
	u.write("ssh_config", string(config)+access.Stanza(host)+strings.Join(settings, "\n")+"\n")
	return host
}

// server starts an OpenSSH server and returns its name.
func (u *user) server() (string, *lab.SSHServer) {
	server := lab.OpenSSH(u.b, lab.SSHOptions{})
	return u.know(server.Access), server
}

// proxied returns a name for the server that leads through a new proxy.
func (u *user) proxied(server *lab.SSHServer) (string, *lab.Proxy) {
	proxy := lab.NewProxy(u.b, server.Addr())
	return u.know(server.Via(u.b, proxy.Port)), proxy
}

// fleet starts n OpenSSH servers, each with its own home, and returns their names.
func (u *user) fleet(n int) []string {
	hosts := make([]string, n)
	for i := range hosts {
		hosts[i], _ = u.server()
	}
	return hosts
}

func (u *user) command(argv ...string) command { return command{b: u.b, argv: argv, env: u.env} }

func (u *user) jobmon(args ...string) command {
	return u.command(append([]string{u.b.program}, args...)...)
}

// jobID matches what a launch prints.
const jobID = `\Aj\w+$`

func (u *user) launcher(host string, argv ...string) command {
	return u.jobmon(append([]string{"launch", host, "--"}, argv...)...).prints(jobID)
}

// launch starts a job and returns its id.
func (u *user) launch(host string, argv ...string) string {
	return firstLine(u.launcher(host, argv...).run())
}

// finish runs a job to DONE and returns its id.
func (u *user) finish(host string, argv ...string) string {
	id := u.launch(host, argv...)
	u.jobmon("wait", host, id).done().run()
	return id
}

// idleAfter starts a job that runs a shell line and then waits at the gate. It returns its id when the line has run.
func (u *user) idleAfter(host, line string, g gate) string {
	ran := filepath.Join(u.b.tempDir(), "ran")
	id := u.launch(host, "sh", "-c", line+" && : >"+ran+" && exec "+g.line())
	lab.Eventually(u.b, line, func() bool { return exists(ran) })
	return id
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// curve25519 is the option for ssh's fastest key exchange.
const curve25519 = "-oKexAlgorithms=curve25519-sha256"

// ssh is OpenSSH's client.
func (u *user) ssh(host, line string, options ...string) command {
	return u.command(slices.Concat([]string{"ssh", "-F", u.sshConfig}, options, []string{host, line})...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A gate holds jobs idle until it opens, as it does however the benchmark ends.
// It works on hosts that share this machine's files, which the systemd host does not.
type gate struct {
	path string
	open func()
}

func (b *bench) gate() gate {
	path := filepath.Join(b.tempDir(), "gate")
	// The lock is held until its holder's input closes.
	holder := exec.Command("flock", path, "sh", "-c", "echo; exec cat")
	input, err := holder.StdinPipe()
	b.check(err)
	output, err := holder.StdoutPipe()
	b.check(err)
	b.check(holder.Start())
	_, err = output.Read(make([]byte, 1))
	b.check(err)
	b.Cleanup(func() { input.Close(); _ = holder.Wait() })
	return gate{path, func() { input.Close() }}
}

// job is a command that waits at the gate and then exits 0. Its words need no quoting.
func (g gate) job() []string { return []string{"flock", "--shared", g.path, "true"} }

func (g gate) line() string { return strings.Join(g.job(), " ") }
