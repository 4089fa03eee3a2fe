package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"jobmon/controller/store"
)

// DefaultPage is how many rows a list has unless told, and MaxPage at most.
const (
	DefaultPage = 100
	MaxPage     = 10_000
)

// A Page is a part of a list.
type Page struct {
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

func (p *Page) check() error {
	if p.Limit = cmp.Or(p.Limit, DefaultPage); p.Offset < 0 || p.Limit < 0 || p.Limit > MaxPage {
		return fmt.Errorf("a page has 1 to %d rows, from an offset of 0 or more", MaxPage)
	}
	return nil
}

// A Filter picks runs. An empty member picks all.
type Filter struct {
	Status []Condition `json:"status,omitempty"`
	Plan   string      `json:"plan,omitempty"`
	Host   string      `json:"host,omitempty"`
	Origin string      `json:"origin,omitempty"`
	// Since picks those that are live, or ended at or after it.
	Since time.Time `json:"since,omitzero"`
	Page
}

// List returns runs, newest first, and how many the filter picks on all pages.
func (v *Service) List(ctx context.Context, f Filter) (runs []Summary, total int, err error) {
	if err := cmp.Or(f.check(), checkWords("status", f.Status, Conditions)); err != nil {
		return nil, 0, err
	}
	const picked = ` FROM runs WHERE (?1 IS NULL OR status IN (SELECT value FROM json_each(?1))) AND ?2 IN ('', plan) AND ?3 IN ('', origin)
		AND (?4 = '' OR EXISTS (SELECT 1 FROM run_hosts WHERE run = id AND name = ?4))
		AND (?5 IS NULL OR coalesce(unixepoch(summary ->> 'completed_at', 'subsec') * 1000, ?5) >= ?5)`
	if len(f.Status) == 0 {
		f.Status = nil
	}
	args := []any{store.JSON(f.Status), f.Plan, f.Origin, f.Host, store.Time(&f.Since)}
	err = v.store.Read(ctx, func(tx *store.Tx) error {
		if err := tx.QueryRow(`SELECT count(*)`+picked, args...).Scan(&total); err != nil {
			return err
		}
		rows, err := store.Select(tx, func(s *storedSummary) []any { return []any{store.JSON(s)} },
			`SELECT summary`+picked+` ORDER BY rowid DESC LIMIT ?6 OFFSET ?7`, append(args, f.Limit, f.Offset)...)
		runs = make([]Summary, len(rows))
		for i, row := range rows {
			row.weigh(row.Clock.meter(tx.Now, row.WallClock))
			runs[i] = row.Summary
		}
		return err
	})
	return runs, total, err
}

func checkWords[Word ~string](what string, given, known []Word) error {
	for _, word := range given {
		if !slices.Contains(known, word) {
			return fmt.Errorf("unknown %s %.40q: use one of %v", what, word, known)
		}
	}
	return nil
}
