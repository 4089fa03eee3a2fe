package run

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/store"
	"jobmon/internal/secret"
)

// A Service is the Go API of runs. It is safe for concurrent use. Wherever a
// method takes a run, a unique prefix of its id will do; one that names nothing
// gives a *store.NotFoundError.
type Service struct {
	api   *controller.Controller
	store *store.Store
}

// New returns a service that reaches hosts through api.
func New(api *controller.Controller, db *store.Store) *Service { return &Service{api, db} }

// A RefusedError says why a verb is not valid now. Nothing has changed.
type RefusedError struct{ Reason, Advice string }

func (e *RefusedError) Error() string { return e.Reason }

// Hint returns the next step for the user.
func (e *RefusedError) Hint() string { return e.Advice }

// fresh returns the state of a run that has no generation yet.
func (r *Prepared) fresh(now time.Time, from *Ref) *state {
	socket := secret.AbsolutePath(".", cmp.Or(r.hosts.api.Options().AgentSocket, os.Getenv("SSH_AUTH_SOCK")))
	s := newState(store.NewID("r"), definition{r.Path, r.plan.Source, r.Inputs, r.groups, r.origin, from, now, socket}, r.plan)
	s.now, s.Condition, s.ProgressAt = now, Running, now
	s.setLimits(r.Limits)
	for _, name := range slices.Sorted(maps.Keys(r.hosts.named)) {
		s.pin(name, r.hosts.named[name])
	}
	return s
}

// started returns the state of a run that has just begun.
func (r *Prepared) started(tx *store.Tx) (*state, error) {
	s := r.fresh(tx.Now, nil)
	first := Generation{Origin: OriginStart}
	for _, step := range r.plan.Order {
		if len(step.Needs) == 0 {
			first.From = append(first.From, step.ID)
		}
	}
	s.open(first)
	s.tell("run-started", "plan %s started", r.Plan)
	s.advance(false)
	return s, nil
}

// Start creates a run, and leaves the driving to a daemon or to Attach.
func (v *Service) Start(ctx context.Context, prepared *Prepared) (*Status, error) {
	return v.create(ctx, nil, prepared.started)
}

// create stores a run. With a session, that has its lease from the first moment.
func (v *Service) create(ctx context.Context, in *Session, begin func(*store.Tx) (*state, error)) (status *Status, err error) {
	err = v.store.Write(ctx, func(tx *store.Tx) error {
		s, err := begin(tx)
		if err == nil {
			err = s.create(tx)
		}
		if err == nil && in != nil {
			in.created = true
			in.lease, err = tx.Acquire(in.holder, subject(s.id))
		}
		if err == nil {
			status, err = s.status(tx)
		}
		return err
	})
	return status, err
}

// view calls look with a run as it stands.
func (v *Service) view(ctx context.Context, run string, look func(*store.Tx, *state) error) error {
	return v.store.Read(ctx, func(tx *store.Tx) error {
		s, err := load(tx, run)
		if err != nil {
			return err
		}
		return look(tx, s)
	})
}

// change applies a verb and all that follows from it, or after an error nothing.
func (v *Service) change(ctx context.Context, run string, apply func(*store.Tx, *state) error) (status *Status, err error) {
	err = v.store.Write(ctx, func(tx *store.Tx) error {
		s, err := load(tx, run)
		if err != nil {
			return err
		}
		if err := apply(tx, s); err != nil {
			return err
		}
		s.advance(false)
		if err := s.save(tx); err != nil {
			return err
		}
		status, err = s.status(tx)
		return err
	})
	return status, err
}

// Source returns the path and text of the plan as the run executes it.
func (v *Service) Source(ctx context.Context, run string) (path, text string, err error) {
	err = v.store.Read(ctx, func(tx *store.Tx) error {
		_, d, err := loadDefinition(tx, run)
		path, text = d.Path, d.Source
		return err
	})
	return path, text, err
}

// Host returns one of a run's hosts, with the settings that the run keeps for it.
func (v *Service) Host(ctx context.Context, run, name string) (*controller.Host, error) {
	var settings config.Host
	err := v.store.Read(ctx, func(tx *store.Tx) error {
		id, err := resolve(tx, run)
		if err != nil {
			return err
		}
		return tx.QueryRow(`SELECT settings FROM run_hosts WHERE run = ? AND name = ?`, id, name).Scan(store.JSON(&settings))
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, &store.NotFoundError{Kind: "host of that run", ID: name}
	} else if err != nil {
		return nil, err
	}
	return v.api.Open(settings)
}

// Remove deletes a run that has ended, with its events. Its jobs stay on their hosts.
func (v *Service) Remove(ctx context.Context, run string) (id string, err error) {
	err = v.store.Write(ctx, func(tx *store.Tx) error {
		s, err := load(tx, run)
		if err == nil {
			id, err = s.id, s.refuse(VerbRemove, nil, nil)
		}
		if err == nil {
			_, err = tx.Exec(`DELETE FROM runs WHERE id = ?`, id)
		}
		if err == nil {
			err = tx.Forget(subject(id))
		}
		return err
	})
	return id, err
}
