package jobdir

import (
	"sync"
	"sync/atomic"
)

// spreadOver is more than a small host has cores, as much of the time is spent waiting for the disk.
const spreadOver = 8

// Spread calls do for each number below n, a few at a time, and returns when all have returned.
func Spread(n int, do func(i int)) {
	var next atomic.Int64
	var working sync.WaitGroup
	for range min(n, spreadOver) {
		working.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	working.Wait()
}

// Together runs steps at once, so that their syncs share one wait for the disk.
func Together(steps ...func() error) (first error) {
	errs := make(chan error)
	for _, step := range steps {
		go func() { errs <- step() }()
	}
	for range steps {
		if err := <-errs; first == nil {
			first = err
		}
	}
	return first
}
