package proc

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

const attributeJobList = 0x0002000d // PROC_THREAD_ATTRIBUTE_JOB_LIST

// sshdHandles describes the login's standard handles to OpenSSH's own programs.
// An ssh.exe that has other handles hangs on it, as under git.
const sshdHandles = "c28fc6f98a2c44abbbd89d6a3037d0d9_POSIX_FD_STATE"

type treeOS struct {
	// job holds the tree, and kills it if this process dies before Release.
	job     windows.Handle
	release sync.Once
}

// MountedNoExec is false: Windows has no such mounts.
func MountedNoExec(string) bool { return false }

// StartJob starts the one command that a supervisor is for.
func StartJob(command Command) (*Tree, error) {
	host.EndAtShutdown(host.SupervisorsTurn)
	// A login may ignore Ctrl-C, and the job would inherit that.
	_, _, _ = setConsoleCtrlHandler.Call(0, 0)
	return Start(command)
}

// Start starts a command in a job object and an unseen console of its own. An
// error says in a user's terms why it could not start.
func Start(command Command) (*Tree, error) {
	path, err := Find(command.Args[0], command.Dir, command.Env)
	if err != nil {
		return nil, err
	}
	program, line, err := commandLine(path, command.Args[1:])
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(filepath.Base(program), "cmd.exe") && strings.HasPrefix(command.Dir, `\\`) {
		return nil, marker.Refusef("cmd.exe cannot start in %s, and would run the command in the Windows directory", command.Dir).
			WithHint("choose a --dir on a drive, and use pushd in the script")
	}
	command.Env = command.Env.Without(sshdHandles)
	if strings.EqualFold(program, powerShell()) {
		command.Env = forWindowsPowerShell(command.Env)
	}
	tree := &Tree{Done: make(chan struct{})}
	if tree.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, err
	}
	// A crash must end the process, not wait on a dialog that nobody sees.
	err = limit(tree.job, windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE|windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION)
	var started windows.ProcessInformation
	if err == nil {
		started, err = createInJob(tree.job, program, line, command)
	}
	if err != nil {
		closeHandle(tree.job)
		return nil, explainStart(command.Args[0], err)
	}
	closeHandle(started.Thread)
	tree.Root = marker.Process{PID: int(started.ProcessId), Start: createdAt(started.Process)}
	go func() {
		defer closeHandle(started.Process)
		_, err := windows.WaitForSingleObject(started.Process, windows.INFINITE)
		if err = errors.Join(err, windows.GetExitCodeProcess(started.Process, &tree.Exit.Code)); err != nil {
			panic(err) // without the code there is no true result to record
		}
		close(tree.Done)
	}()
	return tree, nil
}

// Release lets what the command left behind live on.
func (t *Tree) Release() {
	t.release.Do(func() {
		if limit(t.job, 0) == nil {
			closeHandle(t.job)
		}
	})
}

func limit(job windows.Handle, flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	if ok, _, err := setInformationJobObject.Call(uintptr(job), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits)); ok == 0 {
		return err
	}
	return nil
}

// createInJob leaves no instant in which the process exists outside the job.
func createInJob(job windows.Handle, program, line string, command Command) (started windows.ProcessInformation, err error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return started, err
	}
	defer stdin.Close()
	handles, self := make([]windows.Handle, 3), windows.CurrentProcess()
	for i, file := range []*os.File{stdin, command.Stdout, command.Stderr} {
		if err := windows.DuplicateHandle(self, windows.Handle(file.Fd()), self, &handles[i], 0, true, windows.DUPLICATE_SAME_ACCESS); err != nil {
			return started, err
		}
		defer closeHandle(handles[i])
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return started, err
	}
	defer attributes.Delete()
	wideProgram, programErr := windows.UTF16PtrFromString(program)
	wideLine, lineErr := windows.UTF16PtrFromString(line)
	wideDir, dirErr := windows.UTF16PtrFromString(command.Dir)
	if command.Dir == "" {
		wideDir = nil
	}
	err = errors.Join(programErr, lineErr, dirErr,
		attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&handles[0]), uintptr(len(handles))*unsafe.Sizeof(job)),
		attributes.Update(attributeJobList, unsafe.Pointer(&job), unsafe.Sizeof(job)))
	if err != nil {
		return started, err
	}
	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List()}
	startup.Cb, startup.Flags = uint32(unsafe.Sizeof(startup)), windows.STARTF_USESTDHANDLES
	startup.StdInput, startup.StdOutput, startup.StdErr = handles[0], handles[1], handles[2]
	const flags = windows.CREATE_NO_WINDOW | windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	err = windows.CreateProcess(wideProgram, wideLine, nil, nil, true, flags, environmentBlock(command.Env), wideDir, &startup.StartupInfo, &started)
	return started, err
}

// environmentBlock sorts by name without regard to case, as CreateProcess wants.
func environmentBlock(env Env) *uint16 {
	name := func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		return strings.ToUpper(name)
	}
	sorted := slices.Clone(env)
	slices.SortFunc(sorted, func(a, b string) int { return strings.Compare(name(a), name(b)) })
	return &utf16.Encode([]rune(strings.Join(sorted, "\x00") + "\x00\x00"))[0]
}

func createdAt(process windows.Handle) uint64 {
	var created, other windows.Filetime
	_ = windows.GetProcessTimes(process, &created, &other, &other, &other) // the handle has all rights
	return uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
}

func closeHandle(handle windows.Handle) { _ = windows.CloseHandle(handle) }
