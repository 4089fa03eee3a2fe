//go:build unix

package main

import "syscall"

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// lock fails if another process has locked the file. The lock lasts as long as this process.
func lock(path string) error {
	fd := must(syscall.Open(path, syscall.O_RDONLY|syscall.O_CREAT|syscall.O_CLOEXEC, 0o644))
	return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
}
