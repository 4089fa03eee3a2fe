//go:build unix

package proc

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

	"jobmon/agent/host"
	"jobmon/marker"
)

const (
	// killPatience is how long a process may take to die of SIGKILL. One that
	// waits on a dead disk or mount never does.
	killPatience = 5 * time.Second
	rescanEvery  = 20 * time.Millisecond
)

// entry is a row of the process table.
type entry struct {
	pid, parent, session int
	start                uint64
	zombie               bool
}

// Alive reports whether that very process still runs. The caller has checked
// that it belongs to this boot.
func Alive(process marker.Process) bool {
	found, ok := lookUp(process.PID)
	return ok && found.start == process.Start && !found.zombie
}

// End asks the whole tree to end, and after the grace period kills it. It
// returns the number of processes that could not be ended.
func (t *Tree) End(grace time.Duration) int { return end(grace, t.holds) }

func (t *Tree) holds(e entry) bool {
	adopted := t.adopts && e.parent == os.Getpid() && !host.IsOwnChild(e.pid)
	return adopted || e.session == t.Root.PID || hasTag(e, t.Root)
}

// EndRemains kills what is left of a tree whose supervisor has died. Unless it
// died just now, its session's number may have gone to a stranger, and is not
// used.
func EndRemains(root marker.Process, justNow bool) {
	inUnit := func(int) bool { return false }
	if justNow {
		inUnit = sharesJobUnit()
	}
	end(0, func(e entry) bool {
		isRoot := e.pid == root.PID && e.start == root.Start
		return isRoot || justNow && root.PID != 0 && e.session == root.PID || hasTag(e, root) || inUnit(e.pid)
	})
}

func hasTag(e entry, root marker.Process) bool {
	return root.Tag != "" && e.start >= root.Start && environHas(e.pid, tagVariable+"="+root.Tag)
}

// end signals the processes that belong, and their descendants.
func end(grace time.Duration, belongs func(entry) bool) (survivors int) {
	// A member stays one when its parent dies and its place in the tree is lost.
	known := map[int]uint64{}
	members := func() []int {
		return withDescendants(table(), func(e entry) bool {
			start, ok := known[e.pid]
			return ok && start == e.start || belongs(e)
		}, known)
	}
	left := members()
	if grace > 0 {
		signalAll(left, syscall.SIGTERM)
		signalAll(left, syscall.SIGCONT)
		for deadline := time.Now().Add(grace); len(left) > 0 && time.Now().Before(deadline); left = members() {
			time.Sleep(rescanEvery)
		}
	}
	for deadline := time.Now().Add(killPatience); len(left) > 0 && time.Now().Before(deadline); left = members() {
		if !signalAll(left, syscall.SIGKILL) {
			time.Sleep(time.Second) // sudo logs each refusal
		}
		time.Sleep(rescanEvery)
	}
	return len(left)
}

// withDescendants returns the living processes that match or descend from one
// that does, and adds them to known.
func withDescendants(all []entry, matches func(entry) bool, known map[int]uint64) []int {
	children := map[int][]entry{}
	var queue []entry
	for _, e := range all {
		if e.pid == os.Getpid() {
			continue
		}
		if matches(e) {
			queue = append(queue, e)
		} else {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	var pids []int
	for i := 0; i < len(queue); i++ {
		e := queue[i]
		queue = append(queue, children[e.pid]...)
		delete(children, e.pid)
		if !e.zombie {
			known[e.pid] = e.start
			pids = append(pids, e.pid)
		}
	}
	return pids
}

// signalAll reports whether the signal could be sent to every process. What a
// job started through sudo belongs to root, and is signalled the same way.
func signalAll(pids []int, signal syscall.Signal) bool {
	var denied []string
	for _, pid := range pids {
		if errors.Is(syscall.Kill(pid, signal), syscall.EPERM) {
			denied = append(denied, strconv.Itoa(pid))
		}
	}
	if len(denied) == 0 {
		return true
	}
	kill := []string{"/bin/sh", "-c", `kill "$@"`, "sh", "-" + strconv.Itoa(int(signal))}
	return host.Sudo(marker.Credentials{}, append(kill, denied...)...) == nil
}
