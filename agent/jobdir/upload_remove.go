package jobdir

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"jobmon/marker"
)

// maxKept bounds the files that a removal names.
const maxKept = 20

// Remove deletes what is still as it was uploaded, and names what it kept.
func (u Upload) Remove() (kept []string) {
	if root, err := os.OpenRoot(u.Path); err == nil {
		dirs, files := u.listed()
		// What cannot be deleted is among what is kept.
		_ = eachInFolder(root, files, func(f *folder, name string, piece *filePiece) error {
			if f.unchanged(name, &piece.Piece) {
				_ = f.Remove(name)
			}
			return nil
		})
		// A directory is listed before what it holds, and goes only if empty.
		for _, dir := range slices.Backward(dirs) {
			if info, err := root.Lstat(dir); err == nil && info.IsDir() {
				_ = root.Remove(dir)
			}
		}
		kept = remaining(root)
		root.Close()
	}
	_ = os.Remove(u.Path)
	_ = os.Remove(u.Path + takenSuffix)
	return kept
}

func (u Upload) listed() (dirs []string, files []filePiece) {
	list, _ := os.ReadFile(u.Path + takenSuffix)
	for line := range bytes.Lines(list) {
		var piece marker.Piece
		switch {
		case marker.Unseal(line, &piece) != nil:
		case piece.IsDir:
			dirs = append(dirs, string(piece.Path))
		default:
			files = append(files, filePiece{Piece: piece})
		}
	}
	return dirs, files
}

func (f *folder) unchanged(name string, piece *marker.Piece) bool {
	if piece.Link != "" {
		target, _ := f.Readlink(name)
		return target == string(piece.Link)
	}
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	sum, err := f.hash(name)
	return err == nil && sum == piece.SHA256
}

// remaining names the files in a tree, and its directories that are empty or
// cannot be read. It opens nothing else: a pipe would wait for a writer.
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
			if name := path.Join(dir, entry.Name()); entry.IsDir() {
				walk(name)
			} else {
				names = append(names, filepath.Join(root.Name(), name))
			}
		}
	}
	if walk("."); len(names) > maxKept {
		names[maxKept] = "more in " + root.Name()
	}
	return names
}
