// Package lab provides real hosts for tests: OpenSSH and Dropbear servers, a
// machine that boots systemd, and a proxy that breaks the link to them.
// Everything listens on loopback only and ends with the test binary.
package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. It is long because only a failing test spends it.
const patience = 60 * time.Second

// Skip skips a test that this machine cannot stage. With JOBMON_LAB=required it fails the test.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("JOBMON_LAB") == "required" {
		t.Fatalf("JOBMON_LAB=required, but the test %s", reason)
	}
	t.Skip(reason)
}

// Need calls [Skip] unless all the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, name := range programs {
		Program(t, name)
	}
}

// Program returns the path of an installed program, or calls [Skip].
// It also looks in /usr/sbin, which an ordinary user's PATH lacks.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Skip(t, "needs "+name+", which is not installed")
	return ""
}

// Eventually polls until ok returns true, and fails the test after a minute.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	if !poll(ok) {
		t.Fatalf("waited %v for %s", patience, what)
	}
}

func poll(ok func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !ok(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// CacheDir is where root file systems are kept between runs. It may not exist yet.
func CacheDir() string {
	if dir := os.Getenv("JOBMON_LAB_CACHE"); dir != "" {
		return dir
	}
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	return filepath.Join(base, "jobmon-lab")
}

// startDir is inside the repository, wherever a test moves afterwards.
var startDir, _ = os.Getwd()

// RepoDir is the root of the repository.
func RepoDir() (string, error) {
	cmd := exec.Command("go", "env", "GOMOD")
	cmd.Dir = startDir
	goMod, err := output(cmd)
	return filepath.Dir(strings.TrimSpace(goMod)), err
}

// ReservePort returns a free loopback TCP port that no other lab test, in any
// process, is given before this test ends. A server can stop and come back on it.
func ReservePort(t testing.TB) int {
	t.Helper()
	port, release, err := reservePort()
	check(t, err)
	t.Cleanup(release)
	return port
}

// reservePort claims a TCP port by holding the UDP port of the same number.
// It stays below the range from which the kernel numbers outgoing connections.
func reservePort() (port int, release func(), err error) {
	for range 100 {
		port = 15000 + rand.IntN(17000)
		claim, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		// A trial listener would linger in any child that is being forked, so dial instead.
		if conn, err := net.Dial("tcp", loopback(port)); err == nil {
			conn.Close()
			claim.Close()
			continue
		}
		return port, func() { claim.Close() }, nil
	}
	return 0, nil, errors.New("found no free loopback port")
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

// output runs a program and returns its stdout. The error includes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

func lastLines(log string) string {
	lines := strings.SplitAfter(log, "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "")
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
