package jobdir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// watch calls changed after each write to a file or to a directory's entries,
// until stop.
func watch(path string, _ bool, changed func()) (stop func()) {
	file, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	queue, err := unix.Kqueue()
	if err != nil {
		return func() { file.Close() }
	}
	_, _ = unix.Kevent(queue, []unix.Kevent_t{
		{Ident: uint64(file.Fd()), Filter: unix.EVFILT_VNODE, Flags: unix.EV_ADD | unix.EV_CLEAR, Fflags: unix.NOTE_WRITE},
		{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD | unix.EV_CLEAR},
	}, nil, nil)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		events := make([]unix.Kevent_t, 1)
		for {
			_, err := unix.Kevent(queue, nil, events, nil)
			if err != nil && !errors.Is(err, unix.EINTR) || events[0].Filter == unix.EVFILT_USER {
				return
			}
			changed()
		}
	}()
	return func() {
		if _, err := unix.Kevent(queue, []unix.Kevent_t{{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}}, nil, nil); err == nil {
			<-stopped
		}
		unix.Close(queue)
		file.Close()
	}
}
