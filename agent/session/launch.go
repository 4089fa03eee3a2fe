package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobmon/agent/detach"
	"jobmon/agent/jobdir"
	"jobmon/agent/proc"
	"jobmon/agent/supervisor"
	"jobmon/marker"
)

// launch starts a job exactly once, however often it is asked to. Launches of
// one id take turns, and the supervisor checks again under its own lock, in
// case an earlier launcher died after its handoff.
func (s *session) launch(request *marker.LaunchRequest) (reply marker.Reply, err error) {
	spec := &request.Spec
	if err := spec.Validate(); err != nil {
		return reply, err
	}
	turn, err := s.root.LockID(spec.ID)
	if err != nil {
		return reply, err
	}
	defer turn.Release()
	if reply.Observation, err = s.started(spec); reply.Observation != nil || err != nil {
		reply.Repeated = true
		return reply, err
	}
	if spec.Name != "" {
		turn, err := s.root.LockName(spec.Name)
		if err != nil {
			return reply, err
		}
		defer turn.Release()
		if err := s.checkNameIsFree(spec); err != nil {
			return reply, err
		}
	}
	job, err := s.locate(request)
	if err == nil {
		err = s.findCommand(&job)
	}
	needsUpload := marker.HasCode(err, marker.CodeNeedUpload)
	if err != nil && !needsUpload {
		return reply, err
	}
	plan, planErr := s.plan(spec, detach.Launching, request.Credentials)
	if reply.Notes = plan.Notes; planErr != nil {
		return reply, planErr
	} else if needsUpload {
		return reply, err
	}
	plan.Notify = func(note string) { reply.Notes = append(reply.Notes, note) }
	if err := s.spawn(job, plan, request); err != nil {
		return reply, err
	}
	if reply.Observation, err = s.started(spec); reply.Observation == nil && err == nil {
		err = marker.Refusef("the job was removed as it started")
	}
	return reply, err
}

// started observes the job with the spec's id; nil means that none has started.
func (s *session) started(spec *marker.Spec) (*marker.Observation, error) {
	o, err := s.observe(&marker.ObserveRequest{Job: spec.ID, Exact: true})
	if marker.HasCode(err, marker.CodeNoSuchJob) {
		return nil, nil
	} else if err != nil || o.Damage != "" {
		return o, err
	}
	want, _ := json.Marshal(spec)
	if have, _ := json.Marshal(o.Job.Spec); !bytes.Equal(have, want) {
		return nil, marker.Refusef("job %s exists, and was launched with another command or other options", spec.ID).
			WithHint("repeat that launch exactly, or choose another --id")
	}
	return o, nil
}

func (s *session) checkNameIsFree(spec *marker.Spec) error {
	if id, starting := s.root.Starting(spec.Name); starting {
		return marker.Refusef("job %s, named %s, is starting", id, spec.Name).WithCode(marker.CodeAgain)
	}
	dir, err := s.root.Newest(spec.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if o, err := dir.Observe(); err == nil && o.Live() {
		return marker.Refusef("job %s, named %s, is still live", dir.ID(), spec.Name).
			WithHint("wait for it or cancel it, or choose another --name")
	}
	return nil
}

func (s *session) plan(spec *marker.Spec, intent detach.Intent, credentials marker.Credentials) (detach.Plan, error) {
	plan, err := detach.Choose(spec, intent, credentials)
	if err == nil && spec.OnReboot == marker.RebootResumes {
		err = detach.CanHook(plan.Method)
	}
	return plan, err
}

// findCommand refuses a command that cannot run, before the host is changed.
// What root can run, only the supervisor can tell.
func (s *session) findCommand(job *marker.Job) error {
	if len(job.Spec.Command) == 0 || job.Spec.Sudo {
		return nil
	}
	_, err := proc.Find(cmp.Or(string(job.Program), job.Spec.Command[0]), string(job.Dir), s.login.Env.With(job.Spec.Env...))
	switch problem := marker.AsError(err); {
	case err == nil || problem.Hint() != "":
	case job.Uploads != "":
		return problem.WithHint("the uploads (%s) are in $JOBMON_UPLOADS, which without --dir is the working directory", strings.Join(job.Spec.Uploads, ", "))
	case filepath.IsAbs(job.Spec.Command[0]):
		return problem.WithHint("an absolute path is the host's; to send a script of yours, name it by a relative path")
	}
	return err
}

// locate settles where the job runs and what it runs.
func (s *session) locate(request *marker.LaunchRequest) (marker.Job, error) {
	spec := &request.Spec
	job := marker.Job{Spec: *spec, Content: request.Content, Dir: marker.Exact(s.login.Path(string(spec.Dir)))}
	if info, err := os.Stat(string(job.Dir)); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return job, marker.Refusef("--dir: there is no directory %s", job.Dir)
	}
	if request.Stage != "" {
		upload, err := s.root.Upload(request.Stage)
		if job.Uploads = marker.Exact(upload.Path); spec.Dir == "" {
			job.Dir = job.Uploads
		}
		if script := request.Script; script != nil && filepath.Clean(spec.Command[0]) != filepath.FromSlash(string(script.Path)) {
			job.Program = "./" + script.Path
		}
		return job, err
	}
	needUpload := marker.Refusef("the job's files must be uploaded").WithCode(marker.CodeNeedUpload)
	if len(spec.Uploads) > 0 {
		return job, needUpload
	}
	if request.Script == nil {
		return job, nil
	}
	path := s.login.Path(spec.Command[0])
	switch sum, err := marker.HashFile(path); {
	case errors.Is(err, fs.ErrNotExist):
		return job, needUpload
	case sum != request.Script.SHA256:
		return job, marker.Refusef("%s exists on both machines, and the host's (%s) has other content", spec.Command[0], path).
			WithHint("add --upload %s to run yours, or --dir . to run the host's", spec.Command[0])
	}
	return job, nil
}

// spawn returns nil if the job has started. After any other answer but
// CodeAgain it has not, never will, and has left nothing behind.
func (s *session) spawn(job marker.Job, plan detach.Plan, request *marker.LaunchRequest) error {
	dir, err := s.root.Create(job.Spec.ID)
	if err != nil {
		return fmt.Errorf("cannot make the job's directory: %w", err)
	}
	defer dir.Close()
	upload := jobdir.Upload{Path: string(job.Uploads)}
	if err = dir.Furnish(); err == nil {
		handoff := supervisor.Handoff{Errand: supervisor.Start, Job: job, Env: withoutSecrets(s.login.Env, request.Secrets), Secrets: request.Secrets, Umask: s.umask}
		err = supervisor.Spawn(dir, plan, handoff, request.Credentials, func() error {
			if job.Uploads != "" {
				if err := upload.Take(job.Spec.OnReboot != marker.RebootFails); err != nil {
					return err
				}
			}
			return s.root.NoteLaunch(job.Spec.ID, job.Spec.Name)
		})
	}
	if err == nil {
		return nil
	}
	writer, lockErr := dir.Attend(5 * time.Second)
	switch {
	case dir.Started():
		if lockErr == nil {
			writer.Release()
		}
		return nil
	case errors.Is(lockErr, jobdir.ErrLocked):
		return marker.Refusef("the job is still starting: %v", err).WithCode(marker.CodeAgain)
	case lockErr == nil:
		_, _ = dir.Delete(writer)
	default:
		dir.Close()
		_ = os.Remove(dir.Path)
	}
	if job.Uploads != "" {
		upload.GiveBack()
	}
	return err
}

// withoutSecrets drops the variables that secrets were read from, which the
// agent inherits when the host is the controller's own machine.
func withoutSecrets(env, secrets []string) []string {
	value := func(pair string) string {
		_, value, _ := strings.Cut(pair, "=")
		return value
	}
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return value(secret) == value(pair) })
	})
}
