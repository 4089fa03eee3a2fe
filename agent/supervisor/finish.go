package supervisor

import (
	"context"
	"fmt"
	"time"

	"jobmon/agent/capture"
	"jobmon/agent/detach"
	"jobmon/agent/jobdir"
	"jobmon/agent/proc"
	"jobmon/marker"
)

const cleanupTimeout = 30 * time.Minute

// finish writes the result and the log's marker. The supervisor lives until
// the result is on disk, so that an ended job is never taken for a lost one.
func (s *supervisor) finish(result *marker.Result) {
	s.save()
	// Whoever sees the verdict may cut the power, so the output goes to disk first.
	_ = jobdir.Together(s.log.Sync, func() error {
		s.persist(func() error { return s.dir.StageResult(result) })
		return nil
	})
	if !result.Done || len(s.spec.Verify) == 0 {
		s.unhook()
	}
	if result.Done {
		s.log.Notef("%s-DONE %s", s.spec.ID, result.Detail)
	} else {
		s.log.Notef("%s-FAILED %s: %s", s.spec.ID, result.Reason, result.Detail)
	}
	// If this fails, observers take the staged result once its supervisor is gone.
	_ = s.dir.CommitResult()
}

// persist repeats a write until it works, the job is deleted, or this
// supervisor is stopped.
func (s *supervisor) persist(write func() error) {
	for write() != nil && s.dir.Started() && s.stopped.Err() == nil {
		time.Sleep(time.Second)
	}
}

// lose settles a job whose command is gone without a result of its own.
func (s *supervisor) lose(why string) {
	s.log.Notef("LOST %s", why)
	s.unhook()
	_ = s.record(func(state *marker.State, now marker.Stamp) { state.Lost, state.LostCause = now, why })
}

// hook arranges that the job goes on after a boot, if its policy wants that.
// A job that only verifies can do without: an observer then tends it.
func (s *supervisor) hook() (hooked bool, err error) {
	resumes := s.spec.OnReboot == marker.RebootResumes
	if err := detach.CanHook(s.Method); resumes && err != nil {
		return false, err
	} else if err != nil || s.spec.OnReboot == marker.RebootFails {
		return false, nil
	}
	carried := s.Handoff
	if !resumes {
		carried.Secrets = nil
	}
	boot, err := target(s.dir, VerbBoot, string(s.Method))
	if err == nil {
		err = s.dir.Carry(carried)
	}
	if err == nil {
		err = detach.InstallHook(s.Method, boot)
	}
	if err != nil {
		return false, fmt.Errorf("cannot arrange for the job to go on after a boot: %w", err)
	}
	return true, nil
}

// unhook runs before a verdict shows. A hook that cannot be removed now finds
// nothing carried at the next boot, and removes itself.
func (s *supervisor) unhook() {
	state := s.current()
	if !state.BootHook {
		return
	}
	_ = s.record(func(state *marker.State, _ marker.Stamp) { state.BootHook = false })
	s.dir.DropCarried()
	if err := detach.RemoveHook(detach.Method(state.Detach), s.spec.ID); err != nil {
		s.log.Notef("NOTE the boot hook stays until the next boot: %v", err)
	}
}

// wrapUp does what follows the command's end: verification, then cleanup.
func (s *supervisor) wrapUp() {
	o, err := s.dir.Observe()
	if err != nil {
		return
	}
	if o.InVerification() && o.Live() && !s.verify() {
		return
	}
	s.unhook()
	s.cleanUp()
	if err := detach.Retire(detach.Method(o.State.Detach), s.spec.ID); err != nil {
		s.log.Notef("NOTE the job's task stays until the next boot: %v", err)
	}
	_ = s.record(func(state *marker.State, _ marker.Stamp) { state.Finished = true })
}

// cleanUp runs the cleanup command at most once, whatever the verdict.
func (s *supervisor) cleanUp() {
	outcome := func(text string) {
		s.log.Notef("CLEANUP %s", text)
		_ = s.record(func(state *marker.State, _ marker.Stamp) { state.Cleanup = text })
	}
	switch before := s.current().Cleanup; {
	case s.spec.Cleanup == "":
	case before == marker.CleanupRunning:
		outcome("interrupted")
	case before != "":
	case !s.hasJobsRights():
		outcome("not run: the job's supervisor, which had its rights, is gone")
	default:
		outcome(marker.CleanupRunning)
		s.ready(nil)
		outcome(s.runCleanup())
	}
}

func (s *supervisor) runCleanup() string {
	dir, leave := s.place().Enter()
	defer leave()
	command, err := capture.Start(proc.Start,
		proc.Command{Args: proc.Shell(s.spec.Cleanup), Dir: dir, Env: s.environment().With(s.Secrets...)},
		capture.Sink{
			Output: func(marker.Source, []byte) {},
			Line: func(line []byte) {
				if s.canMask() {
					s.log.Notef("CLEANUP> %s", line)
				}
			},
			AllLines: true,
			Secrets:  s.secretValues(),
		})
	if err != nil {
		return "could not start: " + err.Error()
	}
	defer command.Release()
	defer command.Settle(outputPatience)
	// The stop that lost a job must not also cut its cleanup short.
	stopped := s.stopped
	if stopped.Err() != nil {
		stopped = context.Background()
	}
	select {
	case <-command.Done:
		return command.Exit.String()
	case <-stopped.Done():
		command.End(s.spec.Grace)
		return "interrupted"
	case <-time.After(cleanupTimeout):
		command.End(s.spec.Grace)
		return fmt.Sprintf("ended after %v", cleanupTimeout)
	}
}
