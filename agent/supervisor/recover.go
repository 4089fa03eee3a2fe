package supervisor

import (
	"errors"
	"fmt"

	"jobmon/agent/proc"
	"jobmon/marker"
)

// NeedsTending reports whether a supervisor has work to do on a job that no
// boot hook is about to take up. The caller checks that none attends it.
func NeedsTending(o *marker.Observation) bool {
	switch {
	case o.Damage != "" || o.State.Finished || o.Supervised || o.ShuttingDown:
		return false
	case o.Rebooted() && o.State.BootHook:
		return false
	case o.Result != nil || o.InVerification() || !o.State.Lost.IsZero():
		return true
	case o.Rebooted():
		return o.Job.Spec.OnReboot == marker.RebootVerifies || o.Job.Spec.OnReboot == marker.RebootFails && o.Job.Spec.Cleanup != ""
	}
	return o.State.Restart.IsZero()
}

// recover takes up a job that an earlier supervisor left.
func (s *supervisor) recover() error {
	o, err := s.dir.Observe()
	switch {
	case err != nil:
		return err
	case o.Damage != "":
		return errors.New(o.Damage)
	case o.State.Finished:
		return nil
	}
	if s.Errand == Cancel {
		s.cancel()
	}
	shut, err := s.open(o.State)
	if err != nil {
		return err
	}
	defer shut()
	// An abandoning process holds the boot up, so an observer does the rest.
	if s.takeUp(o) && s.Errand != Abandon {
		s.wrapUp()
	}
	return nil
}

// takeUp decides what became of the command, and reports whether it is over.
func (s *supervisor) takeUp(o *marker.Observation) (over bool) {
	switch {
	case o.Result != nil || o.InVerification() || !o.State.Lost.IsZero():
		if o.Result != nil {
			_ = s.dir.CommitResult() // fails if that was done
		}
		return true
	case o.Rebooted() && s.spec.OnReboot == marker.RebootFails:
		return true
	case !o.Rebooted() && o.State.Restart.IsZero() && !o.ShuttingDown:
		proc.EndRemains(o.State.Command, false)
		if again, err := s.dir.Observe(); err != nil || again.ShuttingDown || again.Running {
			return false
		}
		s.lose("the supervisor was killed, and the job with it")
		return true
	case s.Errand == Cancel:
		s.finish(&marker.Result{Reason: marker.ReasonCanceled, Detail: "canceled while it waited for a restart", Ended: o.Now})
		return true
	case !o.Rebooted():
		return false
	case o.State.Ending != nil:
		s.finish(o.State.Ending)
		return true
	case o.State.Error != "":
		s.finish(&marker.Result{Reason: marker.ReasonErrorMarker, Detail: o.State.Error, Ended: o.State.Heartbeat})
		return true
	case s.spec.OnReboot == marker.RebootVerifies && s.Errand == Abandon:
		s.unhook()
		return false
	case s.spec.OnReboot == marker.RebootVerifies:
		s.verifier.begin()
		return true
	case s.Errand != Continue && s.Errand != Abandon:
		return false
	}
	return s.resume(o)
}

func (s *supervisor) resume(o *marker.Observation) (over bool) {
	err := fmt.Errorf("it has used all %d attempts", s.spec.MaxAttempts)
	if s.Errand == Abandon {
		err = errors.New(s.Obstacle)
	} else if o.State.Attempt < s.spec.MaxAttempts {
		if over, err = s.attempt(); err == nil {
			return over
		}
	}
	s.finish(&marker.Result{Reason: marker.ReasonRebooted, Detail: "the host restarted and the job cannot resume: " + err.Error(), Ended: o.Now})
	return true
}
