package host

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/windows"

	"jobmon/marker"
)

const (
	// requestLag is how long a request for a shutdown may take to show at all.
	requestLag = 3 * time.Second
	// requestPatience is how long one may then take to reach this process.
	// Desktops sign out and updates install first.
	requestPatience = 10 * time.Minute
)

var (
	getSystemMetrics = windows.NewLazySystemDLL("user32.dll").NewProc("GetSystemMetrics")

	processBegan = time.Now()
)

// ShuttingDown reports whether the host has begun to go down, or this process's
// desktop session to end. A restart that is only scheduled does not show.
func ShuttingDown() bool {
	const smShuttingDown = 0x2000
	if err := getSystemMetrics.Find(); err != nil {
		return errors.Is(err, windows.ERROR_DLL_INIT_FAILED_LOGOFF)
	}
	down, _, _ := getSystemMetrics.Call(smShuttingDown)
	return int32(down) != 0
}

// ShutdownFollows waits to see whether a shutdown begins. Windows returns from
// the request for one before any sign of it shows.
func ShutdownFollows() bool {
	requested := false
	for deadline := time.Now().Add(requestPatience); !shutdownBeginsWithin(requestLag); {
		// The log closes during a shutdown, so its last answer stands.
		if answer, err := shutdownRequested(); err == nil {
			requested = answer
		}
		if !requested || time.Now().After(deadline) {
			return ShuttingDown()
		}
	}
	return true
}

func shutdownBeginsWithin(patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if ShuttingDown() {
			return true
		}
	}
	return false
}

// shutdownRequested reports whether the System log's last word since this
// process began is a request (1074), not its failure (1073) or abort (1075).
func shutdownRequested() (bool, error) {
	const query = `/q:*[System[Provider[@Name='User32'] and (EventID=1073 or EventID=1074 or EventID=1075) and TimeCreated[timediff(@SystemTime) <= %d]]]`
	event, err := Run(SystemProgram("wevtutil.exe"), "qe", "System", fmt.Sprintf(query, time.Since(processBegan).Milliseconds()), "/c:1", "/rd:true", "/f:xml")
	return strings.Contains(event, ">1074</EventID>"), err
}

// A shutdown ends processes in the order of their turns, highest first; a job's
// is 0x280. So neither of these takes what it does to the next for a result.
const (
	GuardsTurn      = 0x3ff
	SupervisorsTurn = 0x3fe
)

// EndAtShutdown sets this process's turn.
func EndAtShutdown(turn uint32) {
	_ = windows.SetProcessShutdownParameters(turn, windows.SHUTDOWN_NORETRY)
}

// Reboot asks the host to restart now, in place of any shutdown that is scheduled.
func Reboot(marker.Credentials) error {
	shutdown := SystemProgram("shutdown.exe")
	restart := func() (syscall.Errno, error) {
		_, err := Run(shutdown, "/r", "/f", "/t", "0", "/d", "p:0:0", "/c", "jobmon")
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return syscall.Errno(exit.ExitCode()), err
		}
		return 0, err
	}
	code, err := restart()
	if code == windows.ERROR_SHUTDOWN_IS_SCHEDULED {
		_, _ = Run(shutdown, "/a")
		code, err = restart()
	}
	if err != nil && (code == windows.ERROR_SHUTDOWN_IN_PROGRESS || ShuttingDown()) {
		return nil
	}
	return err
}
