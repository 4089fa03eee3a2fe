package marker

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

// A session begins with the agent's Hello, in a frame with ID 0. After that
// each Request gets one Reply, in any order. Every request may be repeated
// after a lost reply without doing its work twice.

// Hello describes the host. Error is set if the agent cannot work there.
type Hello struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Hostname string `json:"hostname"`
	User     string `json:"user"`
	Now      Stamp  `json:"now"`
	Agent    string `json:"agent"`
	// Root is the directory that holds the jobs.
	Root  string `json:"root"`
	Error *Error `json:"error,omitempty"`
}

// A Request has exactly one member set, or none to prove that the agent answers.
type Request struct {
	Launch  *LaunchRequest  `json:"launch,omitempty"`
	Upload  *UploadRequest  `json:"upload,omitempty"`
	Observe *ObserveRequest `json:"observe,omitempty"`
	Log     *LogRequest     `json:"log,omitempty"`
	List    *ListRequest    `json:"list,omitempty"`
	Control *ControlRequest `json:"control,omitempty"`
	Remove  *RemoveRequest  `json:"remove,omitempty"`
	Probe   *ProbeRequest   `json:"probe,omitempty"`
	Doctor  *DoctorRequest  `json:"doctor,omitempty"`
	Repos   *ReposRequest   `json:"repos,omitempty"`
	// Process is a PID to look up.
	Process *int           `json:"process,omitempty"`
	Reboot  *RebootRequest `json:"reboot,omitempty"`
}

// Reply holds an error, or the members that its request calls for.
type Reply struct {
	Error *Error `json:"error,omitempty"`
	// Notes are things that the user should be told.
	Notes       []string     `json:"notes,omitempty"`
	Observation *Observation `json:"observation,omitempty"`
	// Repeated is true if a launch found its job already started.
	Repeated bool          `json:"repeated,omitempty"`
	Jobs     []Observation `json:"jobs,omitempty"`
	// More is true if a list goes on past Jobs.
	More    bool      `json:"more,omitempty"`
	Log     *LogReply `json:"log,omitempty"`
	Kept    []string  `json:"kept,omitempty"`
	Reading *Reading  `json:"reading,omitempty"`
	Doctor  *Doctor   `json:"doctor,omitempty"`
	Repos   []Repo    `json:"repos,omitempty"`
	Process *Sighted  `json:"process,omitempty"`
	// Now is set in the reply to an empty request.
	Now Stamp `json:"now,omitzero"`
	// ShuttingDown is set in the reply to an empty request.
	ShuttingDown bool `json:"shutting_down,omitempty"`
}

// Answers reports whether the reply holds what the request calls for.
func (r *Reply) Answers(request *Request) bool {
	valid := func(o Observation) bool { return ValidateID(o.Job.Spec.ID) == nil }
	switch {
	case request.Launch != nil, request.Observe != nil, request.Control != nil:
		return r.Observation != nil && valid(*r.Observation)
	case request.Log != nil:
		return r.Log != nil
	case request.Probe != nil:
		return r.Reading != nil
	case request.Doctor != nil:
		return r.Doctor != nil
	case request.Repos != nil:
		return len(r.Repos) == len(request.Repos.Paths)
	}
	return !r.More || len(r.Jobs) > 0
}

// Credentials are passwords that a request needs. They are never stored.
type Credentials struct {
	SudoPassword Exact `json:"sudo_password,omitempty"`
	// LogonPassword is for a Windows job with RunAsPassword.
	LogonPassword Exact `json:"logon_password,omitempty"`
}

// LaunchRequest starts a job, unless one with its id has started.
type LaunchRequest struct {
	Spec Spec `json:"spec"`
	// Secrets holds NAME=VALUE pairs.
	Secrets Strings `json:"secrets,omitempty"`
	// Script is set if the command is a relative path that the controller has.
	Script *Script `json:"script,omitempty"`
	// Content is stored as Job.Content.
	Content string `json:"content,omitempty"`
	// Stage names the finished upload. Without it, a launch that needs one
	// fails with CodeNeedUpload, once all else that could stop it is checked.
	Stage string `json:"stage,omitempty"`
	Credentials
}

// ValidateSecrets refuses a value that no environment can hold, without showing it.
func (r *LaunchRequest) ValidateSecrets() error {
	for _, pair := range r.Secrets {
		if name, value, _ := strings.Cut(pair, "="); strings.Contains(value, "\x00") {
			return fmt.Errorf("--secret-env %s: the secret holds a NUL byte", name)
		}
	}
	return nil
}

// Script describes the controller's copy of the command.
type Script struct {
	// Path is where it goes in the upload directory.
	Path   Exact  `json:"path"`
	SHA256 string `json:"sha256"`
}

// UploadRequest adds to an upload directory. The frame's body holds the
// pieces' content, in order.
type UploadRequest struct {
	Stage  string  `json:"stage"`
	Pieces []Piece `json:"pieces,omitempty"`
	// Discard deletes the directory, unless a job has taken it.
	Discard bool `json:"discard,omitempty"`
}

// A Piece is a directory, a symbolic link, or a part of a file.
type Piece struct {
	// Path is relative, with forward slashes.
	Path    Exact       `json:"path"`
	IsDir   bool        `json:"is_dir,omitempty"`
	Link    Exact       `json:"link,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	ModTime time.Time   `json:"mod_time,omitzero"`
	Offset  int64       `json:"offset,omitempty"`
	Length  int         `json:"length,omitempty"`
	// SHA256 is the whole file's, and comes with its last part.
	SHA256 string `json:"sha256,omitempty"`
}

// ObserveRequest reads the facts about a job.
type ObserveRequest struct {
	// Job is an id, a name, an id prefix, or "" for the newest job.
	Job string `json:"job"`
	// Exact allows only an id.
	Exact bool `json:"exact,omitempty"`
	// Expect is the id of the job that the controller last knew by that
	// reference, and ExpectStarted its start. If that job is gone without having
	// been removed, and no newer one stands in its place, the error is
	// CodeMissing: an older job must not answer for it.
	Expect        string    `json:"expect,omitempty"`
	ExpectStarted time.Time `json:"expect_started,omitzero"`
	// After holds the reply back, for at most Wait, while the job's Cursor is this.
	After string        `json:"after,omitempty"`
	Wait  time.Duration `json:"wait_ns,omitempty"`
}

// LogRequest reads whole records from an offset; the reply's body holds them.
type LogRequest struct {
	Job    string `json:"job"`
	Offset int64  `json:"offset"`
	// Epochs is the count that came with the offset. A power cut may lose the
	// end of a log, and the next epoch then begins before the offset.
	Epochs int `json:"epochs,omitempty"`
	// Last replaces Offset by the start of that many last lines. Heartbeats do
	// not count, nor with OnlyOutput do the agent's other records.
	Last       *int `json:"last,omitempty"`
	OnlyOutput bool `json:"only_output,omitempty"`
	// Ahead is set if the offset may be inside a record, with which the reply
	// then begins. Limit still counts from the offset.
	Ahead bool `json:"ahead,omitempty"`
	// Compress is a level for Compress.
	Compress int `json:"compress,omitempty"`
	// Raw asks for Raw output in place of records.
	Raw bool `json:"raw,omitempty"`
	// OnlyMarks leaves output and heartbeats out of the reply.
	OnlyMarks bool `json:"only_marks,omitempty"`
	// Limit is how much of the log is read.
	Limit int `json:"limit"`
	// Wait holds the reply back for at most this long while there is nothing new.
	Wait time.Duration `json:"wait_ns,omitempty"`
}

// Span is Limit within what a record needs and a frame can hold.
func (r *LogRequest) Span() int { return min(max(r.Limit, MaxRecord), MaxBody/4) }

// MaxReply bounds the reply's body. UTF-16 may take twice the room of its record.
func (r *LogRequest) MaxReply() int { return 2 * (r.Span() + MaxRecord) }

// LogReply says which part of the log was read.
type LogReply struct {
	From   int64 `json:"from"`
	Next   int64 `json:"next"`
	Epochs int   `json:"epochs"`
	// Size is the log's length before the read.
	Size int64 `json:"size"`
	// Inflated is set if the body is compressed, to the size that it had.
	Inflated int `json:"inflated,omitempty"`
	// Compressing is how long that took, even if it was in vain.
	Compressing time.Duration `json:"compressing_ns,omitempty"`
}

// ListRequest observes jobs, newest first, beginning after the one with id After.
type ListRequest struct {
	After string `json:"after,omitempty"`
	Limit int    `json:"limit"`
}

// ControlRequest is passed on to a job's supervisor, which may be of an older
// release. The reply has a fresh Observation.
type ControlRequest struct {
	Job    string `json:"job"`
	Cancel bool   `json:"cancel,omitempty"`
	// Boot is the boot in which the readings were taken; in another they are void.
	Boot string `json:"boot,omitempty"`
	// Sample is a reading of the progress probe.
	Sample *Reading `json:"sample,omitempty"`
	// Checks holds readings of verify probes, by index.
	Checks map[int]Reading `json:"checks,omitempty"`
}

// RemoveRequest deletes what jobmon keeps of a job that has ended.
type RemoveRequest struct {
	Job string `json:"job"`
}

// ProbeRequest runs a host-side probe once, in the login directory.
type ProbeRequest struct {
	Probe Probe `json:"probe"`
}

// ReposRequest measures working trees on the host.
type ReposRequest struct {
	// Dir is what relative paths start from.
	Dir   Exact   `json:"dir"`
	Paths Strings `json:"paths"`
}

// Repo is what could be measured of a working tree.
type Repo struct {
	// Quiet is the age of its newest change.
	Quiet *time.Duration `json:"quiet_ns,omitempty"`
	// Dirty and Commits are set for a git repository.
	Dirty   *int   `json:"dirty,omitempty"`
	Commits *int   `json:"commits,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Sighted is a process that exists.
type Sighted struct {
	Process
	Age time.Duration `json:"age_ns"`
}

// DoctorRequest asks what a launch would do, and changes nothing.
type DoctorRequest struct {
	Spec Spec `json:"spec"`
	Credentials
}

// Doctor is what a launch would do, and what would stop it.
type Doctor struct {
	Now    Stamp  `json:"now"`
	Detach string `json:"detach"`
	// Why gives the reason for the method.
	Why       string   `json:"why"`
	FreeBytes uint64   `json:"free_bytes"`
	Problems  []*Error `json:"problems"`
	// NoResume says why --on-reboot resume would be refused, if it would.
	NoResume *Error `json:"no_resume,omitempty"`
}

// RebootRequest restarts the host, if it is still in the given boot.
type RebootRequest struct {
	Boot string `json:"boot"`
	Credentials
}

// Code tells apart the errors that a controller acts on.
type Code string

const (
	// CodeRefused is any other error. After it, a launch has started nothing.
	CodeRefused      Code = "refused"
	CodeNoSuchJob    Code = "no-such-job"
	CodeMissing      Code = "missing"
	CodeNeedUpload   Code = "need-upload"
	CodeSudoPassword Code = "sudo-password"
	CodeSudoRejected Code = "sudo-rejected"
	// CodeOldLogin means that a job would miss a change to its account: log in anew.
	CodeOldLogin Code = "old-login"
	// CodeAgain means that the request may work, or may have worked: repeat it.
	CodeAgain Code = "again"
)

// Error is the agent's refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Advice  string `json:"hint,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Hint returns the next step for the user, or "".
func (e *Error) Hint() string { return e.Advice }

// Refusef returns an error with CodeRefused.
func Refusef(format string, args ...any) *Error {
	return &Error{Code: CodeRefused, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the next step for the user.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Advice = fmt.Sprintf(format, args...)
	return e
}

// WithCode sets the code.
func (e *Error) WithCode(code Code) *Error {
	e.Code = code
	return e
}

// AsError readies any error for a reply. It returns nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: known.Code, Message: err.Error(), Advice: known.Advice}
	}
	return Refusef("%v", err)
}

// HasCode reports whether err is an Error with that code.
func HasCode(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
