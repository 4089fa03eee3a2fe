package transport

import "errors"

// ErrRefused means that the address answered and nothing listens on the port.
var ErrRefused = errors.New("connection refused")

// Kind says why a host could not be read.
type Kind string

const (
	// Unreachable covers all that may pass by itself: no route, a refused port,
	// a handshake that never comes, a lost link, a server at its limits.
	Unreachable Kind = "unreachable"
	// Auth means that the host rejected the credentials, or there were none.
	Auth Kind = "auth"
	// HostKey means that the host's key or certificate is not trusted.
	HostKey Kind = "host-key"
	// Config means that the settings are wrong, whatever the host does.
	Config Kind = "config"
)

// Error is a failure to reach a host or to stay connected to it.
type Error struct {
	Kind Kind
	// PortOpen is true if the host's login port accepted the connection.
	PortOpen bool
	// PasswordRejected is true if the host refused a password. Sending it again
	// could lock the account.
	PasswordRejected bool
	// Err says what was tried and the cause. The caller adds the host's name.
	Err error
	// Advice is the next step for the user, if there is a likely one.
	Advice string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Hint returns the next step for the user, or "".
func (e *Error) Hint() string { return e.Advice }

// Lasting reports whether another login must not be tried: the host's key is not trusted, or it refused the password.
func (e *Error) Lasting() bool { return e.Kind == HostKey || e.PasswordRejected }
