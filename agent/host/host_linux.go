package host

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// uptimeClock stands still while the host is suspended, as its jobs do.
const uptimeClock = unix.CLOCK_MONOTONIC

func readBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}
