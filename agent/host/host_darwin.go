package host

import "golang.org/x/sys/unix"

// uptimeClock stands still while the host sleeps, as its jobs do.
const uptimeClock = unix.CLOCK_UPTIME_RAW

func readBootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
