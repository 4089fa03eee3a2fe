package supervisor

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"jobmon/agent/capture"
	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// attempt runs the command once. Over is false if the job is to go on in the
// next boot. After an error the command has not run.
func (s *supervisor) attempt() (over bool, err error) {
	alive, err := s.dir.Supervise()
	if err != nil {
		return false, err
	}
	defer alive.Release()
	reap, err := target(s.dir, VerbReap)
	if err != nil {
		return false, err
	}
	dismiss, err := proc.Guard(proc.Env(s.Env), reap.Args...)
	if err != nil {
		return false, err
	}
	defer dismiss()
	defer s.setRunning(false)
	command, err := s.startCommand()
	if err != nil {
		return false, err
	}
	s.ready(nil)

	sampling, stopSampling := context.WithCancel(s.stopped)
	var sampler sync.WaitGroup
	sampler.Go(func() { s.progress.sampleOnHost(sampling, s.place()) })
	defer sampler.Wait() // so that a probe under way is ended
	result, goingDown := s.await(command)
	stopSampling()
	return s.conclude(result, goingDown), nil
}

// startCommand puts START on disk first: a job that may have run is never
// taken for one that has not.
func (s *supervisor) startCommand() (*capture.Command, error) {
	before := s.current()
	attempt, offset := before.Attempt+1, s.log.Stats().Size
	if attempt == 1 {
		s.log.Notef("START %s format=%d detach=%s", s.spec.ID, marker.FormatVersion, s.Method)
	} else {
		s.log.Notef("RESUME %s attempt=%d last-phase=%s", s.spec.ID, attempt, before.Phase.Name)
	}
	if s.log.Stats().Size == 0 {
		return nil, marker.Refusef("cannot write the job's log in %s: the disk is full", s.dir.Path)
	}
	s.setRunning(true)
	err := s.record(func(state *marker.State, now marker.Stamp) {
		openEpoch(state, now, offset)
		state.Attempt = attempt
		state.Progress.Tokened = state.Progress.Tokened || s.spec.Progress != nil || s.spec.ProgressRegex != ""
	})
	if err != nil {
		return nil, err
	}
	if s.spec.ProgressRegex != "" {
		if s.progress.pattern, err = regexp.Compile(s.spec.ProgressRegex); err != nil {
			return nil, err
		}
	}
	command, err := capture.Start(proc.StartJob,
		proc.Command{Args: s.args(), Dir: string(s.Job.Dir), Env: s.attemptEnvironment(attempt, before.Phase.Name)},
		capture.Sink{Output: s.progress.output, Line: s.progress.line, AllLines: s.progress.pattern != nil, Secrets: s.secretValues()})
	if err != nil {
		return nil, err
	}
	s.drained = command.Drained()
	s.change(func(state *marker.State, _ marker.Stamp) bool {
		state.Command = command.Root
		return false
	})
	s.save()
	return command, nil
}

// openEpoch discards what belonged to the last boot.
func openEpoch(state *marker.State, now marker.Stamp, logOffset int64) {
	state.Epochs = append(state.Epochs, marker.Epoch{Boot: now.Boot, LogOffset: logOffset})
	state.Progress = marker.Progress{Tokened: state.Progress.Tokened, Advanced: now}
	state.Command, state.Restart, state.Shutdown, state.LastOutput = marker.Process{}, marker.Stamp{}, marker.Stamp{}, marker.Stamp{}
	state.Checks = nil
}

// conclude records how the attempt ended, and reports whether the job is over.
func (s *supervisor) conclude(result *marker.Result, goingDown bool) (over bool) {
	s.setRunning(false)
	asksForReboot := result != nil && s.spec.OnReboot == marker.RebootResumes && result.Reason != marker.ReasonErrorMarker &&
		result.ExitCode != nil && host.AsksForReboot(*result.ExitCode)
	switch {
	case s.canceled.Err() != nil && (goingDown || asksForReboot):
		result = canceledNow()
	case goingDown:
		s.log.Notef("SHUTDOWN the host is going down")
		_ = s.record(func(state *marker.State, now marker.Stamp) { state.Shutdown = now })
		return false
	case result == nil:
		s.lose("the supervisor was told to stop, and ended the job")
		return true
	case s.spec.OnReboot == marker.RebootVerifies && result.Done:
		s.expectRestart(result)
		return false
	case asksForReboot:
		err := s.restartHost(result)
		if err == nil {
			return false
		}
		result.Done, result.Reason, result.RebootDue = false, marker.ReasonExit, false
		result.Detail += " asks for a reboot, but " + err.Error()
	}
	s.finish(result)
	return true
}

func (s *supervisor) expectRestart(result *marker.Result) {
	s.log.Notef("RESTART expected after %s", result.Detail)
	_ = s.record(func(state *marker.State, now marker.Stamp) { state.Restart, state.ExitCode = now, result.ExitCode })
}

func (s *supervisor) restartHost(result *marker.Result) error {
	if s.current().Attempt >= s.spec.MaxAttempts {
		return fmt.Errorf("the job has used all %d attempts", s.spec.MaxAttempts)
	}
	s.expectRestart(result)
	if err := host.Reboot(marker.Credentials{}); err != nil {
		return fmt.Errorf("the host refused: %w", err)
	}
	return nil
}
