package main

import (
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// lock fails if another process has locked the file. The lock lasts as long as this process.
func lock(path string) error {
	_, err := windows.CreateFile(must(windows.UTF16PtrFromString(path)), windows.GENERIC_READ, 0, nil, windows.OPEN_ALWAYS, 0, 0)
	if !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		check(err)
	}
	return err
}
