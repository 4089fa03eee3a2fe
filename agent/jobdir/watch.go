package jobdir

import (
	"path/filepath"
	"time"
)

// recheckEvery bounds the wait for a change that no file shows, such as the
// death of a process, or that the system failed to report.
const recheckEvery = time.Second

// AwaitNews calls done at once, and then whenever the job's state, result or
// locks may have changed, until it returns true or the time is up.
func (d *Dir) AwaitNews(patience time.Duration, done func() bool) {
	await(d.Path, true, patience, done)
}

// AwaitLog is AwaitNews for the growth of the log.
func (d *Dir) AwaitLog(patience time.Duration, done func() bool) {
	await(filepath.Join(d.Path, logFile), false, patience, done)
}

func await(path string, isDir bool, patience time.Duration, done func() bool) {
	if patience <= 0 {
		done()
		return
	}
	changed := make(chan struct{}, 1)
	defer watch(path, isDir, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})()
	for deadline := time.Now().Add(patience); !done() && time.Now().Before(deadline); {
		select {
		case <-changed:
		case <-time.After(min(recheckEvery, time.Until(deadline))):
		}
	}
}
