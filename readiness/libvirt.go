package readiness

import (
	"context"
	"fmt"
	"strings"

	"jobmon/transport/child"
)

// Libvirt is a domain read through virsh. libvirt reports neither an uptime nor
// a restart: a domain stays "running" through a reboot.
type Libvirt struct {
	URI, Domain string
}

// State implements Machine.
func (l Libvirt) State(ctx context.Context) (MachineState, error) {
	reply, err := l.virsh(ctx, "--readonly", "domstate", "--domain="+l.Domain)
	if err == nil && (reply.Code != 0 || reply.Stdout == "" || reply.Stdout == "no state") {
		err = exitError(reply)
	}
	if err != nil {
		return MachineState{}, fmt.Errorf("read domain %s from libvirt: %w", l.Domain, err)
	}
	// "idle" is a running domain that waits for input or output.
	running := reply.Stdout == "running" || reply.Stdout == "idle"
	return MachineState{Running: running, Summary: "VM " + l.Domain + " " + reply.Stdout}, nil
}

// PingAgent implements Machine. libvirt refuses it on a read-only connection.
func (l Libvirt) PingAgent(ctx context.Context) error {
	reply, err := l.virsh(ctx, "qemu-agent-command", "--domain="+l.Domain, "--timeout=5", `{"execute":"guest-ping"}`)
	if err == nil && reply.Code != 0 {
		err = exitError(reply)
		if text := strings.ToLower(reply.Stderr); strings.Contains(text, "guest agent") || strings.Contains(text, "domain is not running") {
			return fmt.Errorf("%w: %w", ErrAgentDown, err)
		}
	}
	if err != nil {
		return fmt.Errorf("ping the agent of domain %s through libvirt: %w", l.Domain, err)
	}
	return nil
}

func (l Libvirt) virsh(ctx context.Context, args ...string) (child.Reply, error) {
	// virsh translates the names of states.
	return runProgram(ctx, "", append([]string{"virsh", "--quiet", "--connect=" + l.URI}, args...), "LC_ALL=C", "VIRSH_DEBUG=4")
}
