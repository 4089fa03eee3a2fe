package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const ioctlPending = unix.TIOCINQ

// UnitPrefix begins the name of each systemd unit that holds one job.
const UnitPrefix = "jobmon-job-"

func boundToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// MountedNoExec reports whether the path's file system forbids running programs.
func MountedNoExec(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Flags&unix.ST_NOEXEC != 0
}

func table() []entry {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var all []entry
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			if e, ok := lookUp(pid); ok {
				all = append(all, e)
			}
		}
	}
	return all
}

func procFile(pid int, name string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return content
}

func lookUp(pid int) (entry, bool) {
	// The fields of proc_pid_stat(5) from the third on follow the name, which
	// may itself hold spaces and brackets.
	stat := procFile(pid, "stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return entry{}, false
	}
	// A leader that ended before its other threads shows as a zombie too.
	e := entry{pid: pid, zombie: (fields[0] == "Z" || fields[0] == "X") && fields[17] == "1"}
	e.parent, _ = strconv.Atoi(fields[1])
	e.session, _ = strconv.Atoi(fields[3])
	e.start, _ = strconv.ParseUint(fields[19], 10, 64)
	return e, true
}

// age relies on start being in hundredths of a second since boot.
func (e entry) age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	return max(0, time.Duration(now.Nano())-time.Duration(e.start)*10*time.Millisecond)
}

func environHas(pid int, pair string) bool {
	return slices.Contains(strings.Split(string(procFile(pid, "environ")), "\x00"), pair)
}

// ControlGroup returns the path of the systemd unit that holds a process, or
// "". A kernel may have both hierarchies, of which systemd uses one.
func ControlGroup(pid int) (path string) {
	for line := range strings.Lines(string(procFile(pid, "cgroup"))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || !strings.Contains(fields[2], ".scope") && !strings.Contains(fields[2], ".service") {
			continue
		}
		switch fields[1] {
		case "":
			return fields[2]
		case "name=systemd":
			path = fields[2]
		}
	}
	return path
}

// sharesJobUnit returns a test for processes in this process's unit, if that
// unit was made for a job.
func sharesJobUnit() func(pid int) bool {
	own := ControlGroup(os.Getpid())
	isJobUnit := strings.HasPrefix(own[strings.LastIndexByte(own, '/')+1:], UnitPrefix)
	return func(pid int) bool { return isJobUnit && ControlGroup(pid) == own }
}
