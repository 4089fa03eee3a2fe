package controller

import (
	"errors"

	"jobmon/marker"
	"jobmon/transport"
)

// A HostError is an error about one host.
type HostError struct {
	Host string
	Err  error
}

func (e *HostError) Error() string { return e.Host + ": " + e.Err.Error() }
func (e *HostError) Unwrap() error { return e.Err }

// Named returns the error as a *HostError about this host, or nil for nil.
func (h *Host) Named(err error) error {
	if err == nil {
		return nil
	}
	return &HostError{Host: h.Name(), Err: err}
}

// An ErrorReport is an error as every interface gives it in JSON.
type ErrorReport struct {
	Host string `json:"host,omitempty"`
	// Job is the id of a launch that may have started.
	Job   string `json:"job,omitempty"`
	Error string `json:"error"`
	Hint  string `json:"hint,omitempty"`
	// InputValidation and Request come from an error's methods of those names.
	InputValidation any `json:"input_validation,omitempty"`
	Request         any `json:"request,omitempty"`
}

// ReportError gathers what an error's chain holds.
func ReportError(err error) ErrorReport {
	report := ErrorReport{Error: err.Error(), Hint: Hint(err)}
	if about, ok := errors.AsType[*HostError](err); ok {
		report.Host, report.Error = about.Host, about.Err.Error()
	}
	if uncertain, ok := errors.AsType[*UncertainError](err); ok {
		report.Job = uncertain.ID
	}
	var invalid interface{ InputValidation() any }
	if errors.As(err, &invalid) {
		report.InputValidation = invalid.InputValidation()
	}
	var answered interface{ Request() any }
	if errors.As(err, &answered) {
		report.Request = answered.Request()
	}
	return report
}

func failureOf(err error) *transport.Error {
	failure, _ := errors.AsType[*transport.Error](err)
	return failure
}

// mayPass reports whether the same call may work a moment later.
func mayPass(err error) bool {
	failure := failureOf(err)
	return failure != nil && failure.Kind == transport.Unreachable || marker.HasCode(err, marker.CodeAgain)
}

// CouldNotLook reports whether an error means that the host or the job could
// not be read, as opposed to bad input or a refusal.
func CouldNotLook(err error) bool {
	if failure := failureOf(err); failure != nil {
		return failure.Kind != transport.Config
	}
	return marker.HasCode(err, marker.CodeMissing) || marker.HasCode(err, marker.CodeAgain) || errors.As(err, new(*UncertainError))
}

// Hint returns the next step that an error suggests, or "".
func Hint(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}
