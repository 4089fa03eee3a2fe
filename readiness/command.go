package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jobmon/transport"
	"jobmon/transport/child"
)

// CommandMachine reads any hypervisor through the user's own programs, which
// get the VM's name in JOBMON_VM. Exit 0 means yes, 126 and 127 that the
// hypervisor could not be read, and any other code no.
type CommandMachine struct {
	Name string
	// Dir is the programs' working directory.
	Dir string
	// Running asks whether the VM runs. It may print a summary, or a JSON object
	// with summary, uptime_s and restarting.
	Running []string
	// Agent asks whether the guest agent answers. It may be empty.
	Agent []string
}

// State implements Machine.
func (c CommandMachine) State(ctx context.Context) (MachineState, error) {
	reply, err := c.run(ctx, c.Running)
	if err != nil {
		return MachineState{}, fmt.Errorf("read VM %s: %w", c.Name, err)
	}
	state := MachineState{Running: reply.Code == 0}
	state.Summary, _, _ = strings.Cut(reply.Stdout, "\n")
	if fields := gjson.Parse(reply.Stdout); fields.IsObject() {
		state.Summary = fields.Get("summary").Str
		state.Uptime = time.Duration(fields.Get("uptime_s").Int()) * time.Second
		state.Restarting = fields.Get("restarting").Bool()
	}
	word := "not running"
	if state.Running {
		word = "running"
	}
	state.Summary = clip(cmp.Or(strings.TrimSpace(state.Summary), "VM "+c.Name+" "+word))
	return state, nil
}

// PingAgent implements Machine.
func (c CommandMachine) PingAgent(ctx context.Context) error {
	reply, err := c.run(ctx, c.Agent)
	if err != nil {
		return fmt.Errorf("ping the agent of VM %s: %w", c.Name, err)
	}
	if reply.Code != 0 {
		return fmt.Errorf("%w: %w", ErrAgentDown, exitError(reply))
	}
	return nil
}

func (c CommandMachine) run(ctx context.Context, argv []string) (child.Reply, error) {
	if len(argv) == 0 {
		return child.Reply{}, errors.New("no command is configured for that")
	}
	reply, err := runProgram(ctx, c.Dir, argv, "JOBMON_VM="+c.Name)
	if err == nil && (reply.Code == 126 || reply.Code == 127 || reply.Code < 0) {
		err = exitError(reply)
	}
	return reply, err
}

// exitError is the error for a program's unwanted exit code.
func exitError(reply child.Reply) error {
	return fmt.Errorf("exit %d: %s", reply.Code, cmp.Or(transport.OneLine(reply.Stderr), "no message"))
}

// runProgram keeps the end of a program's output, trimmed. It fails if the
// program cannot start or the context ends first.
func runProgram(ctx context.Context, dir string, argv []string, env ...string) (child.Reply, error) {
	program := exec.CommandContext(ctx, argv[0], argv[1:]...)
	program.Dir = dir
	program.Env = append(program.Environ(), env...)
	child.EndAsTree(program)
	reply, err := child.Output(program, 64<<10)
	if ctx.Err() != nil {
		return child.Reply{}, fmt.Errorf("%s: %w", argv[0], context.Cause(ctx))
	}
	reply.Stdout = strings.TrimSpace(strings.TrimPrefix(reply.Stdout, "\uFEFF"))
	return reply, err
}
