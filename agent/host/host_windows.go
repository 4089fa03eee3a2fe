package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// Kernel32 has the calls that x/sys lacks.
var Kernel32 = windows.NewLazySystemDLL("kernel32.dll")

var queryUnbiasedInterruptTime = Kernel32.NewProc("QueryUnbiasedInterruptTime")

// AsksForReboot reports whether a job that resumes asks for a restart by
// ending with this code.
func AsksForReboot(code uint32) bool { return MeansRebootDue(code) }

// MeansRebootDue reports whether the code is a success that needs a restart.
func MeansRebootDue(code uint32) bool {
	errno := syscall.Errno(code)
	return errno == windows.ERROR_SUCCESS_REBOOT_REQUIRED || errno == windows.ERROR_SUCCESS_REBOOT_INITIATED
}

// SystemProgram returns the path of one of Windows' own programs, whatever PATH says.
func SystemProgram(name string) string {
	dir, err := windows.GetSystemDirectory()
	if err != nil {
		dir = `C:\Windows\System32`
	}
	return filepath.Join(dir, name)
}

// readBootID joins the count of boots, which some hosts lack, to the creation
// time of the kernel's process. That is stored once, so unlike the boot time it
// stays as it is when the clock is set.
func readBootID() (string, error) {
	count, err := bootCount()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	created, kernelErr := kernelCreated()
	if kernelErr != nil {
		return "", kernelErr
	} else if err != nil && created == 0 {
		return "", fmt.Errorf("the registry has no BootId: %w", err)
	}
	return fmt.Sprintf("%d-%x", count, created), nil
}

func bootCount() (uint64, error) {
	const path = `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err != nil {
		return 0, err
	}
	defer key.Close()
	count, _, err := key.GetIntegerValue("BootId")
	return count, err
}

func kernelCreated() (int64, error) {
	const kernelPID = 4
	kernel, err := FindProcess(kernelPID)
	if kernel == nil {
		return 0, err
	}
	return kernel.CreateTime, nil
}

// FindProcess reads a row of the process table, which any user may. It returns
// nil if there is none.
func FindProcess(pid int) (*windows.SYSTEM_PROCESS_INFORMATION, error) {
	for size := uint32(256 << 10); ; size *= 2 {
		table := unsafe.Pointer(&make([]uint64, size/8)[0])
		err := windows.NtQuerySystemInformation(windows.SystemProcessInformation, table, size, nil)
		if errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot list processes: %w", err)
		}
		for row := (*windows.SYSTEM_PROCESS_INFORMATION)(table); ; row = (*windows.SYSTEM_PROCESS_INFORMATION)(unsafe.Add(unsafe.Pointer(row), row.NextEntryOffset)) {
			if row.UniqueProcessID == uintptr(pid) {
				return row, nil
			} else if row.NextEntryOffset == 0 {
				return nil, nil
			}
		}
	}
}

// uptime stands still while the host sleeps, as its jobs do.
func uptime() time.Duration {
	var ticks uint64
	_, _, _ = queryUnbiasedInterruptTime.Call(uintptr(unsafe.Pointer(&ticks))) // fails only for a nil pointer
	return time.Duration(ticks) * 100
}

// prepareTool gives the tool a console of its own, unseen and in the OEM code page.
func prepareTool(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

// Insist repeats a change to a file for as long as a virus scanner or an
// indexer is apt to hold it open.
func Insist(change func() error) error {
	deadline := time.Now().Add(3 * time.Second)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := change()
		busy := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_DIR_NOT_EMPTY)
		if !busy || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
