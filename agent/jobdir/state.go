package jobdir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"jobmon/marker"
)

// The state is kept twice. The checkpoint is replaced atomically and synced;
// the pulse is overwritten in place, which is cheap and works on a full disk.
// The later of the two counts.

// Checkpoint saves the state so that it outlasts a power cut.
func (d *Dir) Checkpoint(state *marker.State) error { return d.replace(stateFile, state) }

// Pulse saves the state in place.
func (d *Dir) Pulse(state *marker.State, sync bool) error {
	sealed, err := marker.Seal(state)
	if err != nil {
		return err
	}
	file, err := d.root.OpenFile(pulseFile, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Growing comes first, so that a full disk leaves the last pulse whole.
	if short := len(sealed) - int(info.Size()); short > 0 {
		if _, err := file.WriteAt(bytes.Repeat([]byte("\n"), short), info.Size()); err != nil {
			return err
		}
	}
	if _, err := file.WriteAt(sealed, 0); err != nil || !sync {
		return err
	}
	return file.Sync()
}

// State reads the latest state.
func (d *Dir) State() (checkpoint marker.State, err error) {
	// No state follows the finished one.
	if err := d.read(stateFile, &checkpoint); err != nil || checkpoint.Finished {
		return checkpoint, err
	}
	var pulse marker.State
	// A torn pulse is one being written, or one that a power cut spoiled.
	for try := 0; try < 4 && errors.Is(d.read(pulseFile, &pulse), marker.ErrTorn); try++ {
		time.Sleep(time.Duration(try) * time.Millisecond)
	}
	if pulse.Sequence > checkpoint.Sequence {
		return pulse, nil
	}
	return checkpoint, nil
}

// StageResult puts the result on disk. From then on it stands: observers see
// it after CommitResult, or once the supervisor is gone.
func (d *Dir) StageResult(result *marker.Result) error { return d.stage(resultFile, result) }

// CommitResult shows the staged result to observers.
func (d *Dir) CommitResult() error { return d.commit(resultFile) }

// Result returns nil if there is none. With orStaged, it also takes one that
// was not committed.
func (d *Dir) Result(orStaged bool) (*marker.Result, error) {
	result := new(marker.Result)
	// The staged name is read first, because a commit moves it to the other.
	if orStaged && d.read(resultFile+stagedSuffix, result) == nil {
		return result, nil
	}
	switch err := d.read(resultFile, result); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return result, nil
}
