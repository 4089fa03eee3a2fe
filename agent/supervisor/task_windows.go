package supervisor

import (
	"errors"
	"io/fs"
	"path/filepath"

	"jobmon/agent/detach"
	"jobmon/agent/host"
	"jobmon/agent/jobdir"
)

// Task is what a job's scheduled task runs: first for the launch, and then at
// each boot for as long as the task exists.
func Task(path, channel string) error {
	// With no console, no logoff or Ctrl-C can pass for an order to stop.
	_, _, _ = host.Kernel32.NewProc("FreeConsole").Call()
	var err error
	if !detach.Claim(channel) || Supervise(path, channel) != nil {
		err = continueCarried(path)
	}
	// A launch of the same id may be registering the task anew.
	id, root := filepath.Base(path), jobdir.Root{Path: filepath.Dir(filepath.Dir(path))}
	if turn, lockErr := root.LockID(id); lockErr == nil {
		defer turn.Release()
	}
	if needsTask(path) {
		return err
	}
	return errors.Join(err, detach.Retire(detach.Task, id))
}

func continueCarried(path string) error {
	var handoff Handoff
	dir, err := jobdir.Open(path)
	if err == nil {
		defer dir.Close()
		err = dir.Carried(&handoff)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	handoff.Errand = Continue
	return run(dir, handoff, func(error) {})
}

// needsTask reports whether another supervisor has the job, or a later boot will.
func needsTask(path string) bool {
	dir, err := jobdir.Open(path)
	if err == nil {
		defer dir.Close()
		if attended, _ := dir.Attended(); attended || !dir.Started() {
			return attended
		}
		err = dir.Carried(new(Handoff))
	}
	return !errors.Is(err, fs.ErrNotExist)
}
