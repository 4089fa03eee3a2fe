package store

import (
	"encoding/json"
	"fmt"
	"time"
)

// A RequestState is how far a request has come.
type RequestState string

// A request is Pending, then Answered, then Used. Until it is used it can be Withdrawn.
const (
	Pending   RequestState = "pending"
	Answered  RequestState = "answered"
	Used      RequestState = "used"
	Withdrawn RequestState = "withdrawn"
)

// A Request asks a person for a decision. It never expires, and what it asks never changes.
type Request struct {
	ID string `json:"id"`
	Subject
	// Key names the question within its subject.
	Key string `json:"key"`
	// Type is "approve", "ask", "review" or the like.
	Type   string `json:"type"`
	Prompt string `json:"prompt"`
	// Action is exactly what the answer is about. Act on this, and on no other copy.
	Action  json.RawMessage `json:"action"`
	State   RequestState    `json:"state"`
	AskedAt time.Time       `json:"asked_at"`

	Answer     json.RawMessage `json:"answer,omitempty"`
	AnsweredBy string          `json:"answered_by,omitempty"`
	AnsweredAt time.Time       `json:"answered_at,omitzero"`
}

// A ClosedError means that a request takes no answer. It holds the first, if there was one.
type ClosedError struct{ Request Request }

func (e *ClosedError) Error() string {
	r := &e.Request
	if r.AnsweredAt.IsZero() {
		return fmt.Sprintf("request %s was withdrawn", r.ID)
	}
	return fmt.Sprintf("request %s was already answered by %s at %s: %s", r.ID, r.AnsweredBy, r.AnsweredAt.Format(time.RFC3339), r.Answer)
}

// Ask adds a pending request, with the action kept as JSON. If the subject has
// one with that key, Ask returns that as it stands.
func (tx *Tx) Ask(subject Subject, key, requestType, prompt string, action any) (Request, error) {
	pinned, err := json.Marshal(action)
	if err != nil {
		return Request{}, err
	}
	if _, err := tx.Exec(`INSERT INTO requests (id, kind, subject, key, type, prompt, action, state, asked_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (kind, subject, key) DO NOTHING`,
		NewID("q"), subject.Kind, subject.ID, key, requestType, prompt, string(pinned), Pending, Time(&tx.Now)); err != nil {
		return Request{}, err
	}
	return tx.request(subject, "key", key)
}

// Request returns one of a subject's requests, or a *NotFoundError.
func (tx *Tx) Request(subject Subject, id string) (Request, error) {
	return tx.request(subject, "id", id)
}

func (tx *Tx) request(subject Subject, column, value string) (Request, error) {
	found, err := tx.requests(`kind = ? AND subject = ? AND `+column+` = ?`, subject.Kind, subject.ID, value)
	if err != nil {
		return Request{}, err
	} else if len(found) == 0 {
		return Request{}, &NotFoundError{Kind: "request", ID: value}
	}
	return found[0], nil
}

// Requests returns a subject's requests in a state, oldest first. An empty ID,
// Kind or state matches all.
func (tx *Tx) Requests(subject Subject, state RequestState) ([]Request, error) {
	where, args := subject.where()
	if state != "" {
		where, args = where+` AND state = ?`, append(args, state)
	}
	return tx.requests(where, args...)
}

func (tx *Tx) requests(where string, args ...any) ([]Request, error) {
	return Select(tx, func(r *Request) []any {
		return []any{&r.ID, &r.Kind, &r.Subject.ID, &r.Key, &r.Type, &r.Prompt, JSON(&r.Action), &r.State, Time(&r.AskedAt),
			JSON(&r.Answer), &r.AnsweredBy, Time(&r.AnsweredAt)}
	}, `SELECT id, kind, subject, key, type, prompt, action, state, asked_at, answer, coalesce(answered_by, ''), answered_at
		FROM requests WHERE `+where+` ORDER BY rowid`, args...)
}

// Answer keeps the answer to a pending request as JSON. Any other request gives a *ClosedError.
func (tx *Tx) Answer(subject Subject, id, by string, answer any) (Request, error) {
	request, err := tx.Request(subject, id)
	if err != nil {
		return Request{}, err
	} else if request.State != Pending {
		return request, &ClosedError{request}
	}
	if _, err := tx.Exec(`UPDATE requests SET state = ?, answer = ?, answered_by = ?, answered_at = ? WHERE id = ?`,
		Answered, JSON(answer), by, Time(&tx.Now), id); err != nil {
		return Request{}, err
	}
	return tx.Request(subject, id)
}

// Use spends an answer. It succeeds once for each request, so commit it before acting.
func (tx *Tx) Use(subject Subject, id string) (Request, error) {
	request, err := tx.Request(subject, id)
	if err != nil {
		return Request{}, err
	} else if request.State != Answered {
		return request, fmt.Errorf("request %s is %s, and has no answer to act on", id, request.State)
	}
	request.State = Used
	_, err = tx.Exec(`UPDATE requests SET state = ? WHERE id = ?`, Used, id)
	return request, err
}

// Withdraw closes a request unless it was used; for the id "", all of the subject's.
func (tx *Tx) Withdraw(subject Subject, id string) error {
	query, args := `UPDATE requests SET state = ? WHERE kind = ? AND subject = ? AND +state <> ?`, []any{Withdrawn, subject.Kind, subject.ID, Used}
	if id != "" {
		query, args = query+` AND id = ?`, append(args, id) // on its own, so that the primary key is used
	}
	_, err := tx.Exec(query, args...)
	return err
}
