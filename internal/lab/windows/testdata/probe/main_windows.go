// Command probe lets the lab's tests see a host from inside.
package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func main() {
	switch verb, args := os.Args[1], os.Args[2:]; verb {
	case "cat":
		must(io.Copy(os.Stdout, os.Stdin))
	case "args":
		fmt.Printf("%q", args)
	case "exit":
		os.Exit(int(must(strconv.ParseUint(args[0], 0, 32))))
	case "hold": // Makes a file that cannot be opened while this process lives.
		must(os.Create(args[0]))
		time.Sleep(time.Hour)
	case "held":
		_, err := windows.CreateFile(windows.StringToUTF16Ptr(args[0]), windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, 0, 0)
		fmt.Print(err == windows.ERROR_SHARING_VIOLATION)
	case "child", "breakaway":
		child := exec.Command(must(os.Executable()), args...)
		if verb == "breakaway" {
			child.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_BREAKAWAY_FROM_JOB}
		}
		must(0, child.Start())
	case "elevated":
		fmt.Print(windows.GetCurrentProcessToken().IsElevated())
	case "describe":
		text := fmt.Sprintf("%s %q %#x", must(os.Getwd()), os.Getenv("CALLER"), must(windows.GetPriorityClass(windows.CurrentProcess())))
		must(0, os.WriteFile(args[0], []byte(text), 0o600))
	case "volatile": // Prints whether the key was there already.
		var key syscall.Handle
		var disposition uint32
		_, _, _ = windows.NewLazySystemDLL("advapi32").NewProc("RegCreateKeyExW").Call(uintptr(registry.LOCAL_MACHINE),
			uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(`SOFTWARE\Volatile`))), 0, 0, 1, registry.READ, 0,
			uintptr(unsafe.Pointer(&key)), uintptr(unsafe.Pointer(&disposition)))
		fmt.Print(disposition == 2)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
