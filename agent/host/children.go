package host

import (
	"os"
	"sync"
)

// children holds the processes that the agent started and will wait for. Any
// other child is an adopted orphan.
var children = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// StartOwnChild calls start and notes the process as the agent's own, until
// forget is called after it has been waited for.
func StartOwnChild(start func() (*os.Process, error)) (process *os.Process, forget func(), err error) {
	children.Lock()
	defer children.Unlock()
	if process, err = start(); err != nil {
		return nil, nil, err
	}
	pid := process.Pid
	children.pids[pid] = true
	return process, func() {
		children.Lock()
		defer children.Unlock()
		delete(children.pids, pid)
	}, nil
}

// IsOwnChild reports whether the agent started the process and waits for it.
func IsOwnChild(pid int) bool {
	children.Lock()
	defer children.Unlock()
	return children.pids[pid]
}
