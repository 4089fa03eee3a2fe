package monitor

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"jobmon/controller/store"
)

// changingColumns are those of a row that each turn writes, from changingValues.
const changingColumns = `reference, rank, state, attention, status, reason, detail, listed, allowance, began_at, checked_at, ended_at, memory`

func (r *record) changingValues() []any {
	var ended time.Time
	if r.state() == r.Ended {
		ended = r.EndedAt
	}
	return []any{r.reference(), r.rank(), r.state(), r.attention(), r.Reading.Status, r.Reading.Reason, r.Reading.Detail, r.Launched,
		store.JSON(r.allowance()), store.Time(&r.Began), store.Time(&r.Checked), store.Time(&ended), store.JSON(&r.memory)}
}

func (r *record) insert(tx *store.Tx, key string) error {
	source := &r.Spec.Source
	if _, err := tx.Exec(`INSERT INTO monitors (`+changingColumns+`, id, key, created_at, type, host, lane, due_at, spec)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?)`,
		append(r.changingValues(), r.id, key, store.Time(&r.created), source.Type, source.Host, r.lane(), store.Time(&r.due), store.JSON(&r.Spec))...); err != nil {
		return err
	}
	_, err := tx.Append(subjectOf(r.id), eventRegistered, "watching "+r.source(), nil)
	return err
}

// update keeps the due time of a Wake that came since the record was loaded.
func (r *record) update(tx *store.Tx, due time.Time) error {
	_, err := tx.Exec(`UPDATE monitors SET (`+changingColumns+`) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?), due_at = iif(due_at IS ?, ?, due_at) WHERE id = ?`,
		append(r.changingValues(), store.Time(&r.due), store.Time(&due), r.id)...)
	r.due = due
	return err
}

const recordColumns = `id, created_at, due_at, spec, memory`

func (r *record) columns() []any {
	return []any{&r.id, store.Time(&r.created), store.Time(&r.due), store.JSON(&r.Spec), store.JSON(&r.memory)}
}

// loadBy returns nil if no monitor has that id or key.
func loadBy(tx *store.Tx, column, value string) (*record, error) {
	r := &record{}
	if err := tx.QueryRow(`SELECT `+recordColumns+` FROM monitors WHERE `+column+` = ?`, value).Scan(r.columns()...); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return r, nil
}

// find takes a monitor's id, or that of a job or run that only one monitor watches.
func find(tx *store.Tx, id string) (*record, error) {
	if r, err := loadBy(tx, "id", id); r != nil || err != nil {
		return r, err
	}
	found, err := store.Select(tx, (*record).columns, `SELECT `+recordColumns+` FROM monitors WHERE reference = ? ORDER BY memory ->> '$.quiet' LIMIT 2`, id)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, &store.NotFoundError{Kind: Kind, ID: id}
	case len(found) > 1 && !found[1].Quiet:
		return nil, fmt.Errorf("several monitors watch %s, among them %s and %s: name one", id, found[0].id, found[1].id)
	}
	return &found[0], nil
}
