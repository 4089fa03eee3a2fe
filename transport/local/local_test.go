//go:build unix

package local_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"jobmon/internal/lab"
	"jobmon/transport"
	"jobmon/transport/local"
	"jobmon/transport/transporttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T) transport.Conn {
	conn := must(local.New().Connect(t.Context()))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestConformance(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{Endpoint: local.New(), Puppet: transporttest.BuildPuppet(t, runtime.GOOS)})
}

func TestRunsInHomeAndReportsSignals(t *testing.T) {
	home := must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("HOME", home)
	stdout, exit, err := transport.Run(t.Context(), connect(t), "pwd -P; kill -TERM $$", nil)
	if stdout != home+"\n" || exit.Code != 128+15 || err != nil {
		t.Errorf("got %q, %+v, %v", stdout, exit, err)
	}
}

func TestGrandchildDoesNotHoldUpTheExit(t *testing.T) {
	stdout, exit, err := transport.Run(t.Context(), connect(t), "sleep 600 & echo $!; exit 3", nil)
	if err := syscall.Kill(must(strconv.Atoi(strings.TrimSpace(stdout))), syscall.SIGKILL); err != nil {
		t.Errorf("the grandchild did not survive: %v", err)
	}
	if exit.Code != 3 || err != nil {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestCloseLetsACommandInItsOwnSessionFinishAndReapsIt(t *testing.T) {
	finished := filepath.Join(t.TempDir(), "finished")
	process := must(connect(t).Start(t.Context(), "echo $$; cat; touch "+finished))
	var pid int
	must(fmt.Fscanln(process, &pid))
	if session := must(unix.Getsid(pid)); session != pid {
		t.Errorf("process %d is in session %d", pid, session)
	}
	process.Close()
	lab.Eventually(t, "the command to be reaped", func() bool { return syscall.Kill(pid, 0) != nil })
	must(os.Stat(finished))
}

func TestDialReportsARefusedPort(t *testing.T) {
	_, err := local.New().Dial(t.Context(), fmt.Sprintf("127.0.0.1:%d", lab.ReservePort(t)))
	if !errors.Is(err, transport.ErrRefused) {
		t.Errorf("got %v", err)
	}
}
