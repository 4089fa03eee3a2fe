package jobdir

import (
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

const (
	// logRecheckMillis is needed because NTFS may report writes to a file that
	// stays open, as the log does, only when they reach the disk.
	logRecheckMillis = 50
	// changeGap keeps a job that prints without pause from waking its observers
	// without pause. Changes within it are reported at its end.
	changeGap = 10 * time.Millisecond
)

// watch calls changed after each change to a directory's files, until stop. For
// a file, it watches the directory that holds it.
func watch(path string, isDir bool, changed func()) (stop func()) {
	recheck := uint32(windows.INFINITE)
	if !isDir {
		path, recheck = filepath.Dir(path), logRecheckMillis
	}
	stopped, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		return func() {}
	}
	changes, err := windows.FindFirstChangeNotification(path, false, windows.FILE_NOTIFY_CHANGE_FILE_NAME|windows.FILE_NOTIFY_CHANGE_LAST_WRITE)
	if err != nil {
		return func() { closeHandle(stopped) }
	}
	signaled := make(chan struct{})
	go func() {
		for {
			which, err := windows.WaitForMultipleObjects([]windows.Handle{stopped, changes}, false, recheck)
			if which == windows.WAIT_OBJECT_0+1 {
				err = windows.FindNextChangeNotification(changes)
			}
			if changed(); err != nil || which == windows.WAIT_OBJECT_0 {
				break
			}
			time.Sleep(changeGap)
		}
		_ = windows.FindCloseChangeNotification(changes)
		<-signaled
		closeHandle(stopped)
	}()
	return func() {
		_ = windows.SetEvent(stopped)
		close(signaled)
	}
}
