package windows

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

// Cmd is a Windows process that is in no job object and goes through no shell.
type Cmd struct {
	Line           string   // as CreateProcess takes it
	Dir            string   // default Home
	Env            []string // NAME=VALUE, added to the account's
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Result is what a process printed and exited with.
type Result struct {
	Stdout, Stderr string
	ExitCode       uint32
}

// Run runs a command line with no input. An exit code other than 0 is not an error.
func (h *Host) Run(ctx context.Context, line string) (Result, error) {
	var stdout, stderr strings.Builder
	code, err := h.Exec(ctx, Cmd{Line: line, Stdout: &stdout, Stderr: &stderr})
	return Result{stdout.String(), stderr.String(), code}, err
}

// Exec returns when the process has exited and its output has ended.
// If ctx ends first, the process is killed, but not its children.
func (h *Host) Exec(ctx context.Context, cmd Cmd) (exitCode uint32, err error) {
	machine := h.machine.Load()
	if machine == nil {
		return 0, errDown
	}
	session, err := machine.Open(guest.Session{Job: guest.NoJob})
	if err != nil {
		return 0, err
	}
	defer session.Close()
	process, err := session.Start(guest.Start{CommandLine: cmd.Line, Dir: cmp.Or(cmd.Dir, Home), Env: cmd.Env})
	if err != nil {
		return 0, err
	}
	defer process.Release()
	defer context.AfterFunc(ctx, func() {
		process.Kill()
		process.Release()
	})()
	go process.Feed(cmd.Stdin)
	exitCode, err = process.Wait(cmp.Or(cmd.Stdout, io.Discard), cmp.Or(cmd.Stderr, io.Discard), func(uint32) {})
	return exitCode, cmp.Or(ctx.Err(), err)
}

// Build compiles a Go package of this repository for Windows, to a path on drive C:.
func (h *Host) Build(pkg, windowsPath string) error {
	repository, err := lab.RepoDir()
	if err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-C", repository, "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Clean(h.Path(windowsPath)), pkg)
	cmd.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0", "GOFLAGS=")
	_, err = wine.Output(cmd)
	return err
}

// Python prepares a Python program that can import winrm (pywinrm). Its environment holds WINRM_HTTP and
// WINRM_HTTPS (URLs), WINRM_USER, WINRM_PASSWORD and WINRM_CA. It must end by itself or with its input.
func (h *Host) Python(source string, args ...string) *exec.Cmd {
	return h.sandbox.Command(append([]string{
		"env", "WINRM_HTTP=http://" + loopback(h.HTTPPort) + "/wsman", "WINRM_HTTPS=https://" + loopback(h.HTTPSPort) + "/wsman",
		"WINRM_USER=" + h.User, "WINRM_PASSWORD=" + h.Password, "WINRM_CA=/host/ca.pem",
		"KRB5_CONFIG=/host/krb5.conf", "KRB5CCNAME=/host/ccache", "python3", "-c", source,
	}, args...)...)
}
