//go:build unix

package jobdir

import (
	"os"
	"strings"
	"testing"
)

func TestIDsGoOnFromAnyOfThem(t *testing.T) {
	root := newRoot(t)
	for _, id := range []string{"jb", "jc", "ja", "jb"} {
		started(t, root, id, "")
	}
	check(os.RemoveAll(root.jobPath("ja")))
	check(root.NoteRemoval("ja"))
	for _, unindexed := range []string{"j3", "j1"} {
		must(root.Create(unindexed)).Close()
	}
	for after, want := range map[string]string{"": "jb ja jc j1 j3", "ja": "jc j1 j3", "jc": "j1 j3", "j2": "j3", "j3": ""} {
		var ids []string
		for id, err := range root.IDs(after) {
			ids = append(ids, must(id, err))
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("after %q: got %q, want %q", after, got, want)
		}
	}
}
