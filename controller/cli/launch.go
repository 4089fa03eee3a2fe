package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobmon/controller"
	"jobmon/controller/run/plan"
	"jobmon/internal/secret"
	"jobmon/marker"
)

// jobFlags are the flags that describe a job.
type jobFlags struct {
	controller.Job
	secrets  []string
	okExit   []string
	onReboot string
}

// addPlacement adds the flags that decide where and as whom a job runs.
func (j *jobFlags) addPlacement(flags *pflag.FlagSet) {
	flags.StringVar(&j.Dir, "dir", "", "working `directory` on the host (default: the login directory, or that of the uploads)")
	flags.BoolVar(&j.Sudo, "sudo", false, "run the job as root")
	flags.StringVar(&j.RunAs, "run-as", "", "on Windows, the job's `logon`: system or password")
	flags.StringVar(&j.onReboot, "on-reboot", string(marker.RebootFails), "what a restart of the host means: fail, resume or verify")
}

func (j *jobFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&j.Name, "name", "", "a `name` that only one live job on the host may have")
	flags.StringVar(&j.ID, "id", "", "the job's `id`; a launch repeated with it never starts a second copy")
	flags.StringArrayVar(&j.Env, "env", nil, "set a variable: `NAME=VALUE`")
	flags.StringArrayVar(&j.secrets, "secret-env", nil, "set a variable to a secret, masked in the log: `NAME=REF`, with REF env:NAME, file:PATH or keychain:SERVICE/ACCOUNT")
	flags.StringArrayVar(&j.Uploads, "upload", nil, "send a file or directory (`path`) to the job's own directory")
	j.addPlacement(flags)
	flags.IntVar(&j.MaxAttempts, "max-attempts", marker.DefaultMaxAttempts, "run the command at most `N` times under --on-reboot resume")
	limitFlag(flags, &j.Timeout, "timeout", 0, "end the job after this long")
	durationFlag(flags, &j.Grace, "grace", marker.DefaultGrace, "time between TERM and KILL when the job is ended")
	flags.StringArrayVar(&j.okExit, "ok-exit", nil, "the exit `codes` that mean DONE, such as 0,2 (default 0)")
	durationFlag(flags, &j.StallAfter, "stall-after", marker.DefaultStallAfter, "call the job STALLED after this long without progress")
	flags.Func("progress", "take progress from a `probe`", func(probe string) error {
		if j.Progress != "" || probe == "" {
			return errors.New("a job has one progress probe, which cannot be empty")
		}
		j.Progress = probe
		return nil
	})
	flags.StringVar(&j.ProgressRegex, "progress-regex", "", "take progress from output that matches a `pattern`")
	flags.StringArrayVar(&j.Verify, "verify", nil, "a `probe` that must pass before the job is DONE")
	durationFlag(flags, &j.VerifyTimeout, "verify-timeout", marker.DefaultVerifyTimeout, "how long a verify probe may take to pass")
	flags.StringVar(&j.Cleanup, "cleanup", "", "a shell `command` to run on the host after the verdict")
	flags.StringArrayVar(&j.Ready, "ready", nil, "first wait for a login and this `probe`")
	durationFlag(flags, &j.ReadyTimeout, "ready-timeout", controller.DefaultReadyTimeout, "how long to wait for --ready")
}

// job completes the job from the flags that need parsing.
func (j *jobFlags) job(command []string) (controller.Job, error) {
	job := j.Job
	job.Command, job.OnReboot, job.SecretEnv = command, marker.RebootPolicy(j.onReboot), map[string]secret.Ref{}
	for _, pair := range j.secrets {
		// The text may be the secret itself, given by mistake, so no error shows it.
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return job, errors.New("--secret-env: want NAME=REF, such as TOKEN=env:MY_TOKEN")
		}
		ref, err := secret.ParseRef(text)
		if err != nil {
			return job, fmt.Errorf("--secret-env %s: %w", name, err)
		}
		job.SecretEnv[name] = ref
	}
	for _, list := range j.okExit {
		codes, err := plan.ParseExitCodes(list)
		if err != nil {
			return job, fmt.Errorf("--ok-exit: %w", err)
		}
		job.OKExit = append(job.OKExit, codes...)
	}
	return job, nil
}

// hostAndCommand splits the arguments at "--".
func hostAndCommand(cmd *cobra.Command, args []string) (command []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 && len(args) > 1 {
		return nil, hintedError{errors.New(`the command must follow "--"`), fmt.Sprintf("write: %s %s -- %s ...", cmd.CommandPath(), args[0], args[1])}
	} else if dash < 0 {
		dash = len(args)
	}
	return args[dash:], operands("HOST")(cmd, args[:dash])
}

func (a *app) launchCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "launch HOST [flags] -- COMMAND [ARG...]",
		Short: "Start a job that outlives the connection",
		Long: `Start a job that outlives the connection, and print its id.

COMMAND reaches the program byte for byte, through no shell. A relative path such
as ./install.sh that only this machine has is uploaded.`,
		Example: `  jobmon launch lab-3 -- ./install.sh
  jobmon launch lab-3 --sudo --timeout 2h --verify tcp:443 --wait -- ./install.sh
  jobmon launch @web --name upgrade -- sh -c 'apt-get update && apt-get -y upgrade'`,
	}
	flags.add(cmd.Flags())
	wait := cmd.Flags().Bool("wait", false, "then wait for the verdict, and exit as wait does")
	parallel := parallelFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command, err := hostAndCommand(cmd, args)
		switch {
		case err != nil:
			return err
		case len(command) == 0:
			return usageError(cmd, errors.New("missing COMMAND"))
		case flags.MaxAttempts < 1:
			return errors.New("--max-attempts must be at least 1")
		}
		// An empty shell variable must not quietly switch a safeguard off.
		for _, name := range []string{"id", "name", "dir", "progress-regex"} {
			if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		job, err := flags.job(command)
		if err != nil {
			return err
		}
		job.ID = cmp.Or(job.ID, marker.NewID())
		f, err := a.fleet(args[0])
		if err != nil {
			return err
		}
		for _, host := range f.hosts {
			if err := host.Check(job); err != nil {
				return err
			}
		}
		if f.many && !a.json {
			a.printf("%s", job.ID)
		}
		registrar := &registrar{app: a, attended: *wait || a.json}
		return f.run(*parallel, func(l *lane) error { return a.launch(l, registrar, job, *wait) })
	}
	return cmd
}

func (a *app) launch(l *lane, registrar *registrar, job controller.Job, wait bool) error {
	job.OnReady, job.OnUpload = l.onReadiness(), l.onUpload()
	launched, noteMonitor, err := registrar.launch(l.host, job)
	if err == nil {
		err = launched.Conflict()
	} else if l.many {
		l.host.NoteUnstarted(job.ID, job.Name)
	}
	if !l.many && !a.json && (err == nil || errors.As(err, new(*controller.UncertainError))) {
		a.printf("%s", job.ID)
	}
	if err != nil {
		return err
	}
	noteMonitor()
	l.yield()
	if launched.Repeated {
		a.notef("%s: job %s had already started; nothing new was started", l.host.Name(), job.ID)
	}
	switch {
	case wait:
		return l.verdict(l.host.Follow(a.ctx, job.ID, l.onTheWay()))
	case a.json:
		a.printJSON(launched)
	case l.many:
		l.finish(&launched.Status)
	case a.live:
		a.hint(fmt.Sprintf("jobmon wait %s %s", l.host.Name(), job.ID))
	}
	return nil
}

// onUpload shows an upload that takes more than one step.
func (l *lane) onUpload() func(sent, total int64) {
	var shown time.Time
	return func(sent, total int64) {
		text := fmt.Sprintf("%s of %s (%d%%)", byteSize(sent), byteSize(total), 100*sent/max(total, 1))
		switch done := sent == total; {
		case done && shown.IsZero():
			return
		case l.live && !l.many && !done:
			l.show(l.host.Name() + ": uploading: " + text)
		case l.tabled || done || time.Since(shown) > 5*time.Second:
			if !l.many {
				l.show()
			}
			l.step("uploading", text)
		default:
			return
		}
		shown = time.Now()
	}
}
