package supervisor

import (
	"slices"
	"strconv"
	"strings"

	"jobmon/agent/host"
	"jobmon/agent/probe"
	"jobmon/agent/proc"
	"jobmon/marker"
)

func (s *supervisor) args() []string {
	args := slices.Clone(s.spec.Command)
	if s.Job.Program != "" {
		args[0] = string(s.Job.Program)
	}
	return args
}

// becomeRoot turns the login's environment into root's, for a job that sudo
// started. The result is what later boots and the guard inherit.
func (s *supervisor) becomeRoot() {
	if s.spec.Sudo || s.spec.RunAs == marker.RunAsSystem {
		s.Env = host.AsRoot(s.Env)
	}
}

// environment is what the job, its probes and its cleanup share.
func (s *supervisor) environment() proc.Env {
	env := proc.Env(s.Env).Without("JOBMON_NAME", "JOBMON_UPLOADS", "JOBMON_LAST_PHASE").With("JOBMON_JOB=" + s.spec.ID)
	if s.spec.Name != "" {
		env = env.With("JOBMON_NAME=" + s.spec.Name)
	}
	if s.Job.Uploads != "" {
		env = env.With("JOBMON_UPLOADS=" + string(s.Job.Uploads))
	}
	return env.With(s.spec.Env...)
}

func (s *supervisor) attemptEnvironment(attempt int, lastPhase string) proc.Env {
	return s.environment().With("JOBMON_ATTEMPT="+strconv.Itoa(attempt), "JOBMON_LAST_PHASE="+lastPhase).With(s.Secrets...)
}

func (s *supervisor) secretValues() []string {
	values := make([]string, len(s.Secrets))
	for i, pair := range s.Secrets {
		_, values[i], _ = strings.Cut(pair, "=")
	}
	return values
}

// place is where probes run. They get no secrets, which may be gone by the
// time of a later try; a probe must not change its answer for want of one.
func (s *supervisor) place() probe.Place {
	return probe.Place{Dir: string(s.Job.Dir), Env: s.environment(), Secrets: s.secretValues()}
}

// canMask is false if the job had secrets that this supervisor never saw. What
// its probes and its cleanup print is then not recorded.
func (s *supervisor) canMask() bool { return len(s.Secrets) == len(s.spec.SecretNames) }

// hasJobsRights is false for a supervisor that a login started to tend a job
// that ran as someone else.
func (s *supervisor) hasJobsRights() bool {
	return s.Errand == Start || s.Errand == Continue || host.CanActFor(s.spec)
}
