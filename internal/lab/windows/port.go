package windows

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
)

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// reserve picks a loopback port and keeps it until the host is closed. An open connection stops the
// kernel from giving the port away, yet lets a server listen on it, and stop, and listen again.
func (h *Host) reserve(port *int) error {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return err
	}
	defer listener.Close()
	*port = listener.Addr().(*net.TCPAddr).Port
	client, err := net.Dial("tcp", loopback(*port))
	if err != nil {
		return err
	}
	h.closers = append(h.closers, func() { _ = client.Close() })
	server, err := listener.Accept()
	if err == nil {
		h.closers = append(h.closers, func() { _ = server.Close() })
	}
	return err
}

// listen retries because the last listener lingers in any child that was being forked as it closed.
func listen(port int) (net.Listener, error) {
	return backoff.Retry(context.Background(), func() (net.Listener, error) { return net.Listen("tcp", loopback(port)) },
		backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(10*time.Second))
}
