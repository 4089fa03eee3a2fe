package capture

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on a part of a file. It promises nothing,
// and leaves a failure for the next sync to report.
func startWriteback(file *os.File, offset, length int64) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE) })
	}
}
