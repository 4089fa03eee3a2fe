package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// HasFilter reports whether a member of the tree reads a pipe that has ended or
// has more in it: it is working through what the command wrote, and is no daemon.
func (t *Tree) HasFilter() bool {
	for _, pid := range withDescendants(table(), t.holds, map[int]uint64{}) {
		stdin := "/proc/" + strconv.Itoa(pid) + "/fd/0"
		if target, _ := os.Readlink(stdin); !strings.HasPrefix(target, "pipe:") {
			continue
		}
		fd, err := unix.Open(stdin, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		unix.Close(fd)
		if ready > 0 {
			return true
		}
	}
	return false
}
