package proc

import (
	"time"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

// Identify returns the process that has a PID now, or nil if there is none.
func Identify(pid int) (*marker.Sighted, error) {
	row, err := host.FindProcess(pid)
	if err != nil || row == nil || row.NumberOfThreads == 0 {
		return nil, err
	}
	created := windows.Filetime{LowDateTime: uint32(row.CreateTime), HighDateTime: uint32(row.CreateTime >> 32)}
	age := max(0, time.Since(time.Unix(0, created.Nanoseconds())))
	return &marker.Sighted{PID: pid, Start: uint64(row.CreateTime), Age: age}, nil
}
