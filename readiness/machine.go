package readiness

import (
	"context"
	"errors"
	"time"
)

// ErrAgentDown means that the hypervisor answered and the guest agent did not.
var ErrAgentDown = errors.New("the guest agent does not answer")

// A Machine is a host's VM as its hypervisor sees it. It is safe for
// concurrent use, and changes nothing.
type Machine interface {
	// State fails if the hypervisor cannot be read.
	State(ctx context.Context) (MachineState, error)
	// PingAgent returns nil if the guest agent answers, an error matching
	// ErrAgentDown if it does not, and any other if it could not be asked.
	PingAgent(ctx context.Context) error
}

// MachineState is what a hypervisor says of a VM. A guest's own reboot need not
// show in any of it.
type MachineState struct {
	// Running is false for a paused or suspended VM.
	Running bool `json:"running"`
	// Summary is such as "VM 101 running".
	Summary string `json:"summary"`
	// Uptime is how long the VM has been powered on, or 0 if that is not known.
	Uptime time.Duration `json:"uptime_ns,omitempty"`
	// Restarting is true if the hypervisor itself shows a restart under way.
	Restarting bool `json:"restarting,omitempty"`
}

const vmRunning = "vm-running"

func machineResult(state MachineState, err error) Result {
	switch {
	case err != nil:
		return unreadable(err)
	case state.Running:
		return passed(state.Summary, vmRunning)
	}
	return saidNo(state.Summary)
}

func agentResult(err error) Result {
	switch {
	case err == nil:
		return passed("the guest agent answers", "guest-agent-ready")
	case errors.Is(err, ErrAgentDown):
		return saidNo(err.Error())
	}
	return unreadable(err)
}
