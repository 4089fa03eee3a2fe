// Package detach starts the agent so that it outlives the login that asked for
// it, and arranges that it starts again after a boot.
package detach

// Verb METHOD ID ARG... is the agent's command that calls Start, for sudo to run.
const Verb = "detach"

// A Method is a way to outlive a login.
type Method string

const (
	SystemUnit Method = "systemd-system"
	UserUnit   Method = "systemd-user"
	Setsid     Method = "setsid"
)

// A Plan is how a job would be detached on this host.
type Plan struct {
	Method Method
	// Why gives the reason for the method.
	Why string
	// Notes tell the user what was changed on the host, or is in the way.
	Notes []string
	// Sudo is true if the method is carried out through sudo.
	Sudo bool
	// RunAs is the logon of a Windows task, and Strict is true if no other
	// method may stand in for it.
	RunAs  string
	Strict bool
	// Notify, if set, takes a note for the user on why Start used another method.
	Notify func(note string)
}

// Intent says what Choose may do.
type Intent int

const (
	// Launching may change the host so that a job can survive.
	Launching Intent = iota
	// Asking changes nothing, and tells what Launching would do.
	Asking
	// Tending changes nothing, needs no password, and settles for a method
	// that may not survive.
	Tending
)

// A Target is the agent's command line for one job. It holds nothing of the
// user's but the job's id and the paths of the agent and the job directory.
type Target struct {
	ID   string
	Args []string
}
