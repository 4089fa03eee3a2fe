package jobdir

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"jobmon/marker"
)

// The index lists launches and removals in order, one to a line:
// "VERSION + ID NAME" or "VERSION - ID". It orders jobs without the clock, and
// finds a name without opening every job. An entry may be of a job that never
// started.
const indexFile = "index"

type indexEntry struct {
	removed  bool
	id, name string
}

// NoteLaunch enters a job in the index, durably, before it starts.
func (r *Root) NoteLaunch(id, name string) error { return r.note("+", id, name) }

// NoteRemoval records that a job is gone on purpose.
func (r *Root) NoteRemoval(id string) error { return r.note("-", id, "") }

func (r *Root) note(sign, id, name string) error {
	file, err := os.OpenFile(filepath.Join(r.Path, indexFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// The newline leads, so that an entry torn by a crash spoils no other.
	if _, err := fmt.Fprintf(file, "\n%d %s %s %s", marker.FormatVersion, sign, id, name); err != nil {
		return err
	}
	return Together(file.Sync, func() error { return SyncDir(r.Path) })
}

// index returns the entries, newest first.
func (r *Root) index() (iter.Seq[indexEntry], error) {
	content, err := os.ReadFile(filepath.Join(r.Path, indexFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return func(yield func(indexEntry) bool) {
		for rest := string(content); rest != ""; {
			start := strings.LastIndexByte(rest, '\n')
			_, line, _ := strings.Cut(rest[start+1:], " ")
			sign, line, _ := strings.Cut(line, " ")
			id, name, whole := strings.Cut(line, " ")
			if whole && !yield(indexEntry{removed: sign == "-", id: id, name: name}) {
				return
			}
			rest = rest[:max(start, 0)]
		}
	}, nil
}

// WasRemoved reports whether the last that the index knows of an id is its removal.
func (r *Root) WasRemoved(id string) bool {
	if entries, err := r.index(); err == nil {
		for entry := range entries {
			if entry.id == id {
				return entry.removed
			}
		}
	}
	return false
}

// Newest opens the newest job of that name, or of all if the name is "". If
// there is none, the error matches fs.ErrNotExist.
func (r *Root) Newest(name string) (*Dir, error) {
	entries, err := r.index()
	if err != nil {
		return nil, err
	}
	for entry := range entries {
		if entry.removed || name != "" && entry.name != name {
			continue
		}
		dir, err := r.Open(entry.id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// The id may have been used again since, under another name.
		if job, err := dir.Job(); err != nil || job.Spec.Name == entry.name {
			return dir, nil
		}
		dir.Close()
	}
	return nil, fs.ErrNotExist
}

// Starting reports whether the last launch of that name has a supervisor that
// has not yet started the job, as after its launcher was killed.
func (r *Root) Starting(name string) (id string, starting bool) {
	entries, err := r.index()
	if err != nil {
		return "", false
	}
	for entry := range entries {
		if entry.name != name {
			continue
		}
		dir, err := Open(r.jobPath(entry.id))
		if err != nil {
			break
		}
		defer dir.Close()
		attended, _ := dir.Attended()
		return entry.id, attended && !dir.Started()
	}
	return "", false
}

// IDs gives the ids that follow after, or for "" all, newest first. Some may be
// of no job: one that is removed keeps its place, so a list in pages repeats nothing.
func (r *Root) IDs(after string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		entries, err := r.index()
		if err != nil {
			yield("", err)
			return
		}
		indexed, skipTo := map[string]bool{}, after
		for entry := range entries {
			if entry.removed || indexed[entry.id] {
				continue
			}
			indexed[entry.id] = true
			if skipTo == entry.id {
				skipTo = ""
			} else if skipTo == "" && !yield(entry.id, nil) {
				return
			}
		}
		// Jobs that the index has lost come last, by name.
		dirs, err := os.ReadDir(filepath.Join(r.Path, "jobs"))
		for _, dir := range dirs {
			if dir.IsDir() && !indexed[dir.Name()] && dir.Name() > skipTo && !yield(dir.Name(), nil) {
				return
			}
		}
		if err != nil {
			yield("", err)
		}
	}
}

// Find opens the job that an id, a name or a unique id prefix refers to, in
// that order, or for "" the newest job.
func (r *Root) Find(ref string) (*Dir, error) {
	dir, err := r.Open(ref)
	if errors.Is(err, fs.ErrNotExist) {
		dir, err = r.Newest(ref)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	var ids []string
	for id, err := range r.IDs("") {
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(id, ref) && marker.ValidateID(id) == nil {
			if _, err := os.Stat(filepath.Join(r.jobPath(id), stateFile)); !errors.Is(err, fs.ErrNotExist) {
				ids = append(ids, id)
			}
		}
	}
	switch {
	case len(ids) == 0:
		return nil, fs.ErrNotExist
	case len(ids) == 1 || ref == "":
		return r.Open(ids[0])
	}
	return nil, marker.Refusef("%q is ambiguous: %d job ids begin with it, such as %s and %s", ref, len(ids), ids[0], ids[1]).
		WithHint("give more of the id")
}
