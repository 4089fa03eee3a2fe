package proc

import (
	"crypto/rand"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
)

const pipeBuffer = 64 << 10

var peekNamedPipe = host.Kernel32.NewProc("PeekNamedPipe")

// NewPipeName returns a name that nobody can have taken first.
func NewPipeName() string { return `\\.\pipe\jobmon-` + rand.Text() }

// Private returns attributes for an object of this process's user that besides
// only SYSTEM, Administrators and one more account can use. Inheritance is
// "OICI" for a directory.
func Private(account, inheritance string) (*windows.SecurityAttributes, error) {
	text := "O:" + host.SID() + "D:P"
	for i, sid := range []string{host.SID(), host.SystemSID, host.AdministratorsSID, account} {
		if i == 0 || sid != host.SID() {
			text += "(A;" + inheritance + ";FA;;;" + sid + ")"
		}
	}
	descriptor, err := windows.SecurityDescriptorFromString(text)
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor}, err
}

// NewPipeEnd makes the serving end of a Private named pipe, for overlapped use.
// Mode holds its direction, and whether it must be the first of its name.
func NewPipeEnd(name, account string, mode uint32) (windows.Handle, error) {
	private, err := Private(account, "")
	if err != nil {
		return 0, err
	}
	return windows.CreateNamedPipe(windows.StringToUTF16Ptr(name), mode|windows.FILE_FLAG_OVERLAPPED,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, windows.PIPE_UNLIMITED_INSTANCES, pipeBuffer, pipeBuffer, 0, private)
}

// Pipe returns a pipe whose read end takes deadlines. Its write end blocks, as
// programs expect of their output.
func Pipe() (r, w *os.File, err error) {
	name := NewPipeName()
	reader, err := NewPipeEnd(name, host.SID(), windows.PIPE_ACCESS_INBOUND|windows.FILE_FLAG_FIRST_PIPE_INSTANCE)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	writer, err := windows.CreateFile(windows.StringToUTF16Ptr(name), windows.GENERIC_WRITE|windows.FILE_READ_ATTRIBUTES, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		closeHandle(reader)
		return nil, nil, os.NewSyscallError("CreateFile", err)
	}
	return os.NewFile(uintptr(reader), name), os.NewFile(uintptr(writer), name), nil
}

// Pending returns the number of bytes that wait in a pipe.
func Pending(pipe *os.File) int {
	var waiting uint32
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(handle uintptr) {
			_, _, _ = peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&waiting)), 0)
		})
	}
	return int(waiting)
}
