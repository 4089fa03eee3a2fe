package supervisor

import (
	"fmt"
	"slices"
	"time"

	"jobmon/agent/capture"
	"jobmon/agent/detach"
	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// outputPatience is how long output is still recorded of a tree that was ended.
const outputPatience = 250 * time.Millisecond

// await returns when the command has ended and its output is in the log. The
// result is nil if the command did not end on its own account or the user's:
// this supervisor was stopped, or the host is going down.
func (s *supervisor) await(command *capture.Command) (result *marker.Result, goingDown bool) {
	defer command.Release()
	var timeUp <-chan time.Time
	if s.spec.Timeout > 0 {
		timeUp = time.After(s.spec.Timeout - s.current().Spent)
	}
	select {
	case <-command.Done:
	case <-s.stopped.Done():
	case <-s.canceled.Done():
		result = canceledNow()
	case <-timeUp:
		result = &marker.Result{Reason: marker.ReasonTimeout, Detail: fmt.Sprintf("still running after --timeout %v", s.spec.Timeout), Ended: host.Now()}
	}
	if result != nil && !closed(command.Done) {
		return s.endTree(command, *result), false
	}
	s.catchUp()
	// A command that says that it has begun the restart was not ended by it.
	beganRestart := closed(command.Done) && host.MeansRebootDue(command.Exit.Code)
	if s.stopped.Err() == nil || beganRestart || s.endsByItself(command) {
		ended := host.Now()
		if !command.Finish(s.stopped.Done()) {
			s.log.Notef("NOTE a process that the job left running holds its output, which is not recorded from here on")
		}
		if result = s.resultOf(command.Exit, ended); !s.isShutdownsDoing(result, beganRestart) {
			return result, false
		}
		s.log.Notef("NOTE the command ended with %s, which the shutdown may have caused", command.Exit)
		goingDown = true
	}
	goingDown = goingDown || host.ShuttingDown()
	command.End(s.spec.Grace)
	command.Settle(outputPatience)
	return nil, goingDown
}

func canceledNow() *marker.Result {
	return &marker.Result{Reason: marker.ReasonCanceled, Detail: "canceled", Ended: host.Now()}
}

// endTree carries out a cancel or a timeout. That is on disk first, so that a
// restart meanwhile cannot let the job go on.
func (s *supervisor) endTree(command *capture.Command, result marker.Result) *marker.Result {
	s.log.Notef("ENDING %s", result.Detail)
	_ = s.record(func(state *marker.State, _ marker.Stamp) { state.Ending = new(result) })
	if result.Survivors = command.End(s.spec.Grace); result.Survivors > 0 {
		result.Detail += fmt.Sprintf("; %d of its processes could not be ended", result.Survivors)
	}
	command.Settle(outputPatience)
	result.Ended = host.Now()
	return &result
}

// isShutdownsDoing reports whether an exit says nothing of the job: a shutdown
// makes commands fail, and a job that resumes may have begun one itself. A
// cancel ends the wait for such a shutdown, and the job with it.
func (s *supervisor) isShutdownsDoing(result *marker.Result, beganRestart bool) bool {
	resumes := s.spec.OnReboot == marker.RebootResumes
	if (!result.Done || resumes) && s.shutdownLasts() {
		return true
	} else if !resumes || beganRestart {
		return false
	}
	follows := make(chan bool, 1)
	go func() { follows <- host.ShutdownFollows() }()
	select {
	case goingDown := <-follows:
		return goingDown
	case <-s.canceled.Done():
		return true
	}
}

// endsByItself gives a command whose last act was to restart the host the moment
// that it needs to exit. Only in a unit is it sure that the shutdown has
// signalled the supervisor alone.
func (s *supervisor) endsByItself(command *capture.Command) bool {
	if s.Method != detach.SystemUnit && s.Method != detach.UserUnit || !host.ShuttingDown() {
		return false
	}
	select {
	case <-command.Done:
	case <-time.After(time.Second):
	}
	return closed(command.Done)
}

// shutdownLasts reports a shutdown only if it reaches this supervisor or is
// still there a moment later. A false alarm would throw a true result away.
func (s *supervisor) shutdownLasts() bool {
	if !host.ShuttingDown() {
		return false
	}
	select {
	case <-s.stopped.Done():
		return true
	case <-time.After(time.Second):
		return host.ShuttingDown()
	}
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (s *supervisor) resultOf(exit proc.Exit, ended marker.Stamp) *marker.Result {
	result := &marker.Result{Signal: exit.Signal, Detail: exit.String(), Ended: ended}
	if exit.Signal == "" {
		result.ExitCode = &exit.Code
	}
	ok := slices.Contains(s.spec.OKExit, exit.Code) || len(s.spec.OKExit) == 0 && (exit.Code == 0 || host.MeansRebootDue(exit.Code))
	switch reported := s.current().Error; {
	case reported != "":
		result.Reason, result.Detail = marker.ReasonErrorMarker, reported
	case exit.Signal != "":
		result.Reason = marker.ReasonSignal
	case !ok:
		if result.Reason = marker.ReasonExit; len(s.spec.OKExit) > 0 {
			result.Detail += fmt.Sprintf(", which is not among the --ok-exit codes %v", s.spec.OKExit)
		}
	default:
		result.Done, result.RebootDue = true, host.MeansRebootDue(exit.Code)
	}
	return result
}
