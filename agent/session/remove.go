package session

import (
	"errors"
	"io/fs"
	"time"

	"jobmon/agent/detach"
	"jobmon/agent/jobdir"
	"jobmon/marker"
)

// finishPatience is how long a supervisor may take to let go after its verdict.
const finishPatience = 5 * time.Second

func (s *session) remove(request *marker.RemoveRequest) (kept []string, err error) {
	turn, err := s.root.LockID(request.Job)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	dir, err := s.open(request.Job)
	if marker.HasCode(err, marker.CodeNoSuchJob) {
		return nil, nil // a repeat, after a lost reply
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	o, err := s.look(dir)
	if err != nil {
		return nil, noSuchJob(request.Job, err)
	}
	if o.Live() {
		return nil, marker.Refusef("job %s is still live", request.Job).WithHint("wait for it or cancel it first")
	}
	writer, err := dir.Attend(finishPatience)
	if errors.Is(err, fs.ErrNotExist) && dir.Furnish() == nil {
		writer, err = dir.Attend(0)
	}
	if errors.Is(err, jobdir.ErrLocked) {
		return nil, marker.Refusef("job %s is still in use: its supervisor has not finished", request.Job).
			WithHint("try again when its cleanup has ended")
	} else if err != nil {
		return nil, err
	}
	if !o.State.Finished {
		_ = detach.Retire(detach.Method(o.State.Detach), request.Job) // a power cut may have left it
	}
	if o.Job.Uploads != "" {
		kept = jobdir.Upload{Path: string(o.Job.Uploads)}.Remove()
	}
	// The note comes first, so that nobody finds the job missing. On a full disk
	// it has to come after.
	noteErr := s.root.NoteRemoval(request.Job)
	foreign, err := dir.Delete(writer)
	if noteErr != nil {
		_ = s.root.NoteRemoval(request.Job)
	}
	return append(kept, foreign...), err
}
