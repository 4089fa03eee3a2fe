package session

import (
	"jobmon/agent/supervisor"
	"jobmon/marker"
)

func (s *session) control(request *marker.ControlRequest) (*marker.Observation, error) {
	dir, err := s.open(request.Job)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	reached, controlErr := supervisor.Control(dir, request)
	o, err := s.observe(&marker.ObserveRequest{Job: request.Job, Exact: true})
	switch {
	case err != nil || reached || !o.Live():
		return o, err
	case controlErr != nil || !request.Cancel:
		return o, controlErr
	}
	if err := s.tend(dir, o, supervisor.Cancel); err != nil {
		return nil, err
	}
	return s.observe(&marker.ObserveRequest{Job: request.Job, Exact: true})
}
