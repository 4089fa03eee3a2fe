package transport

import (
	"context"
	"fmt"
	"io"
)

// outputLimit bounds what Run keeps of a command's standard output.
const outputLimit = 1 << 20

// Run runs a command to its end with the given standard input, and returns the
// end of its standard output. A command that exits non-zero is not an error.
func Run(ctx context.Context, conn Conn, command string, stdin []byte) (string, Exit, error) {
	process, err := conn.Start(ctx, command)
	if err != nil {
		return "", Exit{}, err
	}
	defer process.Close()
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()

	// A command may exit without reading its input, so Wait alone decides
	// whether it failed.
	go func() {
		if _, err := process.Write(stdin); err == nil {
			_ = process.CloseWrite()
		}
	}()
	stdout := Tail{Limit: outputLimit}
	_, readErr := io.Copy(&stdout, process)
	exit, err := process.Wait()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err == nil && readErr != nil {
		err = &Error{Kind: Unreachable, PortOpen: true, Err: fmt.Errorf("read the command's output: %w", readErr)}
	}
	return stdout.String(), exit, err
}
