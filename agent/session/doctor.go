package session

import (
	"jobmon/agent/detach"
	"jobmon/agent/host"
	"jobmon/marker"
)

// roomForAJob is a little more than a launch writes.
const roomForAJob = 128 << 10

func (s *session) doctor(request *marker.DoctorRequest) *marker.Doctor {
	report := &marker.Doctor{Problems: []*marker.Error{}}
	note := func(err error) {
		if err != nil {
			report.Problems = append(report.Problems, marker.AsError(err))
		}
	}
	spec := request.Spec
	plan, err := s.plan(&spec, detach.Asking, request.Credentials)
	report.Detach, report.Why = string(plan.Method), plan.Why
	note(err)

	report.FreeBytes, err = s.root.FreeBytes()
	if err == nil && report.FreeBytes < roomForAJob {
		err = marker.Refusef("the disk that holds %s is full", s.root.Path)
	}
	note(err)

	job, err := s.locate(&marker.LaunchRequest{Spec: spec})
	if err == nil {
		err = s.findCommand(&job)
	}
	note(err)

	spec.OnReboot = marker.RebootResumes
	if _, err := s.plan(&spec, detach.Asking, request.Credentials); !marker.HasCode(err, marker.CodeSudoPassword) {
		report.NoResume = marker.AsError(err)
	}
	report.Now = host.Now()
	return report
}
