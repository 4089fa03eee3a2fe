//go:build unix

package jobdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"jobmon/marker"
)

func TestAJobRemovedWhileItIsObservedIsNotLost(t *testing.T) {
	root := newRoot(t)
	dir, state := started(t, root, "j1", "")
	check(dir.StageResult(&marker.Result{Done: true}))
	check(dir.CommitResult())
	state.Finished = true
	check(dir.Checkpoint(state))
	// The pipe holds the observer between the state and the result.
	pipe := filepath.Join(dir.Path, resultFile+stagedSuffix)
	check(syscall.Mkfifo(pipe, 0o600))
	remover := must(root.Open("j1"))
	go func() {
		defer must(os.OpenFile(pipe, os.O_WRONLY, 0)).Close()
		must(remover.Delete(must(remover.Attend(0))))
	}()
	if o, err := dir.Observe(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %+v, %v", o, err)
	}
}
