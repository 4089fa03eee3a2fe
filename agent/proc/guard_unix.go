//go:build unix

package proc

import (
	"os"
	"syscall"

	"jobmon/agent/host"
)

// Guard arranges that a command runs if this process dies before it calls
// dismiss. The waiting is done by a shell, which costs next to no memory.
func Guard(env Env, command ...string) (dismiss func(), err error) {
	lifeline, held, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer lifeline.Close()
	guard, forget, err := host.StartOwnChild(func() (*os.Process, error) {
		return os.StartProcess("/bin/sh", append(Shell(`read -r _ || exec "$0" "$@"`), command...), &os.ProcAttr{
			Dir:   "/",
			Env:   env.Without(tagVariable),
			Files: []*os.File{lifeline, os.Stdout, os.Stderr},
			Sys:   &syscall.SysProcAttr{Setsid: true},
		})
	})
	if err != nil {
		held.Close()
		return nil, err
	}
	return func() {
		_ = guard.Kill()
		_, _ = guard.Wait()
		forget()
		held.Close()
	}, nil
}
