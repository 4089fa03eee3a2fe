//go:build unix

package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"jobmon/controller/monitor"
	"jobmon/controller/store"
)

// TestStoredDataKeepsOpening gives today's jobmon the files of each release. It must
// say of them what the release said, and carry on with what was waiting.
func TestStoredDataKeepsOpening(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("testdata/stored/*.txtar")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(fixture)
			check(t, err)
			target := Local(t)
			w := newWatcher(t, target)
			for _, section := range archive.Files {
				if strings.HasPrefix(section.Name, "exit ") {
					w.wantAsPrinted(section)
				} else {
					w.restore(target, section)
				}
			}

			var waiting []monitor.Summary
			w.Run("monitor", "list", "--attention", "--json").OK().JSON(&waiting)
			waiting = slices.DeleteFunc(waiting, func(m monitor.Summary) bool { return m.Attention != "needs-approval" })
			if len(waiting) != 2 {
				t.Fatalf("want a run and a monitor that wait, got %+v", waiting)
			}
			w.daemon()
			for _, m := range waiting {
				if m.Type == "run" {
					w.Run("run", "approve", m.Reference).OK()
					w.Run("run", "attach", m.Reference).OK()
				} else {
					w.approveNext(m.ID)
					w.awaitState(m.ID, monitor.Finished)
					w.Wait(target, "sequel", "DONE")
				}
			}
		})
	}
}

func (w watcher) restore(target *Target, file txtar.File) {
	w.t.Helper()
	if file.Name == "jobmon.sql" {
		db, err := sql.Open("sqlite", filepath.Join(w.StateDir, store.FileName))
		check(w.t, err)
		_, err = db.Exec(string(file.Data))
		check(w.t, err)
		check(w.t, db.Close())
		return
	}
	path := filepath.Join(target.Home, file.Name)
	if name, ok := strings.CutPrefix(file.Name, "state/"); ok {
		path = filepath.Join(w.StateDir, name)
	}
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(w.t, os.WriteFile(path, file.Data, 0o600))
}

// wantAsPrinted repeats the command of a section "exit CODE: jobmon ARG...".
func (w watcher) wantAsPrinted(printed txtar.File) {
	w.t.Helper()
	words := strings.Fields(printed.Name)
	result := w.Run(words[3:]...)
	if fmt.Sprint(result.Code, ":") != words[1] {
		result.Fatalf("the release gave %s", printed.Name)
	}
	var was, is any = string(printed.Data), result.Stdout
	if slices.Contains(words, "--json") {
		was, is = jsonValues(w.t, string(printed.Data)), jsonValues(w.t, result.Stdout)
	}
	for _, change := range changes("", was, is) {
		w.t.Errorf("%s: %s", printed.Name, change)
	}
}

func jsonValues(t testing.TB, text string) (values []any) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value any
		check(t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// unstable holds the keys whose values depend on when and where the files are read, and those of advice, which may be reworded.
var unstable = []string{"checked_at", "next_check_at", "last_progress_s", "last_heartbeat_s", "age_s", "used", "near", "log", "hint", "next_step"}

// changes lists where a JSON value differs from what it was. A new key is no change.
func changes(path string, was, is any) (found []string) {
	switch was := was.(type) {
	case map[string]any:
		object, _ := is.(map[string]any)
		for key, value := range was {
			if !slices.Contains(unstable, key) {
				found = append(found, changes(path+"."+key, value, object[key])...)
			}
		}
		return found
	case []any:
		if list, _ := is.([]any); len(list) == len(was) {
			for i := range was {
				found = append(found, changes(fmt.Sprintf("%s[%d]", path, i), was[i], list[i])...)
			}
			return found
		}
	default:
		if was == is {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, was, is)}
}
