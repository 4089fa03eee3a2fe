//go:build unix

package proc

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"jobmon/agent/host"
	"jobmon/marker"
)

// tagVariable marks the members of a tree that have left its session.
const tagVariable = "JOBMON_TREE"

type treeOS struct {
	// adopts is true if the orphans that this process adopts belong to the tree.
	adopts bool
}

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// CouldNotStart reports whether a Shell command ended because its program
// could not be started.
func CouldNotStart(exit Exit) bool { return exit.Code == 126 || exit.Code == 127 }

// Pipe returns a pipe whose read end takes deadlines.
func Pipe() (r, w *os.File, err error) { return os.Pipe() }

// Pending returns the number of bytes that wait in a pipe.
func Pending(pipe *os.File) (count int) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			waiting, _ := unix.IoctlGetInt(int(fd), ioctlPending)
			count = int(int32(waiting))
		})
	}
	return count
}

// StartJob starts the one command that a supervisor is for. Processes that
// lose their parent stay in its tree, where the system can arrange that.
func StartJob(command Command) (*Tree, error) {
	adoptOrphans()
	tree, err := Start(command)
	if err == nil {
		tree.adopts = true
	}
	return tree, err
}

// Start starts a command in a session of its own. An error says in a user's
// terms why it could not start.
func Start(command Command) (*Tree, error) {
	if _, err := os.Stat(command.Dir); err != nil {
		return nil, marker.Refusef("cannot enter the working directory: %v", err)
	}
	path, err := Find(command.Args[0], command.Dir, command.Env)
	if err != nil {
		return nil, err
	}
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	tree := &Tree{Done: make(chan struct{}), Root: marker.Process{Tag: marker.NewID()}}
	attr := &os.ProcAttr{
		Dir:   command.Dir,
		Env:   command.Env.With(tagVariable+"="+tree.Root.Tag, "PWD="+command.Dir),
		Files: []*os.File{stdin, command.Stdout, command.Stderr},
		Sys:   boundToParent(),
	}
	started := make(chan error)
	go func() {
		// The parent-death signal is tied to the thread that forked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		process, forget, err := host.StartOwnChild(func() (*os.Process, error) {
			return os.StartProcess(path, command.Args, attr)
		})
		if err != nil {
			started <- explainStart(command.Args[0], within(command.Dir, path), err)
			return
		}
		tree.Root.PID = process.Pid
		if entry, ok := lookUp(process.Pid); ok {
			tree.Root.Start = entry.start
		}
		started <- nil
		tree.Exit = wait(process)
		forget()
		close(tree.Done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return tree, nil
}

func wait(process *os.Process) Exit {
	state, err := process.Wait()
	if err != nil {
		// Nothing else collects a child that Start made. Without its status there
		// is no true result to record.
		panic(err)
	}
	status := state.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		name := unix.SignalName(status.Signal())
		if name == "" {
			name = status.Signal().String()
		}
		return Exit{Signal: name}
	}
	return Exit{Code: uint32(status.ExitStatus())}
}

// Release lets what the command left behind live on.
func (t *Tree) Release() {}
