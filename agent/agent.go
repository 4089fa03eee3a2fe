// Package agent is the program that jobmon puts on a host. Only jobmon runs it.
package agent

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"jobmon/agent/detach"
	"jobmon/agent/session"
	"jobmon/agent/supervisor"
	"jobmon/marker"
)

// Main runs the agent with the arguments after its name, and returns its exit code.
func Main(args []string) int {
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		if hint := marker.AsError(err).Hint(); hint != "" {
			fmt.Fprintf(os.Stderr, "(%s)\n", hint)
		}
		return 1
	}
	return 0
}

func run(args []string) error {
	if known, err := systemVerb(args); known {
		return err
	}
	is := func(verb string, operands int) bool { return len(args) == 1+operands && args[0] == verb }
	switch {
	case is("serve", 0):
		// A lost login must not cut a launch short.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		return session.Serve(os.Stdin, os.Stdout)
	case is("install", 2):
		return install(args[1], args[2])
	case is(supervisor.VerbSupervise, 2):
		return supervisor.Supervise(args[1], args[2])
	case is(supervisor.VerbBoot, 2):
		return supervisor.Boot(args[1], detach.Method(args[2]))
	case is(supervisor.VerbReap, 1):
		return supervisor.Reap(args[1])
	case len(args) > 3 && args[0] == detach.Verb:
		_, err := detach.Start(detach.Plan{Method: detach.Method(args[1])}, detach.Target{ID: args[2], Args: args[3:]}, marker.Credentials{})
		return err
	}
	return errors.New("this is jobmon's agent, which only jobmon runs")
}
