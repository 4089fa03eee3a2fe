package windows

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"jobmon/internal/lab/windows/guest"
)

// The events that User32 writes to the System log.
const (
	shutdownRequested = 1074
	shutdownAborted   = 1075
)

type event struct {
	id int
	at time.Time
}

// newestEventQuery is the one use of wevtutil.exe that the lab knows. It yields
// the event ids, and their greatest age in milliseconds.
var newestEventQuery = regexp.MustCompile(`^qe System /q:\*\[System\[Provider\[@Name='User32'\] and \((.*)\) and ` +
	`TimeCreated\[timediff\(@SystemTime\) <= (\d+)\]\]\] /c:1 /rd:true /f:xml$`)

func (h *Host) wevtutilExe(call guest.Call) guest.Reply {
	query := newestEventQuery.FindStringSubmatch(strings.Join(call.Args, " "))
	if query == nil {
		return guest.Reply{Stderr: "The specified query is invalid.\r\n", ExitCode: 15001}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest, _ := time.ParseDuration(query[2] + "ms")
	if time.Since(h.lastEvent.at) > oldest || !strings.Contains(query[1], fmt.Sprint("EventID=", h.lastEvent.id)) {
		return guest.Reply{}
	}
	return guest.Reply{Stdout: fmt.Sprintf("<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"+
		"<Provider Name='User32'/><EventID Qualifiers='32768'>%d</EventID></System></Event>\r\n", h.lastEvent.id)}
}
