package agent

import (
	"jobmon/agent/detach"
	"jobmon/agent/proc"
	"jobmon/agent/supervisor"
)

// systemVerb runs the commands that only this kind of host has.
func systemVerb(args []string) (known bool, err error) {
	switch {
	case len(args) == 3 && args[0] == detach.VerbTask:
		return true, supervisor.Task(args[1], args[2])
	case len(args) == 2 && args[0] == proc.VerbInterrupt:
		return true, proc.Interrupt(args[1])
	case len(args) > 1 && args[0] == proc.VerbGuard:
		proc.AwaitDeath()
		return true, run(args[1:])
	}
	return false, nil
}
