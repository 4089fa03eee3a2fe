package controller

import (
	"context"
	"time"

	"jobmon/controller/link"
	"jobmon/marker"
)

// A Process is what a host has under a PID. Two looks saw the same process
// only if Boot and Start are equal.
type Process struct {
	Exists bool
	Boot   string
	// Start is the start time in the host's own terms.
	Start uint64
	Age   time.Duration
}

// Process looks at a process that jobmon need not have started.
func (h *Host) Process(ctx context.Context, pid int) (Process, error) {
	ctx, stop := h.controller.within(ctx, statusPatience)
	defer stop()
	answer, err := h.once(ctx, &link.Call{Request: marker.Request{Process: &pid}, Patience: replyPatience})
	if err != nil {
		return Process{}, err
	}
	process := Process{Boot: answer.Hello.Now.Boot}
	if seen := answer.Process; seen != nil {
		process.Exists, process.Start, process.Age = true, seen.Start, seen.Age
	}
	return process, nil
}
