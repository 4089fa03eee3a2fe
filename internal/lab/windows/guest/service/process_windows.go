package main

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unsafe"

	"jobmon/internal/lab/windows/guest"

	"golang.org/x/sys/windows"
)

const (
	pipeSize = 64 << 10
	// backlog is how much output waits for the Linux side before the process blocks.
	backlog = 256 << 10
)

var errGone = errors.New("no such session or process")

type process struct {
	handle windows.Handle
	stdin  *os.File

	mu       sync.Mutex
	changed  *sync.Cond
	pending  guest.Event
	news     bool // pending differs from the last event
	pipes    int
	released bool
}

// Start starts a process.
func (s *Service) Start(args guest.Start, id *int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.sessions[args.Session]
	if in == nil {
		return errGone
	}
	p := &process{}
	p.changed = sync.NewCond(&p.mu)
	if err := withConsole(in.codePage, func() error { return p.start(args, in.job) }); err != nil {
		return err
	}
	s.last++
	*id, s.processes[s.last] = s.last, p
	return nil
}

func (p *process) start(args guest.Start, job windows.Handle) (err error) {
	startup := windows.StartupInfo{Cb: uint32(unsafe.Sizeof(windows.StartupInfo{})), Flags: windows.STARTF_USESTDHANDLES}
	var ours [3]*os.File
	for i, theirs := range []*windows.Handle{&startup.StdInput, &startup.StdOutput, &startup.StdErr} {
		if ours[i], *theirs, err = newPipe(i == 0); err != nil {
			return err
		}
		defer windows.CloseHandle(*theirs) //nolint:errcheck // The child has its own copy.
	}
	env := environment(args.Env)
	if args.Expand {
		args.CommandLine, args.Dir = expand(args.CommandLine, env), expand(args.Dir, env)
	}
	var info windows.ProcessInformation
	err = windows.CreateProcess(nil, wide(args.CommandLine), nil, nil, true,
		windows.CREATE_SUSPENDED|windows.CREATE_UNICODE_ENVIRONMENT,
		wide(strings.Join(env, "\x00")+"\x00"), wide(args.Dir), &startup, &info)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(info.Thread) //nolint:errcheck // It is only used below.
	// Wine ignores a priority class among the creation flags.
	if args.Priority != 0 {
		if err := windows.SetPriorityClass(info.Process, args.Priority); err != nil {
			return err
		}
	}
	if job != 0 {
		if err := windows.AssignProcessToJobObject(job, info.Process); err != nil {
			return err
		}
	}
	if _, err := windows.ResumeThread(info.Thread); err != nil {
		return err
	}
	p.handle, p.stdin, p.pipes = info.Process, ours[0], 2
	go p.collect(ours[1], &p.pending.Stdout)
	go p.collect(ours[2], &p.pending.Stderr)
	go p.await()
	return nil
}

func newPipe(childReads bool) (ours *os.File, theirs windows.Handle, err error) {
	var here windows.Handle
	if err := windows.CreatePipe(&here, &theirs, nil, pipeSize); err != nil {
		return nil, 0, err
	}
	if childReads {
		here, theirs = theirs, here
	}
	return os.NewFile(uintptr(here), "pipe"), theirs,
		windows.SetHandleInformation(theirs, windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT)
}

func wide(s string) *uint16 { return &utf16.Encode([]rune(s + "\x00"))[0] }

func environment(extra []string) []string {
	env := os.Environ()
	for _, entry := range extra {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(strings.ToUpper(old), name+"=") }), entry)
	}
	return env
}

func expand(text string, env []string) string {
	return regexp.MustCompile(`%[^%]+%`).ReplaceAllStringFunc(text, func(reference string) string {
		for _, entry := range env {
			if name, value, _ := strings.Cut(entry, "="); strings.EqualFold("%"+name+"%", reference) {
				return value
			}
		}
		return reference
	})
}

func (p *process) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.news = true
	p.changed.Broadcast()
}

func (p *process) collect(pipe *os.File, into *[]byte) {
	defer pipe.Close()
	buffer := make([]byte, pipeSize)
	for more := true; more; {
		n, err := pipe.Read(buffer)
		p.update(func() {
			for len(*into) >= backlog && !p.released {
				p.changed.Wait()
			}
			*into = append(*into, buffer[:n]...)
			if more = err == nil && !p.released; !more {
				p.pipes--
				p.pending.Drained = p.pipes == 0
			}
		})
	}
}

func (p *process) await() {
	var code uint32
	_, _ = windows.WaitForSingleObject(p.handle, windows.INFINITE)
	_ = windows.GetExitCodeProcess(p.handle, &code)
	p.update(func() {
		p.pending.Exited, p.pending.ExitCode = true, code
		_ = windows.CloseHandle(p.handle)
	})
}

func (s *Service) with(id int, do func(*process) error) error {
	s.mu.Lock()
	p := s.processes[id]
	s.mu.Unlock()
	if p == nil {
		return errGone
	}
	return do(p)
}

// Next waits until a process writes, closes its output or exits.
func (s *Service) Next(id int, event *guest.Event) error {
	return s.with(id, func(p *process) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		for !p.news && !p.released {
			p.changed.Wait()
		}
		if p.released {
			return errGone
		}
		*event = p.pending
		p.pending.Stdout, p.pending.Stderr, p.news = nil, nil, false
		p.changed.Broadcast()
		return nil
	})
}

// Write blocks until the input is in the process's pipe.
func (s *Service) Write(args guest.Write, _ *bool) error {
	return s.with(args.Process, func(p *process) error {
		if len(args.Data) > 0 {
			if _, err := p.stdin.Write(args.Data); err != nil {
				return err
			}
		}
		if args.Close {
			_ = p.stdin.Close()
		}
		return nil
	})
}

// Kill ends a process, but not its children.
func (s *Service) Kill(id int, _ *bool) error {
	return s.with(id, func(p *process) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.pending.Exited {
			return nil
		}
		return windows.TerminateProcess(p.handle, uint32(windows.STATUS_CONTROL_C_EXIT))
	})
}

// Release forgets a process and closes its pipes. The process may live on.
func (s *Service) Release(id int, _ *bool) error {
	return s.with(id, func(p *process) error {
		s.mu.Lock()
		delete(s.processes, id)
		s.mu.Unlock()
		p.update(func() { p.released = true })
		go p.stdin.Close() // It waits for a blocked write.
		return nil
	})
}
