//go:build unix

package child

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
)

func start(t *testing.T, script string, end End) *Process {
	t.Helper()
	p, err := Start(exec.Command("sh", "-c", script), end)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.ClosePipes)
	return p
}

// leftover holds both outputs open until standard input ends.
const leftover = "exec 3<&0; cat <&3 & "

func TestOutputIsWholeHoweverItIsRead(t *testing.T) {
	for name, wrap := range map[string]func(*Process) io.Reader{
		"at once":        func(p *Process) io.Reader { return p },
		"byte by byte":   func(p *Process) io.Reader { return iotest.OneByteReader(p) },
		"after the exit": func(p *Process) io.Reader { <-p.Exited; return p },
	} {
		for _, size := range []int{0, 1, 8000} {
			p := start(t, fmt.Sprintf("%shead -c %d /dev/zero; printf oops >&2; exit 3", leftover, size), AtExit)
			got, err := io.ReadAll(wrap(p))
			if string(got) != strings.Repeat("\x00", size) || err != nil || p.Stderr() != "oops" || p.State().ExitCode() != 3 {
				t.Errorf("%s: got %d of %d bytes, %v, %q, %v", name, len(got), size, err, p.Stderr(), p.State())
			}
		}
	}
}

func TestOutputCanOutlastTheProgram(t *testing.T) {
	p := start(t, leftover, AtClose)
	<-p.Exited
	_, err := io.WriteString(p, "late")
	closeErr := p.CloseWrite()
	if got, readErr := io.ReadAll(p); string(got) != "late" || errors.Join(err, closeErr, readErr) != nil {
		t.Errorf("got %q, %v", got, errors.Join(err, closeErr, readErr))
	}
}

func TestOutput(t *testing.T) {
	reply, err := Output(exec.Command("sh", "-c", "cat; head -c 300000 /dev/zero; kill -9 $$"), 1<<20)
	if len(reply.Stdout) != 300000 || reply.Code != -1 || err != nil {
		t.Errorf("got %d bytes, code %d, %v", len(reply.Stdout), reply.Code, err)
	}
	if _, err := Output(exec.Command("/no/such/program"), 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing program gave %v", err)
	}
}
