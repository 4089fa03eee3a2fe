//go:build unix

package jobdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"jobmon/marker"
)

func TestRemovalNamesPipesAndLinksWithoutOpeningThem(t *testing.T) {
	for name, leave := range map[string]func(path string) error{
		"pipe": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"dir":  func(path string) error { return errors.Join(os.RemoveAll(path), syscall.Mkfifo(path, 0o600)) },
		"link": func(path string) error { return os.Symlink(".", path) },
	} {
		t.Run(name, func(t *testing.T) {
			upload := must(newRoot(t).Upload("stage"))
			empty := must(marker.HashFile(os.DevNull))
			check(upload.Put([]marker.Piece{{Path: "dir", IsDir: true}, {Path: "dir/file", Mode: 0o600, SHA256: empty}}, nil))
			check(upload.Take(false))
			left := filepath.Join(upload.Path, name)
			check(leave(left))
			removed := make(chan []string, 1)
			go func() { removed <- upload.Remove() }()
			select {
			case kept := <-removed:
				if !slices.Equal(kept, []string{left}) {
					t.Errorf("kept %q", kept)
				}
			case <-time.After(10 * time.Second):
				t.Error("the removal waits for a writer")
			}
		})
	}
}
