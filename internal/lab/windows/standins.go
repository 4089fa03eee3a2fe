package windows

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"strconv"
	"strings"
	"time"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

// pendingShutdown is a shutdown that has been scheduled and not aborted.
type pendingShutdown struct{ restart bool }

// serveStandIns answers schtasks.exe, shutdown.exe and wevtutil.exe. They prove themselves
// with a key, since any local user can reach the port.
func (h *Host) serveStandIns() error {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return err
	}
	h.closers = append(h.closers, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go h.answer(conn)
		}
	}()
	return write(h.Path(guest.AddressFile), listener.Addr().String()+" "+h.standInKey)
}

func (h *Host) answer(conn net.Conn) {
	defer conn.Close()
	var call guest.Call
	if json.NewDecoder(conn).Decode(&call) != nil || call.Key != h.standInKey {
		return
	}
	run := h.scheduler.Schtasks
	switch call.Program {
	case "shutdown.exe":
		run = h.shutdownExe
	case "wevtutil.exe":
		run = h.wevtutilExe
	}
	_ = json.NewEncoder(conn).Encode(run(call))
}

func (h *Host) shutdownExe(call guest.Call) guest.Reply {
	fail := func(code int, text string) guest.Reply {
		return guest.Reply{Stderr: fmt.Sprintf("%s(%d)\r\n", text, code), ExitCode: code}
	}
	verb, seconds := "", uint64(30)
	for i := 0; i < len(call.Args); i++ {
		var err error
		switch option := strings.ToLower(strings.Replace(call.Args[i], "-", "/", 1)); {
		case verb == "" && (option == "/r" || option == "/s" || option == "/a"):
			verb = option
		case option == "/t" && i+1 < len(call.Args):
			i++
			seconds, err = strconv.ParseUint(call.Args[i], 10, 28)
		case (option == "/c" || option == "/d") && i+1 < len(call.Args):
			i++
		case option != "/f":
			err = strconv.ErrSyntax
		}
		if err != nil {
			return fail(87, "The parameter is incorrect.")
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case verb == "":
		return fail(87, "The parameter is incorrect.")
	case verb == "/a" && h.shutdown == nil:
		return fail(1116, "No shutdown was in progress.")
	case verb == "/a":
		h.shutdown, h.lastEvent = nil, event{shutdownAborted, time.Now()}
	case h.shutdown != nil:
		return fail(1190, "A system shutdown has already been scheduled.")
	case h.Up():
		pending := &pendingShutdown{restart: verb == "/r"}
		h.shutdown, h.lastEvent = pending, event{shutdownRequested, time.Now()}
		time.AfterFunc(time.Duration(seconds)*time.Second+h.settings.Load().ShutdownLag, func() { h.carryOut(pending) })
	}
	return guest.Reply{}
}

func (h *Host) carryOut(pending *pendingShutdown) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shutdown != pending {
		return
	}
	h.stop((*wine.Machine).ShutDown)
	if pending.restart && !h.settings.Load().HoldDown {
		if err := h.boot(); err != nil {
			log.Printf("restart the Windows host: %v", err)
		}
	}
}
