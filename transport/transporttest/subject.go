// Package transporttest is the conformance suite that every transport passes.
// It assumes no shell: all that it runs is a small program of its own, the
// puppet, with plain words as arguments.
package transporttest

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"jobmon/transport"
)

// A Subject is a transport and a host to try it on.
type Subject struct {
	Endpoint transport.Endpoint
	// Puppet is the command line that starts the program from BuildPuppet on
	// the host. The suite appends arguments.
	Puppet string
	// Windows is what Conn.Windows must report. It also brings in a test of
	// 32-bit exit codes.
	Windows bool
	// Bulk is the size of the large transfers. Zero means 8 MiB.
	Bulk int

	// Cut, if not nil, breaks the link of the open connections. The function
	// that it returns makes the host reachable again.
	Cut func() (restore func())
	// Silence, if not nil, is as Cut, but drops all traffic without a sign.
	Silence func() (restore func())
}

//go:embed testdata/puppet/main.go
var puppetSource []byte

// BuildPuppet builds the puppet for an OS and returns its path.
func BuildPuppet(t testing.TB, goos string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), puppetSource, 0o600))
	program := filepath.Join(dir, "puppet")
	if goos == "windows" {
		program += ".exe"
	}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS="+goos, "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the puppet: %v\n%s", err, out)
	}
	return program
}

func (s Subject) command(verb string, number int64) string {
	return fmt.Sprintf("%s %s %d", s.Puppet, verb, number)
}

func (s Subject) connect(t *testing.T) transport.Conn {
	t.Helper()
	// Ending the context shows that it bounds the login only.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	conn, err := s.Endpoint.Connect(ctx)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s Subject) start(t *testing.T, conn transport.Conn, verb string, number int64) transport.Process {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	process, err := conn.Start(ctx, s.command(verb, number))
	check(t, err)
	t.Cleanup(func() { _ = process.Close() })
	return process
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
