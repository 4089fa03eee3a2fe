package service

import (
	"io"
	"os"
)

// maxLog is the size at which a log becomes the one older log.
const maxLog = 10 << 20

// LogFile returns a writer that appends to a private file of bounded size.
func LogFile(path string) (io.Writer, error) {
	_, err := logFile(path).Write(nil)
	return logFile(path), err
}

type logFile string

func (l logFile) Write(line []byte) (int, error) {
	path := string(l)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".1") // the line matters more than the limit
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}
