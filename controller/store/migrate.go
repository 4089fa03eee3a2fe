package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
)

// The Nth file, in the order of their names, takes the schema from version N-1 to N.
//
//go:embed migrations/*.sql
var migrations embed.FS

// applicationID marks the file as jobmon's: "jmon".
const applicationID = 0x6a6d6f6e

// smallestPage is the least that a database with any content can measure.
// SQLite itself takes a one-byte file for an empty database.
const smallestPage = 512

func (s *Store) migrate(ctx context.Context) error {
	if info, err := os.Stat(s.path); err == nil && info.Size() > 0 && info.Size() < smallestPage {
		return &UnusableError{Path: s.path, Cause: "the file is too short to be a database"}
	}
	var pending []string
	err := s.Read(ctx, func(tx *Tx) (err error) {
		_, pending, err = s.pendingMigrations(tx)
		return err
	})
	if err != nil || len(pending) == 0 {
		return err
	}
	if err := s.patiently(ctx, func() error {
		_, err := s.writer.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		return err
	}); err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error {
		// Another process may have come first.
		latest, pending, err := s.pendingMigrations(tx)
		if err != nil {
			return err
		}
		for _, name := range pending {
			script, err := migrations.ReadFile(name)
			if err == nil {
				_, err = tx.Exec(string(script))
			}
			if err != nil {
				return fmt.Errorf("apply %s: %w", name, err)
			}
		}
		_, err = tx.Exec(fmt.Sprintf(`PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, latest))
		return err
	})
}

// pendingMigrations refuses a database that is not this program's to write.
func (s *Store) pendingMigrations(tx *Tx) (latest int, pending []string, err error) {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return 0, nil, err
	}
	var application, version, objects int
	err = tx.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	switch {
	case err != nil:
		return 0, nil, err
	case version < 0 || application != applicationID && (objects > 0 || version > 0):
		return 0, nil, &UnusableError{Path: s.path, Cause: "it holds another program's data"}
	case version > len(names):
		return 0, nil, &UnusableError{Path: s.path, Newer: true, Cause: fmt.Sprintf("schema %d; this one knows %d", version, len(names))}
	}
	return len(names), names[version:], nil
}
