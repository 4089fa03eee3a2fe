package session

import (
	"errors"
	"io/fs"
	"strings"

	"jobmon/agent/jobdir"
	"jobmon/marker"
)

func (s *session) list(request *marker.ListRequest) (reply marker.Reply, err error) {
	var ids []string
	for id, err := range s.root.IDs(request.After) {
		if reply.More = len(reply.Jobs) >= request.Limit; reply.More || err != nil {
			return reply, err
		}
		if ids = append(ids, id); len(reply.Jobs)+len(ids) == request.Limit {
			reply.Jobs, ids = s.appendListed(reply.Jobs, ids), nil
		}
	}
	reply.Jobs = s.appendListed(reply.Jobs, ids)
	return reply, nil
}

func (s *session) appendListed(jobs []marker.Observation, ids []string) []marker.Observation {
	found := make([]*marker.Observation, len(ids))
	jobdir.Spread(len(ids), func(i int) { found[i] = s.listed(ids[i]) })
	for _, o := range found {
		if o != nil {
			jobs = append(jobs, *o)
		}
	}
	return jobs
}

// listed observes a job for a list. It returns nil if there is none.
func (s *session) listed(id string) (o *marker.Observation) {
	dir, err := s.root.Open(id)
	if err == nil {
		defer dir.Close()
		if o, err = dir.Observe(); err == nil && o.Live() && !o.Supervised {
			o, err = s.look(dir)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return jobdir.Damaged(id, err)
	case o.Job.Spec.ID != id && strings.EqualFold(o.Job.Spec.ID, id):
		return nil // where letter case is ignored, a removed job's id leads to a later one
	}
	// A page has no room for what only a user's text bounds, and no status shows.
	o.State.Outputs, o.Job.Spec.Command, o.Job.Spec.Env = nil, nil, nil
	return o
}
