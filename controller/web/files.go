package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed page openapi.json
var files embed.FS

// version names the content of the page. Its files are served below that name,
// so a browser may keep them for good, and never mixes two releases.
var version = sync.OnceValue(func() string {
	hash := sha256.New()
	_ = fs.WalkDir(files, "page", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(name) // a directory has none
		fmt.Fprintf(hash, "%s\n%s\n", name, content)
		return nil
	})
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

func serveFile(w http.ResponseWriter, r *http.Request) {
	name, versioned := strings.CutPrefix(r.URL.Path, "/"+version()+"/")
	if r.URL.Path == "/" {
		name = "index.html"
	}
	content, err := files.ReadFile("page/" + name)
	switch {
	case err != nil:
		fail(w, refusal{http.StatusNotFound, "the page has no file " + r.URL.Path, "load the page again"})
		return
	case versioned:
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	default:
		content = bytes.ReplaceAll(content, []byte("VERSION"), []byte(version()))
	}
	// The system's table of types can be wrong, and then no script would run.
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml",
	}[path.Ext(name)]+"; charset=utf-8")
	_ = deliver(w, content) // nobody is left to tell
}
