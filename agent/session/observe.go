package session

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"jobmon/agent/detach"
	"jobmon/agent/jobdir"
	"jobmon/agent/supervisor"
	"jobmon/marker"
)

// guardPatience leaves the tending of a job to its guard, which has the job's
// rights, if that is about to begin.
const guardPatience = 300 * time.Millisecond

// open opens a job by its id.
func (s *session) open(id string) (*jobdir.Dir, error) {
	dir, err := s.root.Open(id)
	return dir, noSuchJob(id, err)
}

func noSuchJob(ref string, err error) error {
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case ref == "":
		return marker.Refusef("there are no jobs").WithCode(marker.CodeNoSuchJob)
	}
	return marker.Refusef("no such job %q", ref).WithCode(marker.CodeNoSuchJob)
}

func (s *session) observe(request *marker.ObserveRequest) (o *marker.Observation, err error) {
	find := s.root.Find
	if request.Exact {
		find = s.root.Open
	}
	dir, err := find(request.Job)
	if err == nil {
		defer dir.Close()
		dir.AwaitNews(min(request.Wait, maxWait), func() bool {
			o, err = s.look(dir)
			return err != nil || o.Cursor != request.After
		})
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if s.isMissing(request, o) {
		return nil, marker.Refusef("job %s started on this host and is no longer there", request.Expect).WithCode(marker.CodeMissing)
	}
	if err != nil {
		return nil, noSuchJob(request.Job, err)
	}
	end := o.State.OutputEnd
	if o.Result == nil && !o.Supervised {
		end = math.MaxInt64 // its last output may never have reached the state
	}
	o.Tail = dir.Tail(end)
	return o, nil
}

// isMissing reports whether the expected job has vanished, leaving no job or
// an older one to answer for it.
func (s *session) isMissing(request *marker.ObserveRequest, found *marker.Observation) bool {
	if request.Expect == "" || found != nil && (found.Job.Spec.ID == request.Expect || found.State.Started.Wall.After(request.ExpectStarted)) {
		return false
	}
	dir, err := s.root.Open(request.Expect)
	if err == nil {
		dir.Close()
	}
	return errors.Is(err, fs.ErrNotExist) && !s.root.WasRemoved(request.Expect)
}

// look observes a job, after starting a supervisor for it if it needs one.
func (s *session) look(dir *jobdir.Dir) (o *marker.Observation, err error) {
	neglected := func() bool {
		if o, err = dir.Observe(); err != nil || !supervisor.NeedsTending(o) {
			return false
		}
		attended, _ := dir.Attended()
		return !attended
	}
	if !neglected() {
		return o, err
	}
	still := true
	if !o.Rebooted() {
		dir.AwaitNews(guardPatience, func() bool {
			still = neglected()
			return !still
		})
	}
	if !still {
		return o, err
	}
	// Only verification cannot be told from the facts as they stand.
	if err := s.tend(dir, o, supervisor.Tend); err != nil && o.Live() && !o.Running {
		return nil, fmt.Errorf("cannot start a supervisor to verify job %s: %w", dir.ID(), err)
	}
	return dir.Observe()
}

func (s *session) tend(dir *jobdir.Dir, o *marker.Observation, errand supervisor.Errand) error {
	plan, err := detach.Choose(&o.Job.Spec, detach.Tending, marker.Credentials{})
	if err != nil {
		return err
	}
	handoff := supervisor.Handoff{Errand: errand, Job: o.Job, Env: marker.Strings(s.login.Env), Umask: s.umask}
	return supervisor.Spawn(dir, plan, handoff, marker.Credentials{}, func() error { return nil })
}
