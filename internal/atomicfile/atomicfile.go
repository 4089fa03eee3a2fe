// Package atomicfile writes files that no reader sees a part of.
package atomicfile

import (
	"cmp"
	"os"
	"path/filepath"
)

// Write replaces a file, and makes its directory if need be. Both are private
// to the user. It does not sync: it is for what can be learned or made again.
func Write(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
