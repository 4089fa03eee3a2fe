package jobdir

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"

	"jobmon/marker"
)

// maxRun lets the files of one large directory be shared out too.
const maxRun = 128

// A filePiece is a piece that is no directory, with any content that came with it.
type filePiece struct {
	marker.Piece
	content []byte
}

// A folder is an open directory of an upload. Its files are reached without
// walking their paths, which costs more than the work on a small one.
type folder struct {
	*os.Root
	buffer []byte
}

// eachInFolder calls do for each piece with its last name, for several runs of
// neighbours at once. A run ends at its first error, which names the path.
func eachInFolder(root *os.Root, pieces []filePiece, do func(f *folder, name string, piece *filePiece) error) error {
	parent := func(i int) string { return path.Dir(string(pieces[i].Path)) }
	var runs [][]filePiece
	for start, end := 0, 1; start < len(pieces); end++ {
		if end == len(pieces) || end-start == maxRun || parent(end) != parent(start) {
			runs, start = append(runs, pieces[start:end]), end
		}
	}
	errs := make([]error, len(runs))
	Spread(len(runs), func(i int) { errs[i] = inFolder(root, runs[i], do) })
	return cmp.Or(errs...)
}

func inFolder(root *os.Root, run []filePiece, do func(*folder, string, *filePiece) error) error {
	parent := path.Dir(string(run[0].Path))
	// OpenRoot would wait for ever on a pipe that a job left in its place.
	if info, err := root.Stat(parent); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: %s is not a directory", run[0].Path, parent)
	}
	dir, err := root.OpenRoot(parent)
	if err != nil {
		return fmt.Errorf("%s: %w", run[0].Path, err)
	}
	defer dir.Close()
	f := &folder{dir, make([]byte, 32<<10)}
	for i := range run {
		if err := do(f, path.Base(string(run[i].Path)), &run[i]); err != nil {
			return fmt.Errorf("%s: %w", run[i].Path, err)
		}
	}
	return nil
}

// hash reads a file back, and returns its sum as marker.HashFile would.
func (f *folder) hash(name string) (string, error) {
	file, err := f.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	// A file's own WriteTo would make a buffer for each.
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, f.buffer)
	return hex.EncodeToString(hash.Sum(nil)), err
}
