package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"jobmon/controller/ledger"
	"jobmon/controller/link"
	"jobmon/controller/upload"
	"jobmon/internal/secret"
	"jobmon/marker"
	"jobmon/readiness"
)

// DefaultReadyTimeout is how long a host gets to become ready.
const DefaultReadyTimeout = 10 * time.Minute

// A Job says what to launch. Each member is the launch flag of that name; a
// zero value is that flag's default.
type Job struct {
	// ID makes a launch safe to repeat. Empty means a new one.
	ID      string
	Name    string
	Command []string
	Dir     string
	// Env holds NAME=VALUE pairs.
	Env       []string
	SecretEnv map[string]secret.Ref
	// Uploads are files and directories of this machine.
	Uploads []string
	Sudo    bool
	RunAs   string

	Timeout time.Duration
	Grace   time.Duration
	OKExit  []uint32

	StallAfter    time.Duration
	Progress      string
	ProgressRegex string
	Verify        []string
	VerifyTimeout time.Duration
	Cleanup       string

	Ready        []string
	ReadyTimeout time.Duration
	OnReboot     marker.RebootPolicy
	MaxAttempts  int

	// LocalDir is where this machine's relative paths start, and its probes
	// run. Empty means the working directory.
	LocalDir string
	// OnReady and OnUpload are told how the launch advances. They may be nil.
	OnReady  func(Readiness)         `json:"-"`
	OnUpload func(sent, total int64) `json:"-"`
}

// Launched is a job that has started.
type Launched struct {
	Status
	// Repeated is true if it had started before this launch.
	Repeated bool `json:"repeated"`
	// OtherFiles is true if it started with uploads or a script that differ from this launch's.
	OtherFiles bool `json:"other_files,omitempty"`
}

// Conflict returns a refusal if the job that had started is not the one asked for.
func (l Launched) Conflict() error {
	if !l.OtherFiles {
		return nil
	}
	return marker.Refusef("job %s exists, and was launched with files of other content", l.Job).WithHint("choose another --id")
}

// An UncertainError means that the job may or may not have started. Launching
// again with its ID is safe.
type UncertainError struct {
	ID  string
	Err error
}

func (e *UncertainError) Error() string {
	return fmt.Sprintf("cannot tell whether job %s started: %v", e.ID, e.Err)
}

func (e *UncertainError) Unwrap() error { return e.Err }

// Hint returns the next step for the user.
func (e *UncertainError) Hint() string {
	return "repeat the launch with --id " + e.ID + ", which never starts a second copy"
}

// Check refuses a job that is malformed, or whose probes cannot pass on this
// host. It touches no host, file or secret.
func (h *Host) Check(job Job) error {
	_, err := h.specOf(job)
	return err
}

func (h *Host) specOf(job Job) (spec marker.Spec, err error) {
	spec = marker.Spec{
		ID: cmp.Or(job.ID, marker.NewID()), Name: job.Name, Command: job.Command, Dir: marker.Exact(job.Dir),
		Env: job.Env, SecretNames: slices.Sorted(maps.Keys(job.SecretEnv)), Sudo: job.Sudo, RunAs: job.RunAs,
		Timeout: job.Timeout, Grace: cmp.Or(job.Grace, marker.DefaultGrace), OKExit: job.OKExit,
		StallAfter: cmp.Or(job.StallAfter, marker.DefaultStallAfter), ProgressRegex: job.ProgressRegex,
		VerifyTimeout: cmp.Or(job.VerifyTimeout, marker.DefaultVerifyTimeout), Cleanup: job.Cleanup,
		OnReboot: cmp.Or(job.OnReboot, marker.RebootFails), MaxAttempts: cmp.Or(job.MaxAttempts, marker.DefaultMaxAttempts),
	}
	if job.Progress != "" {
		probes, err := h.parseProbes([]string{job.Progress})
		if err != nil {
			return spec, fmt.Errorf("--progress: %w", err)
		}
		spec.Progress = new(specProbe(probes[0]))
	}
	ready, err := h.parseProbes(job.Ready)
	if err != nil {
		return spec, fmt.Errorf("--ready: %w", err)
	}
	verify, err := h.parseProbes(job.Verify)
	if err != nil {
		return spec, fmt.Errorf("--verify: %w", err)
	}
	// Such a job is DONE only in a new boot that is ready.
	if spec.OnReboot == marker.RebootVerifies && len(verify) > 0 {
		verify = slices.Concat(verify, h.ready, ready)
	}
	for _, probe := range verify {
		if !slices.Contains(spec.Verify, specProbe(probe)) {
			spec.Verify = append(spec.Verify, specProbe(probe))
		}
	}
	return spec, spec.Validate()
}

// Launch starts a job exactly once, and returns when START is on the host's
// disk and the command runs. After an *UncertainError it may have started;
// after any other error it has not.
func (h *Host) Launch(ctx context.Context, job Job) (Launched, error) {
	request, files, err := h.prepare(&job)
	if err != nil {
		return Launched{}, err
	}
	id := request.Spec.ID
	word := &ledger.Launch{Dir: job.LocalDir, Ready: slices.Concat(h.settings.Ready, job.Ready)}
	if word.ReadyBoot, err = h.awaitReady(ctx, job, len(word.Ready) > 0); err != nil {
		return Launched{}, err
	}
	word.Probes = slices.Concat([]string{job.Progress}, job.Verify, word.Ready)
	// The user's word is kept first, since the launch may end in doubt.
	if job.Progress != "" || len(word.Probes) > 1 {
		h.ledger.AddLaunch(id, word)
	}

	doubt := false
	answer, err := h.sendLaunch(ctx, request, &doubt)
	if answer != nil && marker.HasCode(err, marker.CodeNeedUpload) {
		if err := files.CheckNames(answer.Hello.OS); err != nil {
			return Launched{}, err
		}
		if len(job.Uploads) == 0 && h.loginName == readiness.LocalLogin {
			h.notify("uploading " + job.Command[0] + ` to the job's own directory; --dir "$PWD" runs it in place`)
		} else if len(job.Uploads) == 0 {
			h.notify("uploading " + job.Command[0] + ", which only this machine has")
		}
		request.Stage = id + "-" + marker.NewID()[1:7]
		if err = h.upload(ctx, request.Stage, files, job.OnUpload); err == nil {
			request.Content, _ = files.Digest() // all is hashed by now
			answer, err = h.sendLaunch(ctx, request, &doubt)
		}
		if err != nil && !doubt || err == nil && answer.Repeated {
			h.discard(ctx, request.Stage)
		}
	}
	if err != nil && doubt {
		h.NoteUnstarted(id, job.Name)
		return Launched{}, &UncertainError{ID: id, Err: err}
	} else if err != nil {
		return Launched{}, err
	}
	o, view := answer.Observation, &view{host: h, id: id}
	view.remember(o)
	h.ledger.OfferNewest(o, !answer.Repeated)
	// A repeat that this very call had to make is none for the user.
	launched := Launched{Status: Classify(view.evidence(ctx, o)), Repeated: answer.Repeated && !doubt}
	if launched.Repeated && o.Job.Content != "" {
		digest, _ := files.Digest()
		launched.OtherFiles = digest != "" && digest != o.Job.Content
	}
	return launched, nil
}

// NoteUnstarted records that a job which was meant for this host may not have
// started here. No older job then answers for its name, or as the newest.
func (h *Host) NoteUnstarted(id, name string) { h.ledger.SetUnstarted(id, name) }

// prepare reads all that the launch needs of this machine, so that bad input
// stops it before the host is touched.
func (h *Host) prepare(job *Job) (request *marker.LaunchRequest, files *upload.Plan, err error) {
	request = &marker.LaunchRequest{}
	if request.Spec, err = h.specOf(*job); err != nil {
		return nil, nil, err
	}
	if job.LocalDir == "" {
		if job.LocalDir, err = os.Getwd(); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range request.Spec.SecretNames {
		value, err := job.SecretEnv[name].Absolute(job.LocalDir).Resolve()
		if err != nil {
			return nil, nil, fmt.Errorf("--secret-env %s: %w", name, err)
		}
		request.Secrets = append(request.Secrets, name+"="+value)
	}
	if err := request.ValidateSecrets(); err != nil {
		return nil, nil, err
	}
	if job.RunAs == marker.RunAsPassword {
		password, found, err := h.askPassword("password for the job's logon on "+h.Name()+": ", h.passwordFrom(h.settings.PasswordRef, PasswordVariable))
		if err != nil || !found {
			return nil, nil, cmp.Or(err, fmt.Errorf("--run-as password needs %s, a password_ref or a terminal", PasswordVariable))
		}
		request.LogonPassword = marker.Exact(password)
	}
	command := job.Command[0]
	if job.Dir != "" {
		command = "" // it is relative to a directory of the host's
	}
	if files, err = upload.NewPlan(job.LocalDir, job.Uploads, command); err != nil {
		return nil, nil, err
	}
	request.Spec.Uploads, request.Script = files.Names, files.Script
	if len(files.Names) == 0 {
		request.Content, err = files.Digest()
	}
	return request, files, err
}

// awaitReady returns the boot in which the host became ready.
func (h *Host) awaitReady(ctx context.Context, job Job, wanted bool) (boot string, err error) {
	if !wanted {
		return "", nil
	}
	limit := cmp.Or(job.ReadyTimeout, DefaultReadyTimeout)
	limited, stop := context.WithTimeout(ctx, limit)
	defer stop()
	probes, _ := h.parseProbes(job.Ready)
	ready, err := h.await(limited, h.target(job.LocalDir), probes, job.OnReady)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = ready.NotAfter(limit)
	}
	return ready.Boot, err
}

// sendLaunch sets doubt if the job may have started without its saying so. The
// agent's refusal settles that it has not.
func (h *Host) sendLaunch(ctx context.Context, request *marker.LaunchRequest, doubt *bool) (answer *link.Answer, err error) {
	err = h.withSudo(&request.Credentials, func() (err error) {
		call := &link.Call{Request: marker.Request{Launch: request}, Patience: workPatience}
		answer, err = h.call(ctx, call)
		*doubt = *doubt || call.Unanswered || marker.HasCode(err, marker.CodeAgain)
		if answer != nil && err != nil && !marker.HasCode(err, marker.CodeAgain) {
			*doubt = false
		}
		return err
	})
	return answer, err
}

func (h *Host) upload(ctx context.Context, stage string, files *upload.Plan, report func(sent, total int64)) error {
	return files.Send(report, func(pieces []marker.Piece, body []byte) error {
		request := marker.Request{Upload: &marker.UploadRequest{Stage: stage, Pieces: pieces}}
		_, err := h.call(ctx, &link.Call{Request: request, Body: body, Patience: workPatience})
		return err
	})
}

// discard is a courtesy: the agent also clears away what no job has taken.
func (h *Host) discard(ctx context.Context, stage string) {
	if h.link.Connected() {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer stop()
		_, _ = h.once(ctx, &link.Call{Request: marker.Request{Upload: &marker.UploadRequest{Stage: stage, Discard: true}}, Patience: replyPatience})
	}
}
