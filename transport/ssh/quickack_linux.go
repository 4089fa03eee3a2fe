package ssh

import (
	"net"
	"syscall"
)

// acknowledge sends the ACK for what was just read. Until a command runs, sshd
// has Nagle's algorithm on and holds a second small packet until the first is
// acknowledged, which a delayed ACK makes a 40 ms stall.
func acknowledge(socket *net.TCPConn) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
}
