package monitor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
)

// A Job is one that this controller launched, as it stood at its CheckedAt.
type Job struct {
	controller.Status
	Monitor string  `json:"monitor"`
	Budget  *Budget `json:"budget,omitempty"`
}

// Jobs returns this controller's jobs on all hosts, newest first. With fresh,
// it asks the hosts about those on the page that had not ended.
func (s *Service) Jobs(ctx context.Context, filter Filter, fresh bool) (Page[Job], error) {
	if err := s.checkFilter(filter); err != nil {
		return Page[Job]{}, err
	}
	var records Page[record]
	if err := s.read(ctx, func(tx *store.Tx) (err error) {
		// With every rank named, SQLite walks the index newest first in each, and does not sort all jobs.
		where := fmt.Sprintf(`listed AND rank IN (%d, %d, %d, %d)`, rankEnded, rankActive, rankAttention, rankWaiting)
		records, err = page(tx, filter, where, `created_at DESC`, recordColumns, (*record).columns)
		return err
	}); err != nil {
		return Page[Job]{}, err
	}
	var looking sync.WaitGroup
	for i := range records.Items {
		if r := &records.Items[i]; fresh && !r.Reading.Status.Settled() {
			looking.Go(func() {
				reading, _ := s.look(ctx, r) // the reading says it
				r.take(reading, time.Now())
			})
		}
	}
	looking.Wait()
	jobs := Page[Job]{Items: []Job{}, Total: records.Total}
	for i := range records.Items {
		if r := &records.Items[i]; r.Reading.Gone {
			jobs.Total--
		} else {
			jobs.Items = append(jobs.Items, Job{Status: r.jobStatus(), Monitor: r.id, Budget: r.allowance().budget()})
		}
	}
	return jobs, context.Cause(ctx)
}

func (r *record) jobStatus() controller.Status {
	status := controller.Status{Status: r.Reading.Status, Reason: controller.Text(r.Reading.Reason), Detail: controller.Text(r.Reading.Detail), CheckedAt: r.Checked.UTC()}
	if r.Reading.Job != nil {
		status = *r.Reading.Job
	}
	status.Host, status.Job, status.Name = r.Spec.Source.Host, controller.Text(r.Pin), cmp.Or(status.Name, controller.Text(r.Name))
	return status
}

// Host returns the host of a job that Jobs listed, with the settings of its launch.
func (s *Service) Host(ctx context.Context, monitor string) (*controller.Host, error) {
	shown, err := s.Show(ctx, monitor, false)
	if err != nil {
		return nil, err
	} else if shown.Spec.Source.Access == nil {
		return nil, &store.NotFoundError{Kind: "host of monitor", ID: monitor}
	}
	return s.api.Open(shown.Spec.Source.Access.Host)
}
