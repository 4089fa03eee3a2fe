package e2e

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Terminal is a jobmon on a pseudo-terminal. All that the screen receives counts as its standard output.
type Terminal struct {
	*Process
	keyboard *os.File
	// drained is closed when the screen has received all.
	drained chan struct{}
}

// StartOnTerminal is Start on a new terminal of 120 columns and 40 rows.
func (u *User) StartOnTerminal(args ...string) *Terminal {
	u.t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	check(u.t, err)
	keyboard := os.NewFile(uintptr(fd), "/dev/ptmx")
	u.t.Cleanup(func() { keyboard.Close() })
	check(u.t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(u.t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(u.t, err)
	line, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(u.t, err)
	defer line.Close()

	cmd := u.With("TERM=xterm").Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = line, line, line
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	terminal := &Terminal{u.StartCommand(cmd), keyboard, make(chan struct{})}
	go func() {
		_, _ = io.Copy(&terminal.stdout, keyboard) // it ends in EIO
		close(terminal.drained)
	}()
	return terminal
}

// Type sends keys.
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	_, err := t.keyboard.WriteString(keys)
	check(t.t, err)
}

// Echoes reports whether typed keys would show.
func (t *Terminal) Echoes() bool {
	t.t.Helper()
	mode, err := unix.IoctlGetTermios(int(t.keyboard.Fd()), unix.TCGETS)
	check(t.t, err)
	return mode.Lflag&unix.ECHO != 0
}

// Wait waits for jobmon's end, and for all that it wrote.
func (t *Terminal) Wait() *Result {
	t.t.Helper()
	t.Process.Wait()
	<-t.drained
	return t.soFar()
}
