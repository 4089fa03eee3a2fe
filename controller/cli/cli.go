// Package cli is the jobmon command: a file or a few for each verb, over the Go API.
package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"jobmon/controller"
	"jobmon/controller/link"
)

// Version is set by the build.
var Version = "devel"

// ownConnectionVariable, if set, keeps a command off the daemon's connections.
const ownConnectionVariable = "JOBMON_OWN_CONNECTION"

// Exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitRefused     = 2
	exitWorking     = 3
	exitStalled     = 4
	exitUnknown     = 5
	exitInterrupted = 130
)

// An exitError ends the command with a code, when all has been said.
type exitError int

func (exitError) Error() string { return "exit" }

func exitWith(code int) error {
	if code == exitOK {
		return nil
	}
	return exitError(code)
}

func verdictCode(verdict controller.Verdict) int {
	switch verdict {
	case controller.Done:
		return exitOK
	case controller.Failed:
		return exitFailed
	case controller.Working:
		return exitWorking
	case controller.Stalled:
		return exitStalled
	}
	return exitUnknown
}

func errorCode(err error) int {
	var code exitError
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &code):
		return int(code)
	case errors.Is(err, context.Canceled) && !errors.As(err, new(*controller.UncertainError)):
		return exitInterrupted
	case controller.CouldNotLook(err):
		return exitUnknown
	}
	return exitRefused
}

// An app is one run of the command.
type app struct {
	*console
	sshConfig   string
	allowProbes []string
	// noPrompt keeps the command from asking anything, also on a terminal.
	noPrompt bool

	ctx  context.Context
	open sync.Once
	api  *controller.Controller
	err  error
}

// Main runs jobmon with the arguments after its name, and returns its exit code.
func Main(args []string) int {
	// Errors carry a plain cancellation, and a second signal ends the process.
	interruptible, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		interrupt()
	}()
	a := &app{console: newConsole(), ctx: interruptible}
	root := a.root(optional(args, 0))
	root.SetArgs(args)
	err := root.ExecuteContext(interruptible)
	if a.unwritten != nil {
		// The exit code of a verdict stays true; that of a success would not.
		a.complain(a.unwritten)
		err = cmp.Or(err, exitWith(exitUnknown))
	}
	if err != nil && !errors.As(err, new(exitError)) {
		a.fail(err)
	}
	if a.api != nil {
		a.api.Close()
	}
	return errorCode(err)
}

// root builds only the verb that is named, if one is: that saves a tenth of a quick command's time.
func (a *app) root(first string) *cobra.Command {
	root := &cobra.Command{
		Use:   "jobmon",
		Short: "Run long jobs on remote hosts, and learn the truth about them",
		Long: `jobmon runs long jobs on remote hosts and tells the truth about them.

HOST is local, an SSH destination, winrm://user@name, winrms://user@name, a name
from config.yaml, @group, or a comma-separated list of those. JOB is an id, a
unique id prefix or a name; left out, it is the host's newest job.

Exit codes: 0 DONE, or the command did its work; 1 FAILED; 2 bad input, refused
or no such job; 3 WORKING; 4 STALLED; 5 UNKNOWN.`,
		Example: `  jobmon launch lab-3 -- ./install.sh
  jobmon status lab-3
  jobmon wait lab-3 && echo installed`,
		Version:       Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, err) })
	cobra.AddTemplateFunc("plainSwitches", func(usage string) string { return strings.ReplaceAll(usage, "[=true|false]", "             ") })
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages |", ".FlagUsages | plainSwitches |"))
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
	flags.StringVarP(&a.sshConfig, "ssh-config", "F", "", "SSH config `file`, as for ssh -F (or set JOBMON_SSH_CONFIG)")
	verbs := map[string]func() *cobra.Command{
		"launch": a.launchCommand, "status": a.statusCommand, "wait": a.waitCommand, "logs": a.logsCommand, "list": a.listCommand,
		"cancel": a.cancelCommand, "rm": a.rmCommand, "doctor": a.doctorCommand, "ready": a.readyCommand, "reboot": a.rebootCommand,
		"watch": a.watchCommand, "monitor": a.monitorCommand, "daemon": a.daemonCommand, "run": a.runCommand, "ui": a.uiCommand,
	}
	for name, build := range verbs {
		if name == first || verbs[first] == nil {
			root.AddCommand(build())
		}
	}
	return root
}

// controller returns the one controller of this run.
func (a *app) controller() (*controller.Controller, error) {
	a.open.Do(func() {
		options := controller.Options{
			SSHConfig:   cmp.Or(a.sshConfig, os.Getenv("JOBMON_SSH_CONFIG")),
			AllowProbes: a.allowProbes,
			Notify:      func(host, message string) { a.notef("%s: %s", host, message) },
		}
		if os.Getenv(ownConnectionVariable) == "" {
			options.Share = link.Borrow
		}
		if a.interactive && !a.noPrompt {
			options.Prompter = prompter{a.ctx, a.console}
		}
		a.api, a.err = controller.New(options)
	})
	return a.api, a.err
}

// onHost runs a command for one host, and names the host in its error.
func (a *app) onHost(argument string, do func(*controller.Host) error) error {
	api, err := a.controller()
	if err != nil {
		return err
	}
	host, err := api.Host(argument)
	if err != nil {
		return err
	}
	return host.Named(do(host))
}
