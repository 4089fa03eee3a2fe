//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"jobmon/internal/lab"
)

// A borrower is a user whose daemon has a connection to the host of a waiting job.
type borrower struct {
	watcher
	target    *Target
	proxy     *lab.Proxy
	lender    *Process
	job, gate string
}

// newBorrower leaves the host's port closed, so that only the daemon's connection gets an answer.
func newBorrower(t *testing.T, direct *Target, steps ...string) borrower {
	target, proxy := direct.Proxied(t)
	b := borrower{watcher: newWatcher(t, target), target: target, proxy: proxy, gate: target.NewPath()}
	// A socket's address could not hold this path.
	b.StateDir = filepath.Join(b.StateDir, strings.Repeat("deep", 30))
	b.job = b.Launch(target, target.Job(append(steps, "await", b.gate)...))
	b.lender = b.daemon()
	lab.Eventually(t, "the daemon's connection", func() bool {
		sockets, _ := os.ReadDir(filepath.Join(b.StateDir, "lines"))
		return len(sockets) > 0
	})
	if !target.Windows { // WinRM opens connections as it goes
		proxy.Refuse()
		b.AwaitVerdict(target, b.job, "WORKING")
	}
	return b
}

func TestCommandsUseTheDaemonsConnection(t *testing.T) {
	t.Parallel()
	b := newBorrower(t, OpenSSH(t, lab.SSHOptions{}), "print", "hello")
	host := b.target.Host
	lab.Eventually(t, "the log", func() bool { return b.Run("logs", host, "--raw").Stdout == "hello\n" })
	lab.Eventually(t, "the list", func() bool { return strings.Contains(b.Run("list", host).Stdout, b.job) })

	// These are about a login made now.
	b.Run("doctor", host).Says("refused")
	b.Run("ready", host, "--timeout", "1s").Exit(5)
	b.Run(LaunchArgs(b.target, b.target.Job("exit", "0"))...).Exit(5)

	lab.Eventually(t, "the cancellation", func() bool { return b.Run("cancel", host, b.job).Code == 0 })
	b.AwaitVerdict(b.target, b.job, "FAILED canceled")
}

func TestOtherSettingsGetTheirOwnConnection(t *testing.T) {
	t.Parallel()
	b := newBorrower(t, OpenSSH(t, lab.SSHOptions{}))
	for _, variable := range []string{"JOBMON_OWN_CONNECTION=1", "JOBMON_PASSWORD=another", "SSH_AUTH_SOCK=/another"} {
		b.With(variable).Run("status", b.target.Host, b.job).Want("UNKNOWN unreachable")
	}

	b.AddSSHConfig("Host unrelated\n  Port 2\n")
	b.AwaitVerdict(b.target, b.job, "WORKING")

	original, err := os.ReadFile(b.SSHConfig)
	if err != nil {
		t.Fatal(err)
	}
	rewrite := func(path, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rewrite(b.SSHConfig, "User another\n"+string(original))
	b.Run("status", b.target.Host, b.job).Want("UNKNOWN unreachable")
	rewrite(b.SSHConfig, string(original))
	b.AwaitVerdict(b.target, b.job, "WORKING")

	b.proxy.Recover()
	rewrite(regexp.MustCompile(`UserKnownHostsFile "(.*)"`).FindStringSubmatch(b.target.Stanza)[1], "@revoked * "+b.target.Access.HostKey+"\n")
	b.Run("status", b.target.Host, b.job).Want("UNKNOWN host-key")
}

func TestABorrowerOutlastsItsLender(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			b := newBorrower(t, OpenSSH(t, lab.SSHOptions{}), "print", "hello")
			wait, logs := b.Start("wait", b.target.Host, b.job), b.Start("logs", b.target.Host, b.job, "-f", "--raw")
			wait.AwaitOutput("WORKING")
			logs.AwaitOutput("hello")
			b.proxy.Recover()
			b.lender.Signal(signal)
			b.Run("status", b.target.Host, b.job).Want("WORKING")
			b.target.Touch(t, b.gate)
			wait.Wait().OK().Says("status=DONE")
			if result := logs.Wait().OK(); result.Stdout != "hello\n" {
				result.Fatalf("want the output once")
			}
		})
	}
}

func TestBulkLeavesTheDaemonsConnection(t *testing.T) {
	t.Parallel()
	const size = 24 << 20
	b := newBorrower(t, OpenSSH(t, lab.SSHOptions{}), "noise", "1", "25165824")
	b.proxy.Recover()
	b.target.Touch(t, b.gate)
	b.AwaitVerdict(b.target, b.job, "DONE")
	before := b.proxy.Stats().Connections
	if got := b.Output(b.target, b.job); len(got) != size || got != b.With("JOBMON_OWN_CONNECTION=1").Output(b.target, b.job) {
		t.Errorf("got %d bytes that are not the job's", len(got))
	}
	if made := b.proxy.Stats().Connections - before; made != 2 {
		t.Errorf("two large reads made %d connections", made)
	}
}

func TestABorrowerSeesAHostThatWasWiped(t *testing.T) {
	t.Parallel()
	b := newBorrower(t, OpenSSH(t, lab.SSHOptions{}))
	b.proxy.Recover()
	b.target.Touch(t, b.gate)
	b.AwaitVerdict(b.target, b.job, "DONE")
	lab.Eventually(t, "the wiping", func() bool { return os.RemoveAll(b.target.Join(b.target.Home, ".jobmon")) == nil })
	b.Run("status", b.target.Host, b.job).Want("UNKNOWN missing")
	b.Run("list", b.target.Host).OK().Omits(b.job)
}

func TestTheDaemonsWinRMShellIsShared(t *testing.T) {
	t.Parallel()
	b := newBorrower(t, WinRM(t, SharedWindows(t)))
	lab.Eventually(t, "a status with no new connection", func() bool {
		before := b.proxy.Stats().Connections
		b.Run("status", b.target.Host, b.job).Want("WORKING")
		return b.proxy.Stats().Connections == before
	})
}
