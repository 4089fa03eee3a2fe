package jobdir

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// shutdownTakes is how long a supervisor's word that the host is going down
// holds. Late in a shutdown, the host itself can no longer say.
const shutdownTakes = 2 * time.Minute

// Observe reads the facts about the job, at a cost that does not depend on its
// log. The only error is fs.ErrNotExist, for a job removed meanwhile.
func (d *Dir) Observe() (*marker.Observation, error) {
	for {
		o, steady, err := d.observe()
		switch {
		case err != nil && !d.Started():
			return nil, fs.ErrNotExist
		case err != nil:
			return Damaged(d.ID(), err), nil
		case steady:
			return o, nil
		}
	}
}

// Damaged returns the observation of a job whose files cannot be read.
func Damaged(id string, cause error) *marker.Observation {
	return &marker.Observation{Job: marker.Job{Spec: marker.Spec{ID: id}}, Now: host.Now(), Cursor: "damaged", Damage: cause.Error()}
}

// observe is not steady if it found no supervisor while the state changed: one
// may have begun a new attempt after its lock was tested.
func (d *Dir) observe() (o *marker.Observation, steady bool, err error) {
	o = &marker.Observation{LogPath: filepath.Join(d.Path, logFile)}
	if o.Job, err = d.Job(); err != nil {
		return nil, false, err
	}
	before, err := d.State()
	if err != nil {
		return nil, false, err
	}
	if o.Supervised, err = d.held(aliveFile); err != nil {
		return nil, false, err
	}
	o.Running = before.Boot() == host.Now().Boot && before.Command.PID != 0 && proc.Alive(before.Command)
	if o.Result, err = d.Result(!o.Supervised); err != nil {
		return nil, false, err
	}
	// A result may be absent because the job is being removed, which the state then shows.
	if o.State = before; !before.Finished || o.Result == nil {
		if o.State, err = d.State(); err != nil {
			return nil, false, err
		}
	}
	o.Now = host.Now()
	if !o.Live() && o.Result == nil && o.State.Lost.IsZero() && !o.Rebooted() && !o.InVerification() {
		seen := o.State.Shutdown
		o.ShuttingDown = seen.Boot == o.Now.Boot && o.Now.Since(seen) < shutdownTakes || host.ShuttingDown()
	}
	// A command's exit is no news while its supervisor is about to give the result.
	o.Cursor = fmt.Sprint(o.State.Revision, o.Result != nil, o.Supervised, o.Supervised || o.Running, o.ShuttingDown, o.Now.Boot)
	return o, o.Supervised || o.State.Sequence == before.Sequence, nil
}
