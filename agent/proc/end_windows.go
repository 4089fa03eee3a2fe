package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

// The agent's commands that this package gives to other processes.
const (
	// VerbInterrupt PID calls Interrupt.
	VerbInterrupt = "interrupt"
	// VerbGuard COMMAND... calls AwaitDeath, then runs the agent's command.
	VerbGuard = "guard"
)

const (
	// killPatience is how long a killed process may take to go. One that waits
	// on a dead disk or share never does.
	killPatience = 5 * time.Second
	rescanEvery  = 20 * time.Millisecond
)

var (
	attachConsole             = host.Kernel32.NewProc("AttachConsole")
	setConsoleCtrlHandler     = host.Kernel32.NewProc("SetConsoleCtrlHandler")
	setInformationJobObject   = host.Kernel32.NewProc("SetInformationJobObject")
	queryInformationJobObject = host.Kernel32.NewProc("QueryInformationJobObject")
)

// Alive reports whether that very process still runs. The caller has checked
// that it belongs to this boot.
func Alive(process marker.Process) bool {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(process.PID))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return false
	} else if err != nil {
		// It is another account's. If the table cannot be read either, it is not proved gone.
		row, err := host.FindProcess(process.PID)
		return err != nil || row != nil && uint64(row.CreateTime) == process.Start && row.NumberOfThreads > 0
	}
	defer closeHandle(handle)
	state, _ := windows.WaitForSingleObject(handle, 0)
	return state != windows.WAIT_OBJECT_0 && createdAt(handle) == process.Start
}

// End sends Ctrl-C to the tree's console, and after the grace period kills the
// tree. A command with no console cannot be asked, and is killed at once. It
// returns the number of processes that could not be ended.
func (t *Tree) End(grace time.Duration) int {
	if grace > 0 && Alive(t.Root) && t.interrupt() == nil {
		until(grace, func() bool { return t.members() == 0 })
	}
	_ = windows.TerminateJobObject(t.job, uint32(windows.STATUS_CONTROL_C_EXIT))
	until(killPatience, func() bool { return t.members() == 0 })
	return t.members()
}

func (t *Tree) members() int {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		times                                [4]int64
		pageFaults, total, active, overLimit uint32
	}
	_, _, _ = queryInformationJobObject.Call(uintptr(t.job), windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), unsafe.Sizeof(accounting), 0)
	return int(accounting.active)
}

// OwnJobLimits returns the limit flags of the innermost job object that holds
// this process, or 0.
func OwnJobLimits() uint32 {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	_, _, _ = queryInformationJobObject.Call(0, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits), 0)
	return limits.BasicLimitInformation.LimitFlags
}

func until(patience time.Duration, done func() bool) {
	for deadline := time.Now().Add(patience); !done() && time.Now().Before(deadline); {
		time.Sleep(rescanEvery)
	}
}

// interrupt goes through a second process, because only one that shares a
// console can send Ctrl-C to it.
func (t *Tree) interrupt() error {
	agent, err := os.Executable()
	if err != nil {
		return err
	}
	helper := withoutConsole(agent, VerbInterrupt, strconv.Itoa(t.Root.PID))
	if err := helper.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(killPatience, func() { _ = helper.Process.Kill() }).Stop()
	return helper.Wait()
}

// Interrupt sends Ctrl-C to all that shares a process's console. If that is
// cmd.exe it is killed first: with no input to answer "Terminate batch job?",
// it may go on to the next line.
func Interrupt(pid string) error {
	number, err := strconv.ParseUint(pid, 10, 32)
	if err != nil {
		return err
	}
	if ok, _, err := attachConsole.Call(uintptr(number)); ok == 0 {
		return err
	}
	_, _, _ = setConsoleCtrlHandler.Call(0, 1)
	if row, _ := host.FindProcess(int(number)); row != nil && strings.EqualFold(row.ImageName.String(), "cmd.exe") {
		if shell, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(number)); err == nil {
			_ = windows.TerminateProcess(shell, uint32(windows.STATUS_CONTROL_C_EXIT))
			closeHandle(shell)
		}
	}
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0)
}

func withoutConsole(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
	return cmd
}

// EndRemains waits for the end of a tree whose supervisor has died. Its job
// object has already killed it.
func EndRemains(root marker.Process, _ bool) {
	until(killPatience, func() bool { return root.PID == 0 || !Alive(root) })
}

// Guard arranges that one of the agent's commands runs if this process dies
// before it calls dismiss.
func Guard(env Env, command ...string) (dismiss func(), err error) {
	guard := withoutConsole(command[0], append([]string{VerbGuard}, command[1:]...)...)
	guard.Env = env
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = guard.Process.Kill()
		_ = guard.Wait()
		lifeline.Close()
	}, nil
}

// AwaitDeath returns in a guard when the process that it guards has died.
func AwaitDeath() {
	host.EndAtShutdown(host.GuardsTurn)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
