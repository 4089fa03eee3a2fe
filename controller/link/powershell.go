package link

import (
	"context"

	"jobmon/transport"
)

// windowsShell reaches a Windows host.
type windowsShell struct{}

func (windowsShell) serveCommand() string { return "exit 1" }

func (windowsShell) install(context.Context, transport.Conn, func(string)) error {
	return errOtherShell
}
