package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jobmon/agent/proc"
)

// Beside each upload directory lies the list of what was put in it, one sealed
// Piece to a line. Its suffix says whether a job has taken the directory.
const (
	pendingSuffix = ".pending"
	takenSuffix   = ".files"

	// abandonedAfter is when an upload that no job has taken is deleted.
	abandonedAfter = 24 * time.Hour
)

// An Upload is the directory of the files sent with one job.
type Upload struct {
	Path string
}

// Upload returns the upload directory of that name, which need not exist. It
// lies where programs can run: in the root, or else beside the agent.
func (r *Root) Upload(stage string) (Upload, error) {
	if !filepath.IsLocal(stage) || stage != filepath.Base(stage) {
		return Upload{}, fmt.Errorf("%q names no upload", stage)
	}
	base := r.Path
	if agent, err := os.Executable(); err == nil && proc.MountedNoExec(base) {
		base = filepath.Dir(filepath.Dir(agent))
	}
	base = filepath.Join(base, "uploads")
	return Upload{filepath.Join(base, stage)}, errors.Join(ensurePrivate(filepath.Dir(base)), ensurePrivate(base))
}

func (u Upload) sweepAbandoned() {
	base := filepath.Dir(u.Path)
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		if stage, ok := strings.CutSuffix(entry.Name(), pendingSuffix); ok && !entry.IsDir() {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = Upload{filepath.Join(base, stage)}.Discard()
			}
		}
	}
}

// Discard deletes an upload that no job has taken.
func (u Upload) Discard() error {
	if _, err := os.Stat(u.Path + pendingSuffix); err != nil {
		return nil
	}
	return cmp.Or(os.RemoveAll(u.Path), os.Remove(u.Path+pendingSuffix))
}

// Take gives the upload to a job. With durable, its files are synced so that a
// later boot finds them.
func (u Upload) Take(durable bool) error {
	if err := os.Rename(u.Path+pendingSuffix, u.Path+takenSuffix); err != nil {
		if _, statErr := os.Stat(u.Path + takenSuffix); statErr != nil {
			return fmt.Errorf("the uploaded files are gone: %w", err)
		}
	}
	if durable {
		if err := syncTree(u.Path); err != nil {
			return err
		}
	}
	return SyncDir(filepath.Dir(u.Path))
}

// GiveBack undoes Take, for a job that did not start.
func (u Upload) GiveBack() { _ = os.Rename(u.Path+takenSuffix, u.Path+pendingSuffix) }
