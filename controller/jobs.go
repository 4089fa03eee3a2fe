package controller

import (
	"context"
	"fmt"
	"time"

	"jobmon/controller/link"
	"jobmon/marker"
)

const listPage = 500

// List returns the statuses of a host's jobs, newest first; with a limit above
// zero, at most that many. It reads no probes.
func (h *Host) List(ctx context.Context, limit int) ([]Status, error) {
	statuses := []Status{}
	for request, more := (&marker.ListRequest{}), true; more && (limit <= 0 || len(statuses) < limit); {
		if request.Limit = listPage; limit > 0 {
			request.Limit = min(listPage, limit-len(statuses))
		}
		answer, err := h.call(ctx, &link.Call{Request: marker.Request{List: request}, Patience: workPatience})
		if err != nil {
			return nil, err
		}
		for i := range answer.Jobs {
			statuses = append(statuses, Classify(Evidence{Host: h.Name(), Observation: &answer.Jobs[i], At: time.Now()}))
			request.After = answer.Jobs[i].Job.Spec.ID
		}
		more = answer.More
	}
	return statuses, nil
}

// Cancel ends a job and all that it started, and returns its status after
// that. Once the host has the request, the ending needs no controller. A job
// that had ended keeps its verdict. If processes outlive the ending, the status
// comes with an error.
func (h *Host) Cancel(ctx context.Context, job string) (Status, error) {
	view := h.view(job)
	o, err := view.find(ctx)
	if err != nil {
		return Status{}, err
	}
	// After the grace period come the killing, the output and the result.
	limit := o.Job.Spec.Grace + time.Minute
	for giveUp := time.Now().Add(limit); o.Live(); {
		if time.Now().After(giveUp) {
			return Status{}, marker.Refusef("job %s has not ended %s after it was canceled", view.id, seconds(limit)).WithCode(marker.CodeAgain)
		}
		// The request is repeated, since a supervisor may give way to another.
		request := marker.Request{Control: &marker.ControlRequest{Job: view.id, Cancel: true}}
		if o, err = view.take(h.call(ctx, &link.Call{Request: request, Patience: workPatience})); err == nil && o.Live() {
			o, err = view.take(h.call(ctx, view.request(o.Cursor, time.Second)))
		}
		if err != nil {
			return Status{}, err
		}
	}
	status := Classify(view.evidence(ctx, o))
	if status.Survivors > 0 {
		return status, marker.Refusef("job %s is %s, but %d of its processes could not be ended", view.id, status.Summary(), status.Survivors).
			WithHint("they run as another user or wait on a dead disk: end them by hand, and launch such a job with --sudo")
	}
	return status, nil
}

// Removed is what a removal did.
type Removed struct {
	Host string `json:"host"`
	Job  string `json:"job"`
	// Kept names the files that are the job's own results, and so were left.
	Kept []Text `json:"kept"`
	// Missing is true if the job was no longer on the host, and was only forgotten.
	Missing bool `json:"missing,omitempty"`
}

// Remove deletes what jobmon keeps of a job that has ended. It refuses a live one.
func (h *Host) Remove(ctx context.Context, job string) (Removed, error) {
	view := h.view(job)
	removed := Removed{Host: h.Name(), Kept: []Text{}}
	_, err := view.find(ctx)
	if marker.HasCode(err, marker.CodeMissing) && view.last != nil {
		removed.Job, removed.Missing = view.last.Observation.Job.Spec.ID, true
		h.ledger.Forget(removed.Job)
		return removed, nil
	} else if err != nil {
		return removed, err
	}
	answer, err := h.call(ctx, &link.Call{Request: marker.Request{Remove: &marker.RemoveRequest{Job: view.id}}, Patience: workPatience})
	if err != nil {
		return removed, fmt.Errorf("cannot remove: %w", err)
	}
	removed.Job = view.id
	h.ledger.Forget(view.id)
	for _, path := range answer.Kept {
		removed.Kept = append(removed.Kept, clean(path))
	}
	return removed, nil
}
