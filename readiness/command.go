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
	state := MachineState{Running: reply.code == 0}
	state.Summary, _, _ = strings.Cut(reply.stdout, "\n")
	if fields := gjson.Parse(reply.stdout); fields.IsObject() {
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
	if reply.code != 0 {
		return fmt.Errorf("%w: %w", ErrAgentDown, reply.failure())
	}
	return nil
}

func (c CommandMachine) run(ctx context.Context, argv []string) (programReply, error) {
	if len(argv) == 0 {
		return programReply{}, errors.New("no command is configured for that")
	}
	reply, err := runProgram(ctx, c.Dir, argv, "JOBMON_VM="+c.Name)
	if err == nil && (reply.code == 126 || reply.code == 127 || reply.code < 0) {
		err = reply.failure()
	}
	return reply, err
}

// A programReply is how a program ended. Its code is -1 after a signal.
type programReply struct {
	code           int
	stdout, stderr string
}

func (r programReply) failure() error {
	return fmt.Errorf("exit %d: %s", r.code, cmp.Or(strings.Join(strings.Fields(r.stderr), " "), "no message"))
}

// runProgram keeps the end of a program's output. It fails if the program
// cannot start or the context ends first.
func runProgram(ctx context.Context, dir string, argv []string, env ...string) (programReply, error) {
	stdout, stderr := transport.Tail{Limit: 64 << 10}, transport.Tail{Limit: 1 << 10}
	program := exec.CommandContext(ctx, argv[0], argv[1:]...)
	program.Dir, program.Stdout, program.Stderr = dir, &stdout, &stderr
	program.Env = append(program.Environ(), env...)
	program.WaitDelay = time.Second
	endWithChildren(program)
	err := program.Run()
	if ctx.Err() != nil {
		return programReply{}, fmt.Errorf("%s: %w", argv[0], context.Cause(ctx))
	}
	if program.ProcessState == nil {
		return programReply{}, err
	}
	return programReply{program.ProcessState.ExitCode(), strings.TrimSpace(stdout.String()), stderr.String()}, nil
}
