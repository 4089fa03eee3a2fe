package ssh

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"jobmon/transport"
)

// renewAfter spaces the runs of "ssh -G" for a host that stays down.
const renewAfter = 3 * time.Second

// A renewing endpoint reads the SSH config anew when its host cannot be
// reached: a long-lived process must follow a VM that was made again under the
// same alias. Where a user is asked, it does not, or a jump host would ask again.
type renewing struct {
	current atomic.Pointer[endpoint]
}

func (r *renewing) Connect(ctx context.Context) (transport.Conn, error) {
	e := r.current.Load()
	conn, err := e.Connect(ctx)
	failed, ok := errors.AsType[*transport.Error](err)
	if ok && !failed.PasswordRejected && e.options.Prompter == nil && time.Since(e.made) > renewAfter {
		r.current.CompareAndSwap(e, newEndpoint(e.destination, e.options, e.memory))
	}
	return conn, err
}

func (r *renewing) Address(ctx context.Context) (string, int, error) {
	return r.current.Load().Address(ctx)
}

func (r *renewing) Dial(ctx context.Context, address string) (net.Conn, error) {
	return r.current.Load().Dial(ctx, address)
}
