package jobdir

import (
	"encoding/binary"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// inotify is shared by all watches, because a user may have only 128 instances.
var inotify struct {
	sync.Mutex
	fd       int
	watchers map[int]map[*func()]bool
}

// watch calls changed after each change, until stop. A directory changes when
// a file is renamed into it, or closed after writing: the log, which stays
// open, wakes nobody who waits for news.
func watch(path string, isDir bool, changed func()) (stop func()) {
	inotify.Lock()
	defer inotify.Unlock()
	if inotify.watchers == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return func() {}
		}
		inotify.fd, inotify.watchers = fd, map[int]map[*func()]bool{}
		go dispatch(os.NewFile(uintptr(fd), "inotify"))
	}
	mask := uint32(unix.IN_MODIFY)
	if isDir {
		mask = unix.IN_MOVED_TO | unix.IN_CLOSE_WRITE | unix.IN_DELETE
	}
	id, err := unix.InotifyAddWatch(inotify.fd, path, mask)
	if err != nil {
		return func() {}
	}
	if inotify.watchers[id] == nil {
		inotify.watchers[id] = map[*func()]bool{}
	}
	inotify.watchers[id][&changed] = true
	return func() {
		inotify.Lock()
		defer inotify.Unlock()
		if delete(inotify.watchers[id], &changed); len(inotify.watchers[id]) == 0 {
			delete(inotify.watchers, id)
			_, _ = unix.InotifyRmWatch(inotify.fd, uint32(id))
		}
	}
}

func dispatch(events *os.File) {
	buffer := make([]byte, 4096)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		inotify.Lock()
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, nameLength := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[12:])
			for changed := range inotify.watchers[int(id)] {
				(*changed)()
			}
			rest = rest[unix.SizeofInotifyEvent+nameLength:]
		}
		inotify.Unlock()
	}
}
