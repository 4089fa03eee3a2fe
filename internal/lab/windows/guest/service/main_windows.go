// Command service is the first process of a lab host. It starts all others for the Linux side,
// which calls it with net/rpc over its standard input and output.
package main

import (
	"io"
	"net/rpc"
	"os"
	"sync"
	"unsafe"

	"jobmon/internal/lab/windows/guest"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func main() {
	if len(os.Args) > 1 {
		holdConsole()
		return
	}
	if err := rpc.Register(&Service{sessions: map[int]*session{}, processes: map[int]*process{}}); err != nil {
		panic(err)
	}
	rpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{exitAtEnd{os.Stdin}, os.Stdout})
}

// exitAtEnd ends the service with its input. net/rpc would first wait for calls that may never return.
type exitAtEnd struct{ io.Reader }

func (r exitAtEnd) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		os.Exit(0)
	}
	return n, nil
}

// Service holds the sessions and processes that the Linux side knows by number.
type Service struct {
	mu        sync.Mutex
	last      int
	sessions  map[int]*session
	processes map[int]*process
}

// Boot records the boot's number where Windows does, and takes the token that all processes inherit.
func (s *Service) Boot(boot guest.Boot, _ *bool) error {
	if boot.Elevated {
		if err := elevate(); err != nil {
			return err
		}
	}
	const path = `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`
	key, _, err := registry.CreateKey(registry.LOCAL_MACHINE, path, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return key.SetDWordValue("BootId", boot.ID)
}

// elevate swaps the limited token that Wine starts with for the full one linked to it.
func elevate() error {
	full, err := windows.GetCurrentProcessToken().GetLinkedToken()
	if err != nil {
		return err
	}
	defer full.Close()
	access := struct{ token, thread windows.Handle }{token: windows.Handle(full)}
	return windows.NtSetInformationProcess(windows.CurrentProcess(), windows.ProcessAccessToken, unsafe.Pointer(&access), uint32(unsafe.Sizeof(access)))
}

// Crash ends the service with a failure, at which the Linux side kills everything at once.
func (s *Service) Crash(bool, *bool) error {
	os.Exit(1)
	return nil
}
