// Package supervisor runs one job on its host and records what becomes of it,
// with no controller attached. While a supervisor attends a job, it is the only
// writer of that job's files.
package supervisor

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"jobmon/agent/detach"
	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/agent/proc"
	"jobmon/marker"
)

type supervisor struct {
	Handoff
	dir  *jobdir.Dir
	spec *marker.Spec
	// ready tells whoever started this supervisor that it is at work.
	ready func(error)

	// stopped ends when this process is told to stop, and canceled when the
	// user cancels the job.
	stopped, canceled context.Context
	cancel            context.CancelFunc
	// catchUp brings stopped up to date.
	catchUp func()

	*journal
	progress *tracker
	verifier *verifier
	// drained is closed when nothing holds the command's output; nil if it never ran.
	drained <-chan struct{}
}

// Supervise takes a Handoff over a channel of the job's directory, and does
// its errand.
func Supervise(path, channel string) error {
	dir, err := jobdir.Open(path)
	if err != nil {
		return err
	}
	conn, err := dir.Dial(channel)
	if err != nil {
		return err
	}
	var handoff Handoff
	if err := marker.ReadHead(bufio.NewReader(conn), &handoff); err != nil {
		return err
	}
	var once sync.Once
	ready := func(err error) { once.Do(func() { answer(conn, err) }) }
	ready(run(dir, handoff, ready))
	return nil
}

// Boot is what a job's boot hook runs: it detaches a supervisor to continue the job.
func Boot(path string, method detach.Method) error {
	var handoff Handoff
	dir, err := jobdir.Open(path)
	if err == nil {
		err = dir.Carried(&handoff)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return detach.RemoveHook(method, filepath.Base(path)) // the job has ended
	} else if err != nil {
		return err
	}
	handoff.Errand = Continue
	// A second supervisor finds the first at work, and leaves.
	for try := range 3 {
		time.Sleep(time.Duration(try) * time.Second)
		if err = Spawn(dir, detach.Plan{Method: method}, handoff, marker.Credentials{}, func() error { return nil }); err == nil {
			return nil
		}
	}
	handoff.Errand, handoff.Obstacle = Abandon, err.Error()
	return errors.Join(err, run(dir, handoff, func(error) {}))
}

// Reap is what a supervisor's guard runs when that supervisor has died.
func Reap(path string) error {
	dir, err := jobdir.Open(path)
	if err != nil {
		return err
	}
	o, err := dir.Observe()
	if err != nil {
		return err
	}
	if o.Result == nil {
		proc.EndRemains(o.State.Command, true)
	}
	handoff := Handoff{Errand: Tend, Job: o.Job, Env: os.Environ(), Umask: host.Umask()}
	return run(dir, handoff, func(error) {})
}

func run(dir *jobdir.Dir, handoff Handoff, ready func(error)) error {
	// A supervisor idles for hours on a host that is not ours to fill.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(25)
	host.SetUmask(handoff.Umask)
	host.SetLimits(handoff.Limits)
	stopped, catchUp := watchStop()

	s := &supervisor{Handoff: handoff, dir: dir, ready: ready, stopped: stopped, catchUp: catchUp}
	s.spec = &s.Job.Spec
	s.canceled, s.cancel = context.WithCancel(context.Background())
	if err := s.attend(); err != nil {
		return err
	}
	ready(nil)
	// A child that the job left behind would die of writing to a closed pipe.
	if s.drained != nil {
		dir.Close() // on Windows it would hold up the job's removal
		debug.FreeOSMemory()
		select {
		case <-s.drained:
		case <-stopped.Done():
		}
	}
	return nil
}

// attend does the errand under the writer's lock.
func (s *supervisor) attend() error {
	patience := time.Minute
	if s.Errand != Start && s.Errand != Continue {
		patience = time.Second
	}
	if s.Errand == Start && s.dir.Started() {
		return nil
	}
	writer, err := s.dir.Attend(patience)
	if errors.Is(err, jobdir.ErrLocked) && s.dir.Started() {
		return nil // another supervisor has the job
	} else if err != nil {
		return err
	}
	defer writer.Release()
	if s.Errand != Start {
		return s.recover()
	}
	if s.dir.Started() {
		return nil
	}
	if err := s.start(); err != nil {
		// The command never ran, so nothing of the job may stay.
		_ = detach.RemoveHook(s.Method, s.spec.ID)
		_, _ = s.dir.Delete(writer)
		return err
	}
	return nil
}

// start runs a new job to its end. After an error the command has not run.
func (s *supervisor) start() error {
	if err := detach.Confirm(s.Method); err != nil {
		return err
	}
	s.becomeRoot()
	if _, err := proc.Find(s.args()[0], string(s.Job.Dir), s.environment()); err != nil {
		return err
	}
	if err := s.dir.Prepare(&s.Job); err != nil {
		return err
	}
	hooked, err := s.hook()
	if err != nil {
		return err
	}
	shut, err := s.open(marker.State{Detach: string(s.Method), Started: host.Now(), BootHook: hooked, CodePage: host.CodePage()})
	if err != nil {
		return err
	}
	defer shut()
	over, err := s.attempt()
	if over {
		s.wrapUp()
	}
	return err
}

// open begins to keep the job's log and state, and to take requests.
func (s *supervisor) open(state marker.State) (shut func(), err error) {
	if s.journal, err = openJournal(s.dir, state); err != nil {
		return nil, err
	}
	s.progress = &tracker{journal: s.journal, spec: s.spec}
	s.verifier = &verifier{journal: s.journal, spec: s.spec, decided: make(chan struct{}), beforeVerdict: s.unhook}
	listener, err := s.dir.Listen(controlChannel)
	if err != nil {
		s.close()
		return nil, err
	}
	go s.serveControl(listener)
	return func() {
		listener.Close()
		s.close()
	}, nil
}
