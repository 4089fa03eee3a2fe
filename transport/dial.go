package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
)

// Dial connects from this machine. A port that refuses gives an error matching
// ErrRefused.
func Dial(ctx context.Context, dialer net.Dialer, network, address string) (net.Conn, error) {
	const wsaeConnRefused = syscall.Errno(10061) // Windows' number for it
	socket, err := dialer.DialContext(ctx, network, address)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, wsaeConnRefused) {
		return nil, fmt.Errorf("connect to %s: %w", address, ErrRefused)
	}
	return socket, err
}
