package ssh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/transport"
)

// maxHandshakes stays under the limits on connections that have not logged in:
// OpenSSH's MaxStartups of 10, and Dropbear's 5 from one address.
const maxHandshakes = 4

// A gate caps the handshakes of this process with one server.
type gate struct {
	slots  chan struct{}
	logins atomic.Int64 // how many have succeeded
}

var gates sync.Map // by route and address

func (e *endpoint) gate() *gate {
	s := e.settings
	key := [...]string{s.address(), s.get("proxyjump"), s.expand(s.get("proxycommand"))}
	entry, _ := gates.LoadOrStore(key, &gate{slots: make(chan struct{}, maxHandshakes)})
	g, _ := entry.(*gate)
	return g
}

// enter waits for a slot for as long as the queue moves or a user is asked.
func (g *gate) enter(ctx context.Context, patience time.Duration) error {
	const step = "wait for other logins to the host"
	for {
		logins, asked := g.logins.Load(), len(prompting) > 0
		select {
		case g.slots <- struct{}{}:
			return nil
		case <-ctx.Done():
			return interrupted(ctx, step)
		case <-time.After(patience):
		}
		if g.logins.Load() == logins && !asked && len(prompting) == 0 {
			return failure(transport.Unreachable, "", "%s: %w", step, noAnswer(patience))
		}
	}
}

func (g *gate) leave() { <-g.slots }
