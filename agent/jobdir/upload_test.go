//go:build unix

package jobdir

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jobmon/marker"
)

func TestManyFilesArriveEachWithItsOwnAndAllGo(t *testing.T) {
	upload := must(newRoot(t).Upload("j1-a"))
	pieces := []marker.Piece{{Path: "d", IsDir: true}, {Path: "d/e", IsDir: true}}
	var body []byte
	for i := range 3 * maxRun {
		name := fmt.Sprint([]string{"", "d/e/", "d/"}[min(i/50, 2)], i)
		pieces = append(pieces, marker.Piece{
			Path: marker.Exact(name), Mode: 0o555, ModTime: time.Unix(int64(1e9+i), 0),
			Length: len(name), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))),
		})
		body = append(body, name...)
	}
	check(upload.Put(pieces, body))
	for _, piece := range pieces[2:] {
		path := filepath.Join(upload.Path, string(piece.Path))
		if info, content := must(os.Stat(path)), must(os.ReadFile(path)); string(content) != string(piece.Path) || info.Mode() != piece.Mode || !info.ModTime().Equal(piece.ModTime) {
			t.Fatalf("%s holds %q, with %v and %v", piece.Path, content, info.Mode(), info.ModTime())
		}
	}
	body[len(body)-1] = '!'
	if err, last := upload.Put(pieces, body), string(pieces[len(pieces)-1].Path); err == nil || !strings.Contains(err.Error(), last+": it arrived with another hash") {
		t.Fatalf("with %s damaged: %v", last, err)
	}
	check(upload.Take(false))
	if kept := upload.Remove(); len(kept) != 1 || !strings.HasSuffix(kept[0], string(pieces[len(pieces)-1].Path)) {
		t.Errorf("kept %q", kept)
	}
}
