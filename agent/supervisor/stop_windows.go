package supervisor

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// watchStop returns a context that ends when this process is told to stop.
// There is nothing to catch up on: a shutdown ends the supervisor before its job.
func watchStop() (stopped context.Context, catchUp func()) {
	stopped, _ = signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	return stopped, func() {}
}
