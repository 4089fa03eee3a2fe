package marker

import "time"

// Job is the part of a job that never changes.
type Job struct {
	Spec Spec `json:"spec"`
	// Dir is the absolute working directory.
	Dir Exact `json:"dir"`
	// Uploads is the absolute upload directory, if the job has one.
	Uploads Exact `json:"uploads,omitempty"`
	// Content is a digest of the controller's files for the job, if it had any.
	Content string `json:"content,omitempty"`
	// Program replaces the command's first word for a script that was uploaded
	// under another path.
	Program Exact `json:"program,omitempty"`
}

// State is what the supervisor knows. It sums up the log, so that reading a
// job costs the same however much it has printed. A job has started exactly
// when it has a State.
type State struct {
	// Sequence grows with each save. Revision grows only with news: not with
	// heartbeats or plain output.
	Sequence uint64 `json:"sequence"`
	Revision uint64 `json:"revision"`

	Detach  string `json:"detach"`
	Started Stamp  `json:"started"`
	Attempt int    `json:"attempt"`
	// Epochs lists each boot in which the job ran or was verified.
	Epochs  []Epoch `json:"epochs"`
	Command Process `json:"command,omitzero"`
	// BootHook is true while something is installed to continue after a boot.
	BootHook bool `json:"boot_hook,omitempty"`
	// CodePage is the OEM code page of a Windows host.
	CodePage uint32 `json:"code_page,omitempty"`

	Heartbeat Stamp `json:"heartbeat"`
	// Spent is the time that the job has run, over all attempts.
	Spent      time.Duration `json:"spent_ns"`
	LastOutput Stamp         `json:"last_output,omitzero"`
	// OutputEnd is the log offset just past the job's last output.
	OutputEnd int64 `json:"output_end,omitempty"`
	// Dropped counts bytes of output that the disk had no room for.
	Dropped int64 `json:"dropped,omitempty"`

	Phase    Phase    `json:"phase,omitzero"`
	Progress Progress `json:"progress"`
	// Error is the text of the job's first error line.
	Error   string             `json:"error,omitempty"`
	Outputs map[string]string  `json:"outputs,omitempty"`
	Counts  map[string]float64 `json:"counts,omitempty"`

	// Restart is when the command ended in order that the host restart.
	Restart Stamp `json:"restart,omitzero"`
	// ExitCode is the code that the command ended with, if Restart is set.
	ExitCode *uint32 `json:"exit_code,omitempty"`
	// Shutdown is when the supervisor saw the host begin to go down.
	Shutdown Stamp `json:"shutdown,omitzero"`
	// Lost is when the supervisor and the command were found gone, with no result.
	Lost      Stamp  `json:"lost,omitzero"`
	LostCause string `json:"lost_cause,omitempty"`
	// Ending is the result that a cancel or a timeout under way is to have.
	Ending *Result `json:"ending,omitempty"`

	// Checks is set once verification has begun, and Verified when it is over.
	Checks   Checks `json:"checks,omitempty"`
	Verified Stamp  `json:"verified,omitzero"`
	// VerifyCanceled is true if the job was canceled while it was verified.
	VerifyCanceled bool `json:"verify_canceled,omitempty"`
	// Cleanup says how the cleanup command went; "" until it starts.
	Cleanup string `json:"cleanup,omitempty"`
	// Finished is true when nothing is left for a supervisor to do.
	Finished bool `json:"finished,omitempty"`
}

// CleanupRunning is State.Cleanup while the cleanup command runs.
const CleanupRunning = "running"

// An Epoch is one boot of the host, and where its part of the log begins.
type Epoch struct {
	Boot      string `json:"boot"`
	LogOffset int64  `json:"log_offset"`
}

// Boot returns the last boot in which the job ran or was verified.
func (s *State) Boot() string {
	if len(s.Epochs) == 0 {
		return s.Started.Boot
	}
	return s.Epochs[len(s.Epochs)-1].Boot
}

// Process identifies a process within one boot. A PID alone does not: it may
// have been given to another process since.
type Process struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
	// Tag is inherited by the process's descendants.
	Tag string `json:"tag,omitempty"`
}

// Phase is what a job last said that it is doing.
type Phase struct {
	Name   string        `json:"name"`
	Expect time.Duration `json:"expect_ns,omitempty"`
	Next   string        `json:"next,omitempty"`
}

// Threshold returns how long the phase may go without progress.
func (p Phase) Threshold(spec *Spec) time.Duration {
	if p.Expect > 0 {
		return 2 * p.Expect
	}
	return spec.StallAfter
}

// Progress is the evidence that a job advances.
type Progress struct {
	// Token is the latest token of this phase.
	Token string `json:"token,omitempty"`
	// Tokened is true once the job has a source of tokens.
	Tokened bool `json:"tokened,omitempty"`
	// Advanced is the last new token, phase or epoch, or else the start.
	Advanced Stamp `json:"advanced"`
	// Reading is the progress probe's latest, taken at Sampled.
	Reading *Reading `json:"reading,omitempty"`
	Sampled Stamp    `json:"sampled,omitzero"`
	// Watched is the time since Advanced that samples have covered.
	Watched time.Duration `json:"watched_ns,omitempty"`
}

// Reason says why a job has its status.
type Reason string

// Reasons that a Result can hold.
const (
	ReasonExit        Reason = "exit"
	ReasonSignal      Reason = "signal"
	ReasonTimeout     Reason = "timeout"
	ReasonCanceled    Reason = "canceled"
	ReasonErrorMarker Reason = "error-marker"
	// ReasonRebooted is recorded when a job that resumes has no attempts left.
	ReasonRebooted Reason = "rebooted"
)

// Result is how the command ended: the DONE or FAILED marker. It is written once.
type Result struct {
	Done     bool    `json:"done"`
	Reason   Reason  `json:"reason,omitempty"`
	ExitCode *uint32 `json:"exit_code,omitempty"`
	Signal   string  `json:"signal,omitempty"`
	Detail   string  `json:"detail,omitempty"`
	// Survivors counts the processes that a cancel or a timeout could not end.
	Survivors int `json:"survivors,omitempty"`
	// RebootDue is true if the exit code says that the host needs a restart.
	RebootDue bool  `json:"reboot_due,omitempty"`
	Ended     Stamp `json:"ended"`
}
