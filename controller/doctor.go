package controller

import (
	"context"
	"time"

	"jobmon/controller/link"
	"jobmon/controller/upload"
	"jobmon/marker"
	"jobmon/readiness"
)

// A Diagnosis says what a launch on a host would do, and what would stop it.
type Diagnosis struct {
	Host string `json:"host"`
	// OK is true if nothing would stop it.
	OK bool `json:"ok"`
	// Reached is false if the host could not be read; most members are then null.
	Reached   bool             `json:"reached"`
	Readiness []readiness.Step `json:"readiness"`
	Hostname  Text             `json:"hostname"`
	Platform  Text             `json:"platform"`
	User      Text             `json:"user"`
	Agent     Text             `json:"agent"`
	// Root is the directory that holds the jobs.
	Root      Text    `json:"root"`
	FreeBytes *uint64 `json:"free_bytes"`
	// ClockAhead is how far the host's clock is ahead of this machine's. No
	// verdict depends on it.
	ClockAhead *Seconds `json:"clock_ahead_s"`
	Detach     Text     `json:"detach"`
	Why        Text     `json:"why"`
	// NoResume says why --on-reboot resume would be refused, if it would.
	NoResume *Problem  `json:"no_resume"`
	Problems []Problem `json:"problems"`
}

// A Problem is an obstacle and the way past it.
type Problem struct {
	Problem Text `json:"problem"`
	Hint    Text `json:"hint"`
}

func problemOf(err error) Problem { return Problem{clean(err.Error()), clean(Hint(err))} }

// Doctor examines the host for a launch of the job, whose command may be empty.
// It puts the agent on the host, and changes nothing else.
func (h *Host) Doctor(ctx context.Context, job Job) (Diagnosis, error) {
	command := job.Command
	job.Command = []string{"none"}
	spec, err := h.specOf(job)
	if err != nil {
		return Diagnosis{}, err
	}
	// A script of this machine would be uploaded, so the host need not have it.
	if spec.Command = command; len(command) > 0 && job.Dir == "" {
		if files, err := upload.NewPlan(".", nil, command[0]); err == nil && files.Script != nil {
			spec.Command = nil
		}
	}
	request := &marker.DoctorRequest{Spec: spec}
	var answer *link.Answer
	err = h.withSudo(&request.Credentials, func() (err error) {
		if answer, err = h.once(ctx, &link.Call{Request: marker.Request{Doctor: request}, Patience: workPatience}); err != nil {
			return err
		}
		for _, problem := range answer.Doctor.Problems {
			if problem != nil && problem.Code == marker.CodeSudoPassword {
				return problem
			}
		}
		return nil
	})
	d := Diagnosis{Host: h.Name(), Problems: []Problem{}}
	if ctx.Err() != nil {
		return d, context.Cause(ctx)
	}
	if err != nil {
		d.Problems = append(d.Problems, problemOf(err))
	}
	if failureOf(err) != nil {
		d.Readiness = cleanSteps(readiness.Explain(ctx, h.target(""), err).Steps)
		return d, settingsError(err)
	}
	if d.Reached = true; answer != nil && answer.Doctor != nil {
		d.describe(answer)
		ladder := readiness.Climb(ctx, h.target(""), h.ready)
		if d.Readiness = cleanSteps(ladder.Steps); !ladder.Ready {
			d.Problems = append(d.Problems, Problem{Problem: "the host is not ready: " + h.readinessOf(ladder).Detail})
		}
	}
	d.OK = len(d.Problems) == 0
	return d, nil
}

// settingsError returns a transport error if the settings are its cause.
func settingsError(err error) error {
	if CouldNotLook(err) {
		return nil
	}
	return err
}

func (d *Diagnosis) describe(answer *link.Answer) {
	hello, report := answer.Hello, answer.Doctor
	d.Hostname, d.Platform, d.User = clean(hello.Hostname), clean(hello.OS+"/"+hello.Arch), clean(hello.User)
	d.Agent, d.Root, d.FreeBytes = clean(hello.Agent), clean(hello.Root), &report.FreeBytes
	d.ClockAhead = seconds(time.Until(report.Now.Wall).Round(time.Second))
	d.Detach, d.Why = clean(report.Detach), clean(report.Why)
	if report.NoResume != nil {
		d.NoResume = new(problemOf(report.NoResume))
	}
	for _, problem := range report.Problems {
		if problem != nil && problem.Code != marker.CodeSudoPassword {
			d.Problems = append(d.Problems, problemOf(problem))
		}
	}
}
