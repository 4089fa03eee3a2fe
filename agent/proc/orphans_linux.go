package proc

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"jobmon/agent/host"
)

// reapDelay gathers the orphans that end close together into one pass over
// the process table.
const reapDelay = 200 * time.Millisecond

// adoptOrphans makes this process the parent of each descendant that loses its
// own, so that no daemon can leave the tree, and collects them as they end.
func adoptOrphans() {
	if unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			time.Sleep(reapDelay)
			for _, e := range table() {
				if e.zombie && e.parent == os.Getpid() && !host.IsOwnChild(e.pid) {
					_, _ = syscall.Wait4(e.pid, nil, syscall.WNOHANG, nil)
				}
			}
		}
	}()
}
