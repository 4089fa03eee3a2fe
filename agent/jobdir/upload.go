package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobmon/agent/proc"
	"jobmon/marker"
)

// Beside each upload directory lies the list of what was put in it, one sealed
// Piece to a line. Its suffix says whether a job has taken the directory.
const (
	pendingSuffix = ".pending"
	takenSuffix   = ".files"

	// abandonedAfter is when an upload that no job has taken is deleted.
	abandonedAfter = 24 * time.Hour
	// maxKept bounds the files that a removal names.
	maxKept = 20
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

// Put writes pieces whose content follows one another in body.
func (u Upload) Put(pieces []marker.Piece, body []byte) error {
	if _, err := os.Stat(u.Path + takenSuffix); err == nil {
		return errors.New("the upload already belongs to a job")
	}
	if err := makePrivateDir(u.Path); err == nil {
		u.sweepAbandoned()
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	list, err := os.OpenFile(u.Path+pendingSuffix, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer list.Close()
	root, err := os.OpenRoot(u.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	var finished []byte
	for _, piece := range pieces {
		if piece.Length < 0 || piece.Length > len(body) {
			return errors.New("the upload is shorter than its pieces")
		}
		if err := putPiece(root, piece, body[:piece.Length]); err != nil {
			return fmt.Errorf("cannot upload %s: %w", piece.Path, err)
		}
		body = body[piece.Length:]
		if piece.IsDir || piece.Link != "" || piece.SHA256 != "" {
			sealed, _ := marker.Seal(marker.Piece{Path: piece.Path, IsDir: piece.IsDir, Link: piece.Link, SHA256: piece.SHA256})
			finished = append(finished, sealed...)
		}
	}
	_, err = list.Write(finished)
	return err
}

func putPiece(root *os.Root, piece marker.Piece, content []byte) error {
	name := string(piece.Path)
	switch {
	case piece.IsDir:
		if err := root.MkdirAll(name, 0o700); err != nil {
			return err
		}
		return root.Chmod(name, piece.Mode.Perm()|0o700)
	case piece.Link != "":
		if target, _ := root.Readlink(name); target == string(piece.Link) {
			return nil
		}
		return root.Symlink(string(piece.Link), name)
	}
	_ = root.Chmod(name, 0o600) // the piece may be a repeat, of a read-only file
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(content, piece.Offset)
	if err = cmp.Or(err, file.Close()); err != nil || piece.SHA256 == "" {
		return err
	}
	if sum, err := marker.HashFile(filepath.Join(root.Name(), name)); err != nil || sum != piece.SHA256 {
		return cmp.Or(err, errors.New("it arrived with another hash"))
	}
	return cmp.Or(root.Chtimes(name, time.Time{}, piece.ModTime), root.Chmod(name, piece.Mode.Perm()))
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

// Remove deletes what is still as it was uploaded, and names what it kept.
func (u Upload) Remove() (kept []string) {
	list, _ := os.ReadFile(u.Path + takenSuffix)
	if root, err := os.OpenRoot(u.Path); err == nil {
		// A directory is listed before what it holds, and goes only if empty.
		for _, line := range slices.Backward(strings.Split(string(list), "\n")) {
			var piece marker.Piece
			if marker.Unseal([]byte(line), &piece) == nil && unchanged(root, piece) {
				_ = root.Remove(string(piece.Path))
			}
		}
		kept = remaining(root)
		root.Close()
	}
	_ = os.Remove(u.Path)
	_ = os.Remove(u.Path + takenSuffix)
	return kept
}

func unchanged(root *os.Root, piece marker.Piece) bool {
	name := string(piece.Path)
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return false
	case piece.IsDir:
		return info.IsDir()
	case piece.Link != "":
		target, _ := root.Readlink(name)
		return target == string(piece.Link)
	case !info.Mode().IsRegular():
		return false
	}
	sum, _ := marker.HashFile(filepath.Join(root.Name(), name))
	return sum == piece.SHA256
}

// remaining names the files in a tree, and its directories that are empty or
// cannot be read.
func remaining(root *os.Root) (names []string) {
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := fs.ReadDir(root.FS(), dir)
		if len(entries) == 0 && dir != "." && len(names) <= maxKept {
			names = append(names, filepath.Join(root.Name(), dir))
		}
		for _, entry := range entries {
			if len(names) > maxKept {
				return
			}
			walk(path.Join(dir, entry.Name()))
		}
	}
	if walk("."); len(names) > maxKept {
		names[maxKept] = "more in " + root.Name()
	}
	return names
}
