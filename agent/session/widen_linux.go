package session

import (
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// widenOutput lets the pipe to sshd hold a whole part of a log, so that its ends
// take turns less often. A user's pipes share an allowance, so it is only for long logs.
var widenOutput = sync.OnceFunc(func() { _, _ = unix.FcntlInt(uintptr(syscall.Stdout), unix.F_SETPIPE_SZ, 1<<20) })
