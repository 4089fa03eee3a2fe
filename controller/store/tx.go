package store

import (
	"database/sql"
	"time"
)

// A Tx is a transaction, for one goroutine. Now is when it began.
type Tx struct {
	*sql.Tx
	Now time.Time
	// statements spares a batch the parsing of each statement for each row.
	statements map[string]*sql.Stmt
}

// prepared returns nil for a statement that the caller is to run, or fail with, itself.
func (tx *Tx) prepared(query string) *sql.Stmt {
	statement, seen := tx.statements[query]
	if seen && statement == nil {
		statement, _ = tx.Prepare(query)
	}
	tx.statements[query] = statement
	return statement
}

// Exec is sql.Tx.Exec.
func (tx *Tx) Exec(query string, args ...any) (sql.Result, error) {
	if statement := tx.prepared(query); statement != nil {
		return statement.Exec(args...)
	}
	return tx.Tx.Exec(query, args...)
}

// QueryRow is sql.Tx.QueryRow.
func (tx *Tx) QueryRow(query string, args ...any) *sql.Row {
	if statement := tx.prepared(query); statement != nil {
		return statement.QueryRow(args...)
	}
	return tx.Tx.QueryRow(query, args...)
}
