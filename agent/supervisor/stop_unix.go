//go:build unix

package supervisor

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// watchStop returns a context that ends when this process is told to stop.
// After catchUp, it reflects each signal that was sent before the call: a
// shutdown signals the supervisor and then the job, and the job's exit could
// otherwise overtake the news.
func watchStop() (stopped context.Context, catchUp func()) {
	// Signals arrive in the order of their numbers, and this one comes last.
	const echo = syscall.SIGWINCH
	signals, echoed := make(chan os.Signal, 8), make(chan struct{})
	// SIGHUP is caught, not ignored: the job would inherit that.
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, echo)
	stopped, stop := context.WithCancel(context.Background())
	go func() {
		for received := range signals {
			switch received {
			case syscall.SIGTERM, syscall.SIGINT:
				stop()
			case echo:
				go func() { echoed <- struct{}{} }()
			}
		}
	}()
	return stopped, func() {
		_ = syscall.Kill(os.Getpid(), echo)
		select {
		case <-echoed:
		case <-time.After(time.Second):
		}
	}
}
