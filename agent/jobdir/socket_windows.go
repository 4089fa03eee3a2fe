package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/agent/proc"
)

// busyPatience is how long a listener may take to offer its pipe again.
const busyPatience = 5 * time.Second

// owner returns the account of the user who launched the job.
func (d *Dir) owner() (string, error) {
	_, security, err := inspect(d.Path)
	if err != nil {
		return "", err
	}
	return ownerIn(security), nil
}

// Listen opens a channel that only the job's owner, SYSTEM and Administrators
// can reach. It is a named pipe, whose random name is left in the directory.
// What crosses it never touches the disk.
func (d *Dir) Listen(name string) (net.Listener, error) {
	owner, err := d.owner()
	if err != nil {
		return nil, err
	}
	l := &pipeListener{name: proc.NewPipeName(), owner: owner}
	if l.next, err = proc.NewPipeEnd(l.name, owner, windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_FIRST_PIPE_INSTANCE); err != nil {
		return nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	l.remove = func() { _ = d.root.Remove(name + socketSuffix) }
	if err := d.overwrite(name+socketSuffix, []byte(l.name), false); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// A pipeListener always has an end open, so that its name is never free.
type pipeListener struct {
	name, owner string
	remove      func()

	mu sync.Mutex
	// next is the end that the next client gets; 0 once the listener is closed.
	next windows.Handle
}

// Accept is for one goroutine at a time.
func (l *pipeListener) Accept() (net.Conn, error) {
	event, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return nil, err
	}
	defer closeHandle(event)
	// The system writes to it later, so it must not be on a stack that can move.
	waiting := onHeap(windows.Overlapped{HEvent: event})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == 0 {
		return nil, net.ErrClosed
	}
	if err = windows.ConnectNamedPipe(l.next, waiting); errors.Is(err, windows.ERROR_IO_PENDING) {
		l.mu.Unlock()
		_, err = windows.WaitForSingleObject(event, windows.INFINITE)
		l.mu.Lock()
		if l.next == 0 {
			return nil, net.ErrClosed
		}
		err = cmp.Or(err, windows.GetOverlappedResult(l.next, waiting, new(uint32), false))
	}
	// These two mean that a client came first, and perhaps has left again.
	if err != nil && !errors.Is(err, windows.ERROR_PIPE_CONNECTED) && !errors.Is(err, windows.ERROR_NO_DATA) {
		return nil, os.NewSyscallError("ConnectNamedPipe", err)
	}
	another, err := proc.NewPipeEnd(l.name, l.owner, windows.PIPE_ACCESS_DUPLEX)
	if err != nil {
		return nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	conn := pipeConn{os.NewFile(uintptr(l.next), l.name)}
	l.next = another
	return conn, nil
}

//go:noinline
func onHeap[T any](value T) *T { return &value }

func (l *pipeListener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next != 0 {
		l.remove()
		_ = windows.CancelIoEx(l.next, nil)
		closeHandle(l.next)
		l.next = 0
	}
	return nil
}

func (l *pipeListener) Addr() net.Addr { return nil }

type pipeConn struct{ *os.File }

func (pipeConn) LocalAddr() net.Addr  { return nil }
func (pipeConn) RemoteAddr() net.Addr { return nil }

// Dial connects to what Listen opened. Anyone can take the name of a pipe whose
// listener has died, so its owner is checked, and it may not act as this user.
func (d *Dir) Dial(name string) (net.Conn, error) {
	pipeName, err := d.root.ReadFile(name + socketSuffix)
	if err != nil {
		return nil, err
	}
	owner, err := d.owner()
	if err != nil {
		return nil, err
	}
	pipe, err := openPipe(string(pipeName))
	if err != nil {
		return nil, err
	}
	security, err := windows.GetSecurityInfo(pipe, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err == nil && !trusted(ownerIn(security), owner) && ownerIn(security) != host.SID() {
		err = fmt.Errorf("the job's pipe belongs to another user (%s)", ownerIn(security))
	}
	if err != nil {
		closeHandle(pipe)
		return nil, err
	}
	return pipeConn{os.NewFile(uintptr(pipe), string(pipeName))}, nil
}

func openPipe(name string) (windows.Handle, error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	const flags = windows.FILE_FLAG_OVERLAPPED | windows.SECURITY_SQOS_PRESENT | windows.SECURITY_ANONYMOUS
	for deadline := time.Now().Add(busyPatience); ; time.Sleep(2 * time.Millisecond) {
		pipe, err := windows.CreateFile(wide, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, flags, 0)
		if !errors.Is(err, windows.ERROR_PIPE_BUSY) || time.Now().After(deadline) {
			return pipe, err
		}
	}
}
