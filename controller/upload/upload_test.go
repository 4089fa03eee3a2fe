package upload

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobmon/marker"
)

func planOf(t *testing.T, content []byte, names ...string) (*Plan, string) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := NewPlan(dir, []string{"."}, "")
	if err != nil {
		t.Fatal(err)
	}
	return plan, dir
}

func TestNamesThatAHostWouldNotKeep(t *testing.T) {
	for names, refusedOn := range map[string]string{
		"a b.c auxiliary": "", "A.txt a.txt": "darwin windows", "f.": "windows", "a:b": "windows", "aux.c": "windows",
	} {
		plan, _ := planOf(t, nil, strings.Fields(names)...)
		if len(plan.entries) < len(strings.Fields(names)) {
			continue // this machine does not keep them apart either
		}
		for _, goos := range []string{"linux", "darwin", "windows"} {
			if err := plan.CheckNames(goos); (err != nil) != strings.Contains(refusedOn, goos) {
				t.Errorf("%s on %s: %v", names, goos, err)
			}
		}
	}
}

func TestAFileThatChangesOnTheWayIsRefused(t *testing.T) {
	plan, dir := planOf(t, bytes.Repeat([]byte("x"), 1<<20), "image")
	err := plan.Send(nil, func(pieces []marker.Piece, _ []byte) error {
		if pieces[0].SHA256 != "" {
			t.Error("the file was finished")
		}
		return os.Truncate(filepath.Join(dir, "image"), 1<<21)
	})
	if err == nil || !strings.Contains(err.Error(), "changed while it was uploaded") {
		t.Errorf("got %v", err)
	}
}
