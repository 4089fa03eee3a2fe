// Package transport is the one way jobmon reaches a host: log in, run a
// command, talk to it. It knows nothing of jobs.
package transport

import (
	"context"
	"io"
	"net"
)

// An Endpoint is a host that can be logged in to. It is safe for concurrent
// use, and remembers what it had to ask the user, so that a reconnect asks
// nothing again.
type Endpoint interface {
	// Connect logs in. The context bounds the login only. Every failure other
	// than the context's cancellation is an *Error.
	Connect(ctx context.Context) (Conn, error)

	// Address returns the name and port that a login goes to.
	Address(ctx context.Context) (host string, port int, err error)

	// Dial opens a TCP connection by the route that a login takes: from the
	// last jump host if there is one, else from this machine. It does not log
	// in to the host itself. A port that refuses gives an error matching
	// ErrRefused.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// A Conn is a login. It is safe for concurrent use. A link that goes silent
// fails every blocked call on it within 15 seconds.
type Conn interface {
	// Start hands a command line to the host's shell, with no terminal. The
	// context bounds the start only. The command is sent at most once.
	Start(ctx context.Context, command string) (Process, error)

	// Windows reports whether the host is known to run Windows. False is only
	// a first guess: an SSH server need not say.
	Windows() bool

	// Close ends the login and releases what it holds on the host.
	Close() error
}

// A Process is a running command. One goroutine may read while another writes.
// Bytes pass unchanged in both directions.
type Process interface {
	// Read reads standard output. It returns io.EOF when the command has closed
	// it; after a lost link it may too, and Wait tells the two apart.
	io.Reader

	// Write writes standard input.
	io.Writer

	// CloseWrite ends standard input.
	CloseWrite() error

	// Wait reports how the command ended, once Read has failed. A link that was
	// lost first gives an *Error, never an exit code.
	Wait() (Exit, error)

	// Close abandons the command and unblocks every other method.
	Close() error
}

// StderrLimit is how much of the end of standard error an Exit keeps.
const StderrLimit = 16 << 10

// Exit is how a command ended.
type Exit struct {
	// Code is the full exit code, or 128 plus the number of a fatal signal.
	Code   uint32
	Stderr string
}

// An Uploader is a Conn with a file transfer protocol of its own.
type Uploader interface {
	// Upload creates a file that only its owner can read, write and run. The
	// path uses forward slashes and must not exist. The error matches
	// errors.ErrUnsupported if this host does not offer the protocol.
	Upload(ctx context.Context, path string, content []byte) error
}

// A Configured endpoint takes settings from outside its address and options.
type Configured interface {
	// Terms is the same for two endpoints, in any of the user's processes, only
	// if their logins reach the same account in the same way. It is "" if that
	// cannot be told.
	Terms(ctx context.Context) string
}

// A Rechecker is a Conn whose host the user may have ceased to trust.
type Rechecker interface {
	// Recheck fails if a login made now would refuse the host's key.
	Recheck(ctx context.Context) error
}

// A Prompter asks the user. Transports take nil where nobody can be asked.
// Time spent in a prompt does not count against a transport's own deadlines.
type Prompter interface {
	// Ask shows the question and returns one line, typed with or without echo.
	Ask(question string, echo bool) (string, error)
}
