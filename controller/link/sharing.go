package link

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"jobmon/internal/bundle"
)

// A Role is a link's part in the sharing of lines among a user's processes.
type Role int

const (
	// Alone shares nothing.
	Alone Role = iota
	// Lend offers each open line on a socket, named after its terms.
	Lend
	// Borrow uses a line that is offered, and else logs in.
	Borrow
)

// A lender that has said nothing for silentAfter is suspended or stuck.
const (
	beatEvery   = 500 * time.Millisecond
	silentAfter = 3 * time.Second
)

// Sharing says with whom a link shares its line. The zero value shares nothing.
type Sharing struct {
	Role Role
	// Dir holds the sockets. Only its owner may enter it.
	Dir string
	// Terms is the same for links that may share, and "" for one that may not.
	Terms func(context.Context) string
	// Password must be the same too. Nothing made from it reaches the disk.
	Password func() string
}

// A claim is a borrower's first frame. Then it speaks as if to an agent.
type claim struct {
	Password string `json:"password"`
}

func (s *Sharing) claim() claim {
	return claim{fmt.Sprintf("%x", sha256.Sum256([]byte(s.Password())))}
}

// socketName is "" if the line cannot be shared.
func (s *Sharing) socketName(ctx context.Context) string {
	terms := s.Terms(ctx)
	if terms == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(bundle.Version() + terms))
	return fmt.Sprintf("%x", sum[:12])
}

// socketPath is short however deep the directory lies, where the system
// allows: a socket's address holds about 100 bytes.
func socketPath(dir *os.File, name string) string {
	if runtime.GOOS == "linux" {
		return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
	}
	return filepath.Join(dir.Name(), name)
}
