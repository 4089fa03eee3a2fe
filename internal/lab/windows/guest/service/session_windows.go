package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"jobmon/internal/lab/windows/guest"

	"golang.org/x/sys/windows"
)

var (
	kernel32      = windows.NewLazySystemDLL("kernel32.dll")
	attachConsole = kernel32.NewProc("AttachConsole")
	freeConsole   = kernel32.NewProc("FreeConsole")
	getOEMCP      = kernel32.NewProc("GetOEMCP")
)

type session struct {
	job      windows.Handle
	codePage uint32
}

// Open makes a session.
func (s *Service) Open(args guest.Session, id *int) (err error) {
	oem, _, _ := getOEMCP.Call()
	opened := &session{codePage: cmp.Or(args.CodePage, uint32(oem))}
	if args.Job != guest.NoJob {
		if opened.job, err = newJob(args.Job); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	*id, s.sessions[s.last] = s.last, opened
	return nil
}

// Close closes a session's job object.
func (s *Service) Close(id int, _ *bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	closing := s.sessions[id]
	delete(s.sessions, id)
	if closing == nil || closing.job == 0 {
		return nil
	}
	return windows.CloseHandle(closing.job)
}

func newJob(kind guest.JobKind) (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil || kind == guest.TaskJob {
		return job, err
	}
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return job, err
}

// consoles holds, for each code page, the id of a process that keeps a console open. Commands share
// these, because a console of its own would double the cost of each.
var consoles = struct {
	sync.Mutex
	holders map[uint32]int
}{holders: map[uint32]int{}}

// withConsole calls start while this process has a console in the code page, for a child to inherit.
func withConsole(page uint32, start func() error) error {
	consoles.Lock()
	defer consoles.Unlock()
	if consoles.holders[page] == 0 {
		holder, err := startHolder()
		if err != nil {
			return fmt.Errorf("make a console: %w", err)
		}
		consoles.holders[page] = holder
	}
	_, _, _ = freeConsole.Call()
	if ok, _, err := attachConsole.Call(uintptr(consoles.holders[page])); ok == 0 {
		return fmt.Errorf("attach a console: %w", err)
	}
	if err := errors.Join(windows.SetConsoleCP(page), windows.SetConsoleOutputCP(page)); err != nil {
		return fmt.Errorf("set code page %d: %w", page, err)
	}
	return start()
}

func startHolder() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	holder := exec.Command(self, "console")
	holder.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	ready, err := holder.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := holder.Start(); err != nil {
		return 0, err
	}
	defer ready.Close()
	_, err = io.ReadFull(ready, make([]byte, 1))
	return holder.Process.Pid, err
}

func holdConsole() {
	fmt.Println()
	for {
		windows.SleepEx(windows.INFINITE, false)
	}
}
