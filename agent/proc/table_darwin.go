package proc

import (
	"bytes"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ioctlPending = 0x4004667f // FIONREAD
	stateZombie  = 5          // SZOMB
)

func boundToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// MountedNoExec reports whether the path's file system forbids running programs.
func MountedNoExec(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.MNT_NOEXEC != 0
}

func table() []entry {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]entry, len(processes))
	for i := range processes {
		all[i] = entryOf(&processes[i])
	}
	return all
}

func lookUp(pid int) (entry, bool) {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return entry{}, false
	}
	return entryOf(process), true
}

func entryOf(process *unix.KinfoProc) entry {
	pid := int(process.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return entry{
		pid:     pid,
		parent:  int(process.Eproc.Ppid),
		session: session,
		start:   uint64(process.Proc.P_starttime.Nano()),
		zombie:  process.Proc.P_stat == stateZombie,
	}
}

func (e entry) age() time.Duration { return max(0, time.Since(time.Unix(0, int64(e.start)))) }

func environHas(pid int, pair string) bool {
	arguments, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(arguments, []byte("\x00"+pair+"\x00"))
}

// macOS has no way to adopt orphans, and no units: sessions and tags hold the tree.

func adoptOrphans()                 {}
func sharesJobUnit() func(int) bool { return func(int) bool { return false } }
