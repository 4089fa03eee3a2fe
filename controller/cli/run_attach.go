package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"jobmon/controller/run"
	"jobmon/controller/store"
)

func (a *app) inSession(runs *run.Service, do func(*run.Session) error) error {
	session, err := runs.Join(a.ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return do(session)
}

// mindDriver says so if a run has work that nobody will do.
func (a *app) mindDriver(status *run.Status) {
	if status.Busy && !status.Driven && !store.Present(a.api.Options().StateDir, store.DaemonRole) {
		a.notef("no process drives run %s, so it stands still", status.ID)
		a.hint(fmt.Sprintf(`run "jobmon run attach %s", or start "jobmon daemon"`, status.ID))
	}
}

// stayWithRun shows a run until its outcome, and ends with its exit code.
func (a *app) stayWithRun(session *run.Session, id string) error {
	asked := ""
	status, err := session.Attach(a.ctx, id, func(status *run.Status, events []store.Event) {
		if a.live {
			a.show(runBoard(status)...)
			return
		}
		for _, event := range events {
			a.progressf("%s", runEventLine(event))
		}
		if len(status.Requests) > 0 && status.Requests[0].ID != asked {
			asked = status.Requests[0].ID
			a.hint(howToAnswer(status, status.Requests[0]))
		}
	})
	if a.show(); a.ctx.Err() != nil {
		a.notef("stopped driving run %s; that stops no job", id)
		a.hint(fmt.Sprintf(`"jobmon daemon" or "jobmon run attach %s" goes on with it`, id))
		return exitError(exitInterrupted)
	} else if err != nil {
		return err
	}
	a.printResult(status, runText(status))
	a.mindStopping(status)
	if !status.Status.Succeeded() {
		return exitError(exitFailed)
	}
	return nil
}

func (a *app) mindStopping(status *run.Status) {
	if status.Stopping > 0 {
		a.notef("jobs still to be stopped: %d; the request is kept until their hosts answer", status.Stopping)
		a.hint(fmt.Sprintf(`"jobmon daemon" keeps trying, and "jobmon run attach %s" tries again`, status.ID))
	}
}

func (a *app) runAttachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach RUN",
		Short: "Stay with a run until its outcome, and drive it if nobody else does",
		Args:  operands("RUN"),
	}
	cmd.RunE = a.withRuns(func(runs *run.Service, args []string) error {
		return a.inSession(runs, func(session *run.Session) error { return a.stayWithRun(session, args[0]) })
	})
	return cmd
}
