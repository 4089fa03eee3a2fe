//go:build unix

package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func suspend(t *testing.T, process *os.Process) {
	if err := process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func TestSuspendedHolderCannotWriteWhenItWakes(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	process, proceed, outcome := child(t, s.Dir())
	suspend(t, process)
	takeOver(t, s)
	proceed()
	if err := process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	if got := outcome(); got != ErrLeaseLost.Error() {
		t.Errorf("the write gave %q", got)
	}
}

func TestProcessSuspendedInsideAWriteBlocksNobody(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	process, proceed, _ := child(t, s.Dir(), "STORE_TEST_INSIDE=1")
	suspend(t, process)
	proceed()
	write(t, s, func(tx *Tx) error {
		if events := must(tx.Events(thing, 0, 0)); len(events) != 1 {
			t.Errorf("the suspended write left %v", events)
		}
		return nil
	})
}

func TestFilesArePrivate(t *testing.T) {
	t.Parallel()
	s := open(t, filepath.Join(t.TempDir(), "state"))
	for _, path := range []string{s.Dir(), s.path, s.path + "-wal", s.path + "-shm"} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s is %s", path, mode)
		}
	}
}
