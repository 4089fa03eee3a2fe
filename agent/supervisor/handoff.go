package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"jobmon/agent/detach"
	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/marker"
)

// The agent's commands that this package gives to other processes.
const (
	// VerbSupervise DIR CHANNEL calls Supervise.
	VerbSupervise = "supervise"
	// VerbBoot DIR METHOD calls Boot.
	VerbBoot = "boot"
	// VerbReap DIR calls Reap.
	VerbReap = "reap"
)

const (
	// arrivalPatience is how long a detached supervisor may take to report in.
	arrivalPatience = 30 * time.Second
	// startPatience is how long it may then take to start the job.
	startPatience = 2 * time.Minute
)

// Errand is what a supervisor is started for.
type Errand string

const (
	// Start runs a new job.
	Start Errand = "start"
	// Continue takes a job up after a boot.
	Continue Errand = "continue"
	// Tend finishes what a job's last supervisor left undone. It never runs the command.
	Tend Errand = "tend"
	// Cancel is Tend for a job that the user has canceled.
	Cancel Errand = "cancel"
	// Abandon records that no supervisor could be detached after a boot.
	Abandon Errand = "abandon"
)

// A Handoff is all that a supervisor is told. It crosses a private channel,
// because neither a service manager nor a disk may see it.
type Handoff struct {
	Errand Errand        `json:"errand"`
	Job    marker.Job    `json:"job"`
	Method detach.Method `json:"method"`
	// Env is the login's environment. It and Secrets hold NAME=VALUE pairs.
	Env     marker.Strings `json:"env"`
	Secrets marker.Strings `json:"secrets,omitempty"`
	Umask   int            `json:"umask"`
	// Limits are the login's, which a unit would not inherit.
	Limits []host.Limit `json:"limits,omitempty"`
	// Obstacle is the cause of Abandon.
	Obstacle string `json:"-"`
}

// ErrNoAnswer means that a supervisor had its handoff and did not say what it did.
var ErrNoAnswer = errors.New("the supervisor gave no answer")

// Spawn detaches a supervisor and returns once it has taken up its errand: for
// Start, when START is on disk and the command runs. The errand is handed over
// only after ready, which runs while the supervisor starts, has succeeded.
func Spawn(dir *jobdir.Dir, plan detach.Plan, handoff Handoff, credentials marker.Credentials, ready func() error) error {
	channel := marker.NewID()
	listener, err := dir.Listen(channel)
	if err != nil {
		return err
	}
	defer listener.Close()
	supervise, err := target(dir, VerbSupervise, channel)
	if err != nil {
		return err
	}
	err = jobdir.Together(ready, func() error {
		if handoff.Errand == Start && (plan.Method != detach.Setsid || plan.Sudo) {
			handoff.Limits = host.Limits()
		}
		return nil
	}, func() (err error) {
		handoff.Method, err = detach.Start(plan, supervise, credentials)
		return err
	})
	if err != nil {
		return err
	}
	defer time.AfterFunc(arrivalPatience, func() { listener.Close() }).Stop()
	conn, err := listener.Accept()
	if err != nil {
		return marker.Refusef("the supervisor did not start within %v by the method %s", arrivalPatience, handoff.Method).
			WithHint("the host's system log may say why")
	}
	reply, err := exchange(conn, handoff, startPatience)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	if reply.Error != nil {
		return reply.Error
	}
	return nil
}

func target(dir *jobdir.Dir, verb string, args ...string) (detach.Target, error) {
	agent, err := os.Executable()
	return detach.Target{ID: dir.ID(), Args: append([]string{agent, verb, dir.Path}, args...)}, err
}

// exchange sends one message, reads the reply and closes the connection.
func exchange(conn net.Conn, message any, patience time.Duration) (reply marker.Reply, err error) {
	defer conn.Close()
	defer time.AfterFunc(patience, func() { conn.Close() }).Stop()
	if err = marker.WriteFrame(conn, 0, message, nil); err == nil {
		err = marker.ReadHead(bufio.NewReader(conn), &reply)
	}
	return reply, err
}

// answer is the other end of exchange's last step.
func answer(conn net.Conn, err error) {
	_ = marker.WriteFrame(conn, 0, marker.Reply{Error: marker.AsError(err)}, nil) // the asker may be gone
	conn.Close()
}
