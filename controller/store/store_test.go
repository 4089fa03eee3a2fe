package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var thing = Subject{Kind: "thing", ID: "one"}

// With STORE_TEST_DIR, the test binary leases the thing, says so, and waits for
// a line; it then says what became of a write. With STORE_TEST_INSIDE it waits
// inside that write.
func TestMain(m *testing.M) {
	dir := os.Getenv("STORE_TEST_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	s := must(Open(ctx, dir))
	lease := must(must(s.Join(ctx, DaemonRole, 2*time.Second)).Acquire(ctx, thing))
	wait := sync.OnceFunc(func() {
		fmt.Println("ready")
		bufio.NewScanner(os.Stdin).Scan()
	})
	if os.Getenv("STORE_TEST_INSIDE") == "" {
		wait()
	}
	fmt.Println(lease.Write(ctx, func(tx *Tx) error {
		wait()
		_, err := tx.Append(thing, "child", "", nil)
		return err
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) *Store {
	s := must(Open(t.Context(), dir))
	t.Cleanup(s.Close)
	return s
}

func write(t *testing.T, s *Store, do func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), do); err != nil {
		t.Fatal(err)
	}
}

// child returns once the process has the lease.
func child(t *testing.T, dir string, env ...string) (process *os.Process, proceed func(), outcome func() string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(append(os.Environ(), "STORE_TEST_DIR="+dir), env...)
	stdin, lines := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil || !lines.Scan() {
		t.Fatal("the child did not start:", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process, func() { stdin.Close() }, func() string { lines.Scan(); return lines.Text() }
}

func takeOver(t *testing.T, s *Store) {
	holder := must(s.Join(t.Context(), "test", 0))
	t.Cleanup(holder.Leave)
	for {
		changed := s.Changed()
		if _, err := holder.Acquire(t.Context(), thing); err == nil {
			return
		} else if !errors.Is(err, ErrHeld) {
			t.Fatal(err)
		}
		<-changed
	}
}

func TestLeaseOfADeadProcessPassesOn(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	process, _, _ := child(t, s.Dir())
	if !Present(s.Dir(), DaemonRole) {
		t.Error("the daemon is not seen")
	}
	if err := process.Kill(); err != nil {
		t.Fatal(err)
	}
	takeOver(t, s)
	if Present(s.Dir(), DaemonRole) {
		t.Error("a dead daemon is seen")
	}
}

func TestRevokedLeaseStaysLost(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	holder := must(s.Join(t.Context(), "test", 0))
	defer holder.Leave()
	old := must(holder.Acquire(t.Context(), thing))
	if _, err := holder.Acquire(t.Context(), thing); !errors.Is(err, ErrHeld) {
		t.Errorf("a second lease: %v", err)
	}
	write(t, s, func(tx *Tx) error { return tx.Revoke(thing) })
	current := must(holder.Acquire(t.Context(), thing))
	nothing := func(*Tx) error { return nil }
	if stale, fresh := old.Write(t.Context(), nothing), current.Write(t.Context(), nothing); !errors.Is(stale, ErrLeaseLost) || fresh != nil {
		t.Errorf("the old lease: %v; the new: %v", stale, fresh)
	}
}

func TestUnusableDatabaseIsNamedAndKept(t *testing.T) {
	t.Parallel()
	altered := func(statement string) []byte {
		s := open(t, t.TempDir())
		write(t, s, func(tx *Tx) error { _, err := tx.Exec(statement); return err })
		s.Close()
		return must(os.ReadFile(s.path))
	}
	newer := altered(`PRAGMA user_version = 99`)
	for _, c := range []struct {
		want    string
		content []byte
	}{
		{"newer version", newer},
		{"another program", altered(`PRAGMA application_id = 7`)},
		{"another program", altered(`PRAGMA application_id = 7; PRAGMA user_version = 99`)},
		{"damaged", bytes.Repeat([]byte("not a database "), 500)},
		{"damaged", newer[:5000]},
		{"damaged", []byte("x")},
	} {
		path := filepath.Join(t.TempDir(), FileName)
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Open(t.Context(), filepath.Dir(path))
		if !errors.As(err, new(*UnusableError)) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("want %q, got %v", c.want, err)
		}
		if !bytes.Equal(must(os.ReadFile(path)), c.content) {
			t.Errorf("%s: the file was changed", c.want)
		}
	}
}

func TestRequestIsAnsweredAndUsedOnce(t *testing.T) {
	t.Parallel()
	write(t, open(t, t.TempDir()), func(tx *Tx) error {
		id := must(tx.Ask(thing, "k", "approve", "Go?", []string{"rm", "x"})).ID
		if again := must(tx.Ask(thing, "k", "approve", "Go?", "other")); again.ID != id || string(again.Action) != `["rm","x"]` {
			t.Errorf("asked again: %+v", again)
		}
		if _, err := tx.Use(thing, id); err == nil {
			t.Error("used with no answer")
		}
		if _, err := tx.Answer(Subject{"thing", "two"}, id, "ann", true); !errors.As(err, new(*NotFoundError)) {
			t.Errorf("answered for another subject: %v", err)
		}
		must(tx.Answer(thing, id, "ann", map[string]int{"n": 1}))
		if _, err := tx.Answer(thing, id, "bob", 2); err == nil || !strings.Contains(err.Error(), "ann") || !strings.Contains(err.Error(), `{"n":1}`) {
			t.Errorf("a second answer: %v", err)
		}
		must(tx.Use(thing, id))
		if _, err := tx.Use(thing, id); err == nil {
			t.Error("used twice")
		}
		if _, err := tx.Exec(`UPDATE requests SET action = '1'`); err == nil {
			t.Error("the action was changed")
		}
		return nil
	})
}

func TestFollowResumesWithoutGapOrRepeat(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	const writers, each = 3, 40
	var writing sync.WaitGroup
	defer writing.Wait()
	for w := range writers {
		writing.Go(func() {
			s := open(t, dir)
			for i := range each {
				if err := s.Write(t.Context(), func(tx *Tx) error {
					must(tx.Append(Subject{"noise", "n"}, "tick", "", nil))
					_, err := tx.Append(Subject{"thing", fmt.Sprint(w)}, "tick", "", i)
					return err
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	s, cut, next := open(t, dir), errors.New("cut"), map[string]int{}
	for seen, after := 0, int64(0); seen < writers*each; {
		if err := s.Follow(t.Context(), Subject{Kind: "thing"}, after, func(e Event) error {
			if !bytes.Equal(e.Data, must(json.Marshal(next[e.ID]))) {
				t.Errorf("writer %s: got %s, want %d", e.ID, e.Data, next[e.ID])
			}
			next[e.ID]++
			if after, seen = e.Seq, seen+1; seen%8 == 0 {
				return cut
			}
			return nil
		}); !errors.Is(err, cut) {
			t.Fatal(err)
		}
	}
}

func TestWithdrawTakesOneRequestOrAll(t *testing.T) {
	t.Parallel()
	write(t, open(t, t.TempDir()), func(tx *Tx) error {
		first := must(tx.Ask(thing, "a", "approve", "Go?", nil)).ID
		must(tx.Ask(thing, "b", "approve", "Go?", nil))
		for i, id := range []string{first, ""} {
			if err := tx.Withdraw(thing, id); err != nil {
				return err
			}
			if got := must(tx.Requests(thing, Withdrawn)); len(got) != i+1 || got[0].ID != first {
				t.Errorf("after withdrawing %q: %+v", id, got)
			}
		}
		return nil
	})
}
