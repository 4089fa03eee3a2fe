// Package marker is what the controller and the agent both speak: the job
// spec, log records, the stored state and result, and request and reply frames.
package marker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Defaults for the zero values of a Spec.
const (
	DefaultStallAfter    = 20 * time.Minute
	DefaultVerifyTimeout = 5 * time.Minute
	DefaultGrace         = 10 * time.Second
	DefaultMaxAttempts   = 10
)

const (
	maxNameBytes = 64
	maxProbes    = 32
)

// RebootPolicy says what a restart of the host means for a job.
type RebootPolicy string

const (
	RebootFails    RebootPolicy = "fail"
	RebootResumes  RebootPolicy = "resume"
	RebootVerifies RebootPolicy = "verify"
)

// Spec is what to run and how to judge it. It holds no secret's value.
type Spec struct {
	ID      string  `json:"id"`
	Name    string  `json:"name,omitempty"`
	Command Strings `json:"command"`
	Dir     Exact   `json:"dir,omitempty"`
	// Env holds NAME=VALUE pairs.
	Env         Strings  `json:"env,omitempty"`
	SecretNames []string `json:"secret_names,omitempty"`
	// Uploads holds the names that the job's upload directory starts with.
	Uploads Strings `json:"uploads,omitempty"`
	Sudo    bool    `json:"sudo,omitempty"`
	// RunAs picks the logon of a Windows job: "", RunAsSystem or RunAsPassword.
	RunAs string `json:"run_as,omitempty"`

	Timeout time.Duration `json:"timeout_ns,omitempty"`
	// Grace is the time between asking the job to end and killing it.
	Grace  time.Duration `json:"grace_ns"`
	OKExit []uint32      `json:"ok_exit,omitempty"`

	StallAfter    time.Duration `json:"stall_after_ns"`
	Progress      *Probe        `json:"progress,omitempty"`
	ProgressRegex string        `json:"progress_regex,omitempty"`
	Verify        []Probe       `json:"verify,omitempty"`
	VerifyTimeout time.Duration `json:"verify_timeout_ns"`
	Cleanup       string        `json:"cleanup,omitempty"`

	OnReboot    RebootPolicy `json:"on_reboot"`
	MaxAttempts int          `json:"max_attempts"`
}

// Logons of a Windows job, other than the login's own account with no password.
const (
	RunAsSystem   = "system"
	RunAsPassword = "password"
)

// Validate refuses a spec that no host could run.
func (s *Spec) Validate() error {
	if err := ValidateID(s.ID); err != nil {
		return err
	}
	if s.Name != "" {
		if err := ValidateName("job name", s.Name); err != nil {
			return err
		}
	}
	if err := s.validateEnv(); err != nil {
		return err
	}
	if _, err := regexp.Compile(s.ProgressRegex); err != nil {
		return fmt.Errorf("--progress-regex: %w", err)
	}
	switch {
	case len(s.Command) == 0 || s.Command[0] == "":
		return errors.New("no command to run")
	case slices.ContainsFunc(slices.Concat(s.Command, s.Env), func(v string) bool { return strings.Contains(v, "\x00") }):
		return errors.New("an argument or environment value holds a NUL byte")
	case s.Timeout < 0 || s.Grace <= 0 || s.StallAfter <= 0 || s.VerifyTimeout <= 0 || s.MaxAttempts <= 0:
		return errors.New("time limits and --max-attempts must be greater than zero")
	case len(s.Verify) > maxProbes:
		return fmt.Errorf("%d verify probes; the limit is %d", len(s.Verify), maxProbes)
	case !slices.Contains([]RebootPolicy{RebootFails, RebootResumes, RebootVerifies}, s.OnReboot):
		return fmt.Errorf("--on-reboot %q: want fail, resume or verify", s.OnReboot)
	case s.OnReboot == RebootVerifies && len(s.Verify) == 0:
		return errors.New("--on-reboot verify needs a --verify probe to judge the new boot by")
	case !slices.Contains([]string{"", RunAsSystem, RunAsPassword}, s.RunAs):
		return fmt.Errorf("--run-as %q: want system or password", s.RunAs)
	}
	return nil
}

func (s *Spec) validateEnv() error {
	for _, pair := range s.Env {
		name, _, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("--env %q: want NAME=VALUE", pair)
		}
		if slices.Contains(s.SecretNames, name) {
			return fmt.Errorf("%s is set by both --env and --secret-env", name)
		}
	}
	for _, name := range s.SecretNames {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("--secret-env: %q is not a variable name", name)
		}
	}
	return nil
}

// NewID returns a random job id. Its first letter keeps it from reading as a
// number, and it avoids letters that look like digits.
func NewID() string {
	const alphabet = "0123456789abcdefghjkmnpqrstvwxyz"
	id := make([]byte, 11)
	_, _ = rand.Read(id) // never fails
	for i, b := range id {
		id[i] = alphabet[int(b)%len(alphabet)]
	}
	id[0] = 'j'
	return string(id)
}

// ValidateID refuses an id that is no safe file or unit name, or that a
// script could take for a number.
func ValidateID(id string) error {
	if err := ValidateName("job id", id); err != nil {
		return err
	}
	if strings.ContainsFunc(id, func(r rune) bool { return r > unicode.MaxASCII }) || strings.HasSuffix(id, ".") {
		return fmt.Errorf("job id %q must be ASCII and must not end in a dot", id)
	}
	_, floatErr := strconv.ParseFloat(id, 64)
	_, intErr := strconv.ParseInt(id, 0, 64)
	if !errors.Is(floatErr, strconv.ErrSyntax) || !errors.Is(intErr, strconv.ErrSyntax) {
		return fmt.Errorf("job id %q reads as a number; put a letter in front, as in job-%s", id, id)
	}
	return nil
}

// ValidateName refuses a name that is more than one plain word. What says
// which name it is, for the error.
func ValidateName(what, name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("%s %.80q must have 1 to %d bytes", what, name, maxNameBytes)
	}
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (i == 0 || !strings.ContainsRune("._-", r)) {
			return fmt.Errorf(`%s %q must start with a letter or digit, and hold only letters, digits, ".", "_" and "-"`, what, name)
		}
	}
	return nil
}
