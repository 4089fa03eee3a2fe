package controller

import (
	"sync"
	"time"
)

// DefaultParallel is how many hosts are worked on at once.
const DefaultParallel = 64

// turnPatience is how long a host that does not answer keeps others waiting.
const turnPatience = 2 * time.Second

// Each calls do for every host, at most parallel at a time, and returns when
// all have returned. A call gives up its turn by calling yield, as it should
// before it merely waits; so does a host that has not answered after a moment.
func Each(hosts []*Host, parallel int, do func(index int, host *Host, yield func())) {
	turns := make(chan struct{}, max(parallel, 1))
	var working sync.WaitGroup
	for i, host := range hosts {
		turns <- struct{}{}
		working.Go(func() {
			yield := sync.OnceFunc(func() { <-turns })
			defer yield()
			defer time.AfterFunc(turnPatience, func() {
				if !host.link.Connected() {
					yield()
				}
			}).Stop()
			do(i, host, yield)
		})
	}
	working.Wait()
}
