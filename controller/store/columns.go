package store

import (
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// NewID returns a random id that begins with the prefix.
func NewID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

// Select runs a query and scans each row into a new T, whose members columns
// lists. It never returns a nil slice without an error.
func Select[T any](tx *Tx, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Itself is the columns of a query that has one.
func Itself[T any](value *T) []any { return []any{value} }

// A Column is both an argument of a statement and a destination of Scan.
type Column interface {
	driver.Valuer
	sql.Scanner
}

// JSON keeps a value in a TEXT column; null is NULL. To scan, pass a pointer.
func JSON(value any) Column { return jsonColumn{value} }

type jsonColumn struct{ value any }

func (c jsonColumn) Value() (driver.Value, error) {
	data, err := json.Marshal(c.value)
	if err != nil || string(data) == "null" {
		return nil, err
	}
	return string(data), nil
}

func (c jsonColumn) Scan(source any) error {
	var text sql.NullString
	if err := text.Scan(source); err != nil || !text.Valid {
		return err
	}
	if err := json.Unmarshal([]byte(text.String), c.value); err != nil {
		return fmt.Errorf("read a stored record: %w", err)
	}
	return nil
}

// Time keeps a time in an INTEGER column, as milliseconds since 1970; the zero time is NULL.
func Time(t *time.Time) Column { return timeColumn{t} }

type timeColumn struct{ t *time.Time }

func (c timeColumn) Value() (driver.Value, error) {
	if c.t.IsZero() {
		return nil, nil
	}
	return c.t.UnixMilli(), nil
}

func (c timeColumn) Scan(source any) error {
	var ms sql.NullInt64
	err := ms.Scan(source)
	if *c.t = (time.Time{}); ms.Valid {
		*c.t = time.UnixMilli(ms.Int64).UTC()
	}
	return err
}
