//go:build unix

package jobdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRoot(t *testing.T) *Root { return must(OpenRootAt(filepath.Join(t.TempDir(), "root"))) }

// started makes a job as a supervisor leaves it once START is on disk.
func started(t *testing.T, root *Root, id, name string) (*Dir, *marker.State) {
	dir := must(root.Create(id))
	t.Cleanup(dir.Close)
	state := &marker.State{Sequence: 1, Started: host.Now(), Attempt: 1, Epochs: []marker.Epoch{{Boot: host.Now().Boot}}}
	check(dir.Furnish())
	check(root.NoteLaunch(id, name))
	check(dir.Prepare(&marker.Job{Spec: marker.Spec{ID: id, Name: name, OnReboot: marker.RebootFails}}))
	check(dir.Checkpoint(state))
	return dir, state
}

func TestFind(t *testing.T) {
	root := newRoot(t)
	if _, err := root.Find(""); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("with no jobs: %v", err)
	}
	started(t, root, "jb2", "web")
	started(t, root, "ja1", "web")
	started(t, root, "ja2", "jb")
	check(root.NoteLaunch("jnever", "web"))
	for ref, want := range map[string]string{"": "ja2", "web": "ja1", "jb2": "jb2", "jb": "ja2", "ja": "ambiguous", "../root": "not exist", "jn": "not exist"} {
		dir, err := root.Find(ref)
		if err == nil && dir.ID() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", ref, dir, err, want)
		}
	}
}

func TestLifeIsAHeldLockOrThatVeryProcess(t *testing.T) {
	dir, state := started(t, newRoot(t), "j1", "")
	alive := must(dir.Supervise())
	if o := must(dir.Observe()); !o.Supervised || !o.Live() {
		t.Errorf("with the lock held: %+v", o)
	}
	alive.Release()
	self := must(proc.Identify(os.Getpid())).Process
	for start, want := range map[uint64]bool{self.Start: true, self.Start - 1: false} {
		state.Sequence++
		state.Command = marker.Process{PID: self.PID, Start: start}
		check(dir.Pulse(state, false))
		if o := must(dir.Observe()); o.Supervised || o.Running != want {
			t.Errorf("start %d of %d: supervised %v, running %v", start, self.Start, o.Supervised, o.Running)
		}
	}
}

func TestAStagedResultStandsOnceItsSupervisorIsGone(t *testing.T) {
	dir, _ := started(t, newRoot(t), "j1", "")
	alive := must(dir.Supervise())
	check(dir.StageResult(&marker.Result{Done: true}))
	if o := must(dir.Observe()); o.Result != nil {
		t.Error("the result shows before its marker is in the log")
	}
	alive.Release()
	if o := must(dir.Observe()); o.Result == nil || !o.Result.Done {
		t.Errorf("got %+v", o.Result)
	}
}

func TestATornPulseFallsBackToTheCheckpoint(t *testing.T) {
	dir, state := started(t, newRoot(t), "j1", "")
	state.Sequence, state.Phase.Name = 2, "later"
	check(dir.Pulse(state, false))
	if got := must(dir.State()); got.Phase.Name != "later" {
		t.Errorf("got %+v", got)
	}
	check(os.Truncate(filepath.Join(dir.Path, pulseFile), 50))
	if got := must(dir.State()); got.Sequence != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestADamagedFileIsDamageAndNoVerdict(t *testing.T) {
	for _, name := range []string{jobFile, stateFile, resultFile} {
		dir, _ := started(t, newRoot(t), "j1", "")
		check(os.WriteFile(filepath.Join(dir.Path, name), nil, 0o600))
		if o := must(dir.Observe()); !strings.Contains(o.Damage, name) {
			t.Errorf("with an empty %s: %+v", name, o)
		}
	}
}

func TestRemovalKeepsWhatTheJobMadeOrChanged(t *testing.T) {
	upload := must(newRoot(t).Upload("j1-a"))
	const sumOfX = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
	file := func(path marker.Exact) marker.Piece {
		return marker.Piece{Path: path, Mode: 0o444, Length: 1, SHA256: sumOfX}
	}
	pieces := []marker.Piece{{Path: "d", IsDir: true}, {Path: "e", IsDir: true}, file("d/changed"), file("e/same"), {Path: "link", Link: "d"}}
	check(upload.Put(pieces, []byte("xx")))
	check(upload.Put(pieces, []byte("xx"))) // as after a lost reply
	check(upload.Take(false))
	changed, made := filepath.Join(upload.Path, "d/changed"), filepath.Join(upload.Path, "made")
	check(os.Remove(changed))
	check(os.WriteFile(changed, []byte("y"), 0o600))
	check(os.WriteFile(made, nil, 0o600))
	if got := strings.Join(upload.Remove(), " "); got != changed+" "+made {
		t.Errorf("kept %s", got)
	}
}

func TestAnUploadStaysInItsDirectoryAndMatchesItsHash(t *testing.T) {
	upload := must(newRoot(t).Upload("j1-a"))
	for _, pieces := range [][]marker.Piece{
		{{Path: "../out", Length: 1}},
		{{Path: "up", Link: ".."}, {Path: "up/out", Length: 1}},
		{{Path: "in", Length: 1, SHA256: "0000"}},
	} {
		if upload.Put(pieces, []byte("x")) == nil {
			t.Errorf("%+v is accepted", pieces)
		}
	}
}
