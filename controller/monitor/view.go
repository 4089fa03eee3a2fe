package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
)

// A Summary is a monitor in a list.
type Summary struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Host string `json:"host,omitempty"`
	// Reference names the work, and Source says all three in words.
	Reference string `json:"reference"`
	Source    string `json:"source"`
	// Name is a job's, if it has one.
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// Attention says why a person should look: needs-approval, failed, stalled,
	// unhealthy, late, gave-up or exhausted.
	Attention controller.Text    `json:"attention"`
	Status    controller.Verdict `json:"status"`
	Reason    controller.Text    `json:"reason"`
	Detail    controller.Text    `json:"detail"`
	CreatedAt time.Time          `json:"created_at"`
	CheckedAt time.Time          `json:"checked_at,omitzero"`
	NextCheck time.Time          `json:"next_check_at,omitzero"`
	EndedAt   time.Time          `json:"ended_at,omitzero"`
	// BeganAt is when the work began.
	BeganAt time.Time `json:"began_at,omitzero"`
	Budget  *Budget   `json:"budget,omitempty"`

	allowance *allowance
}

// A Monitor is all that is known of one.
type Monitor struct {
	Summary
	NextStep string `json:"next_step"`
	// Verbs are those of cancel and retry that apply now.
	Verbs   []string `json:"verbs"`
	Attempt int      `json:"attempt"`
	// Remedies counts those that have fixed nothing so far.
	Remedies     int       `json:"remedies"`
	SoftDeadline time.Time `json:"soft_deadline_at,omitzero"`
	HardDeadline time.Time `json:"hard_deadline_at,omitzero"`
	Evidence     Reading   `json:"evidence"`
	// Requests wait for a person. The action of each is a Proposal.
	Requests     []store.Request `json:"requests"`
	PastRequests []store.Request `json:"past_requests"`
	Spec         Spec            `json:"spec"`
	History      []Event         `json:"history,omitempty"`
}

// An Event is an entry of the history. The data of one that was sent is its
// message, and that of "logs" a list of Log.
type Event struct {
	store.Event
	Deliveries []Delivery `json:"deliveries,omitempty"`
}

// A Filter chooses monitors or jobs. A zero member matches all.
type Filter struct {
	// Attention keeps those that need it, and Look those of them that ask no question.
	Attention, Look bool
	// Active leaves out the monitors that have ended, and Ended the others.
	Active, Ended bool
	// Added leaves out those that a launch or a run made for itself.
	Added      bool
	State      State
	Status     controller.Verdict
	Type, Host string
	// EndedSince keeps those that ended at or after that time.
	EndedSince time.Time
	// Offset and Limit choose a page.
	Offset, Limit int
}

func (s *Service) checkFilter(f Filter) error {
	return cmp.Or(
		oneOf("state", f.State, Watching, Waiting, Acting, Finished, GaveUp, Exhausted, Canceled, JobRemoved),
		oneOf("status", controller.Verdict(strings.ToUpper(string(f.Status))), controller.Working, controller.Stalled, controller.Done, controller.Failed, controller.Unknown),
		oneOf("type", f.Type, slices.Sorted(maps.Keys(s.sources))...),
	)
}

func oneOf[T ~string](name string, value T, known ...T) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return fmt.Errorf("the %s %.40q is none of %q", name, value, known)
}

// A Page is a part of a list. Total counts all that match.
type Page[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

// page finds the rows in the index alone, and reads only the page's from the table.
func page[T any](tx *store.Tx, f Filter, where, order, columns string, scan func(*T) []any) (p Page[T], err error) {
	var args []any
	and := func(wanted bool, condition string, arg ...any) {
		if wanted {
			where, args = where+" AND "+condition, append(args, arg...)
		}
	}
	and(f.Attention, `rank >= ?`, rankAttention)
	and(f.Active, `ended_at IS NULL`)
	and(f.Look, `rank = ?`, rankAttention)
	and(f.Ended, `ended_at IS NOT NULL`)
	and(f.Added, `NOT listed AND type <> 'run' AND state <> ?`, JobRemoved)
	and(f.State != "", `state = ?`, f.State)
	and(f.Status != "", `status = ?`, strings.ToUpper(string(f.Status)))
	and(f.Type != "", `type = ?`, f.Type)
	and(f.Host != "", `host = ?`, f.Host)
	and(!f.EndedSince.IsZero(), `ended_at >= ?`, store.Time(&f.EndedSince))
	matching := ` FROM monitors INDEXED BY monitors_by_rank WHERE ` + where
	p.Items, err = store.Select(tx, scan, `SELECT `+columns+` FROM monitors WHERE number IN (SELECT number`+matching+
		` ORDER BY `+order+` LIMIT ? OFFSET ?) ORDER BY `+order, append(slices.Clip(args), cmp.Or(f.Limit, -1), f.Offset)...)
	return p, errors.Join(err, tx.QueryRow(`SELECT count(*)`+matching, args...).Scan(&p.Total))
}

const summaryColumns = `id, type, host, reference, state, attention, status, reason, detail, created_at, checked_at, max(due_at, created_at, coalesce(checked_at, 0)), ended_at, began_at, allowance,
	coalesce(memory ->> '$.name', memory ->> '$.reading.job.name', '')`

func (s *Summary) columns() []any {
	return []any{&s.ID, &s.Type, &s.Host, &s.Reference, &s.State, &s.Attention, &s.Status, &s.Reason, &s.Detail,
		store.Time(&s.CreatedAt), store.Time(&s.CheckedAt), store.Time(&s.NextCheck), store.Time(&s.EndedAt), store.Time(&s.BeganAt), store.JSON(&s.allowance), &s.Name}
}

// complete fills in what follows from the columns.
func (s *Summary) complete() {
	s.Source, s.Budget = sourceName(s.Type, s.Host, s.Reference), s.allowance.budget()
}

// read sees the launches that no daemon has taken in yet.
func (s *Service) read(ctx context.Context, read func(*store.Tx) error) error {
	if err := s.takeIn(ctx); err != nil {
		return err
	}
	return s.store.Read(ctx, read)
}

// List returns those that wait for a person, then others that need attention,
// then the active and then the rest, each newest first.
func (s *Service) List(ctx context.Context, filter Filter) (list Page[Summary], err error) {
	if err := s.checkFilter(filter); err != nil {
		return list, err
	}
	err = s.read(ctx, func(tx *store.Tx) (err error) {
		list, err = page(tx, filter, `1`, `rank DESC, created_at DESC`, summaryColumns, (*Summary).columns)
		return err
	})
	for i := range list.Items {
		list.Items[i].complete()
	}
	return list, err
}

// Show returns a monitor by its id, or by that of the job or run that it alone watches.
func (s *Service) Show(ctx context.Context, id string, history bool) (shown Monitor, err error) {
	err = s.read(ctx, func(tx *store.Tx) error {
		r, err := find(tx, id)
		if err == nil {
			shown, err = r.show(tx, history)
		}
		return err
	})
	return shown, err
}

func (r *record) show(tx *store.Tx, history bool) (m Monitor, err error) {
	m = Monitor{
		NextStep: r.nextStep(), Attempt: r.Reruns + 1, Remedies: len(r.Remedies), Verbs: r.verbs(), Evidence: r.Reading, Spec: r.Spec,
		Requests: []store.Request{}, PastRequests: []store.Request{},
	}
	if err := tx.QueryRow(`SELECT `+summaryColumns+` FROM monitors WHERE id = ?`, r.id).Scan(m.columns()...); err != nil {
		return m, err
	}
	soft, hard, _ := r.deadlines()
	m.complete()
	m.SoftDeadline, m.HardDeadline = soft.UTC(), hard.UTC()
	requests, err := tx.Requests(subjectOf(r.id), "")
	for _, request := range requests {
		if request.State == store.Pending {
			m.Requests = append(m.Requests, request)
		} else {
			m.PastRequests = append(m.PastRequests, request)
		}
	}
	if err == nil && history {
		m.History, err = historyOf(tx, r.id)
	}
	return m, err
}

func historyOf(tx *store.Tx, id string) (history []Event, err error) {
	events, err := tx.Events(subjectOf(id), 0, 0)
	if err != nil {
		return nil, err
	}
	deliveries, err := store.Select(tx, func(d *Delivery) []any {
		return []any{&d.seq, &d.Channel, &d.State, &d.Tries, store.Time(&d.TriedAt), store.Time(&d.NextAt), &d.Error}
	}, `SELECT seq, channel, state, tries, tried_at, next_at, error FROM outbox WHERE monitor = ? ORDER BY channel, seq`, id)
	bySeq := map[int64][]Delivery{}
	for _, d := range deliveries {
		bySeq[d.seq] = append(bySeq[d.seq], d)
	}
	for _, event := range events {
		history = append(history, Event{Event: event, Deliveries: bySeq[event.Seq]})
	}
	return history, err
}
