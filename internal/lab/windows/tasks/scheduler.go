// Package tasks is the lab's Task Scheduler, as seen through schtasks.exe.
package tasks

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

// Settings are the circumstances that the scheduler pretends to be in.
type Settings struct {
	OnBattery bool // a task that disallows it does not start, though /run succeeds
	DenyTasks bool // /create is refused, as for a user who is no administrator
}

// Scheduler keeps tasks across boots.
type Scheduler struct {
	password string
	settings func() Settings

	mu      sync.Mutex
	machine *wine.Machine     // nil while the host is down
	entries map[string]*entry // by name in lower case
}

type entry struct {
	Task
	instances map[*wine.Process]bool
	queued    bool
}

// New returns a scheduler with no tasks. The password is that of the host's account.
func New(password string, settings func() Settings) *Scheduler {
	return &Scheduler{password: password, settings: settings, entries: map[string]*entry{}}
}

// Start fires the boot triggers.
func (s *Scheduler) Start(machine *wine.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machine = machine
	for _, e := range s.entries {
		s.fire(e, e.Boot)
	}
}

// Stop forgets the running instances, which are about to end with the machine.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machine = nil
	for _, e := range s.entries {
		clear(e.instances)
		e.queued = false
	}
}

// Tasks returns the registered tasks, in order of name.
func (s *Scheduler) Tasks() []Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list()
}

func (s *Scheduler) list() (tasks []Task) {
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		tasks = append(tasks, s.entries[key].snapshot())
	}
	return tasks
}

func (e *entry) snapshot() Task {
	task := e.Task
	task.Running = len(e.instances)
	return task
}

func (s *Scheduler) fire(e *entry, trigger *Trigger) {
	if trigger == nil {
		return
	}
	if trigger.Delay == 0 {
		s.run(e)
		return
	}
	boot := s.machine
	time.AfterFunc(trigger.Delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.machine == boot {
			s.run(e)
		}
	})
}

// run starts an instance if the task's conditions allow. As on Windows, nobody is told if they do not.
func (s *Scheduler) run(e *entry) {
	// Nobody is logged on to a lab host, and it is never idle.
	if s.machine == nil || s.entries[strings.ToLower(e.Name)] != e || !e.Enabled || e.LogonType == "InteractiveToken" ||
		e.RunOnlyIfIdle || e.DisallowStartIfOnBatteries && s.settings().OnBattery {
		return
	}
	if len(e.instances) > 0 {
		switch e.MultipleInstancesPolicy {
		case "IgnoreNew":
			return
		case "Queue":
			e.queued = true
			return
		case "StopExisting":
			e.end()
		}
	}
	e.LastResult = resultNotFound
	session, err := s.machine.Open(guest.Session{Job: guest.TaskJob})
	if err != nil {
		return
	}
	process, err := session.Start(e.action())
	if err != nil {
		session.Close()
		return
	}
	e.instances[process] = true
	e.Starts++
	e.LastResult = resultRunning
	go func(limit time.Duration) {
		defer session.Close()
		defer process.Release()
		if limit > 0 {
			defer time.AfterFunc(limit, process.Kill).Stop()
		}
		process.Feed(nil)
		_, _ = process.Wait(io.Discard, io.Discard, func(code uint32) { s.ended(e, process, code) })
	}(e.ExecutionTimeLimit)
}

func (s *Scheduler) ended(e *entry, process *wine.Process, code uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(e.instances, process)
	e.LastResult = code
	if e.queued {
		e.queued = false
		s.run(e)
	}
}

// end kills the task's own processes, and leaves their children.
func (e *entry) end() {
	for process := range e.instances {
		process.Kill()
	}
}
