//go:build linux

package chaos

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// patience is how long anything may take once the faults are over.
	patience = 60 * time.Second
	// statusLimit is twice the 20 s in which jobmon's status must come, since the trials load the machine.
	statusLimit = 40 * time.Second
	// callLimit is for any other call. It leaves room for an upload, and for each step to be retried.
	callLimit = 150 * time.Second
)

// errHung ends the context of a call that has had its time. Any other cause is a killed controller.
var errHung = errors.New("no end in time")

type answer struct {
	// code is -1 if the program was killed.
	code           int
	stdout, stderr string
}

// execute runs a program until it ends or the context does.
func execute(ctx context.Context, cmd *exec.Cmd) answer {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = 5 * time.Second // for a child that keeps the pipes
	if err := cmd.Start(); err != nil {
		return answer{code: 127, stderr: err.Error()}
	}
	stop := context.AfterFunc(ctx, func() {
		signal := syscall.SIGKILL
		if errors.Is(context.Cause(ctx), errHung) {
			signal = syscall.SIGABRT // a Go program then says where it was
		}
		_ = syscall.Kill(-cmd.Process.Pid, signal)
	})
	_ = cmd.Wait() // the exit code is in ProcessState
	stop()
	if ctx.Err() != nil && !cmd.ProcessState.Success() {
		return answer{-1, stdout.String(), stderr.String()}
	}
	return answer{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// call runs one of the trial's controllers, which a fault may kill. It notes a hang or a crash.
func (tr *trial) call(ctx context.Context, what string, cmd *exec.Cmd) answer {
	ctx, release := tr.mortal(ctx)
	defer release()
	a := execute(ctx, cmd)
	if errors.Is(context.Cause(ctx), errHung) {
		tr.find(hang, "%s hung: %s", what, ending(a.stderr, 12_000))
	} else if strings.Contains(a.stderr, "\ngoroutine ") {
		tr.find(hang, "%s crashed: %s", what, ending(a.stderr, 12_000))
	}
	if a.code != 0 {
		tr.round.logf(tr, "%s: exit %d %q", what, a.code, ending(a.stderr, 200))
	}
	return a
}

// mortal returns a context that also ends when the trial's controller is next killed.
func (tr *trial) mortal(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	stop := context.AfterFunc(tr.life, cancel)
	return ctx, func() { stop(); cancel() }
}

// killControllers kills those that run now, and no later one.
func (tr *trial) killControllers() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.kill()
	tr.life, tr.kill = context.WithCancel(context.Background())
}

func within(limit time.Duration) (context.Context, func()) {
	return context.WithTimeoutCause(context.Background(), limit, errHung)
}

func ending(text string, length int) string { return text[max(0, len(text)-length):] }

// holdsSoon polls, ever more slowly, until a condition holds or patience is spent.
func holdsSoon(firstPause time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := firstPause; !holds(); pause *= 2 {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
	return true
}
