package wine

import (
	"fmt"
	"io"
	"net/rpc"
	"time"
	"unicode/utf16"

	"jobmon/internal/lab/windows/guest"
)

// bootScript is the first process of a PID namespace, so every Windows process ends with it.
// Wine's server saves the registry when it gets SIGTERM.
const bootScript = `cd /host/prefix/drive_c
WINEDLLOVERRIDES="$WINEDLLOVERRIDES;wevtutil.exe=n"
wineserver64 -p </dev/null >&2
wine64 'C:\lab\service.exe'
if [ $? = 0 ]; then wineserver64 -k15; wineserver64 -w; fi`

// bootPatience is long because only a broken boot spends it.
const bootPatience = 2 * time.Minute

// Machine is one boot of a sandbox's Windows.
type Machine struct {
	daemon *Daemon
	client *rpc.Client
}

// Boot starts Windows.
func (s *Sandbox) Boot(boot guest.Boot) (*Machine, error) {
	daemon, err := s.StartDaemon("wine", "env", "LC_ALL="+boot.Locale, "sh", "-c", bootScript)
	if err != nil {
		return nil, err
	}
	m := &Machine{daemon, rpc.NewClient(daemon)}
	defer time.AfterFunc(bootPatience, func() { _ = daemon.cmd.Process.Kill() }).Stop()
	if err := m.call("Boot", boot, nil); err != nil {
		daemon.Stop()
		return nil, daemon.Explain(fmt.Errorf("boot Wine: %w", err))
	}
	return m, nil
}

// ShutDown saves the registry and ends every process.
func (m *Machine) ShutDown() { m.daemon.Stop() }

// PowerCut ends every process. Recent changes to the registry are lost.
func (m *Machine) PowerCut() {
	_ = m.call("Crash", true, nil)
	m.daemon.Stop()
}

func (m *Machine) call(method string, args, reply any) error {
	return m.client.Call("Service."+method, args, reply)
}

// Session is a job object and a console.
type Session struct {
	machine *Machine
	id      int
}

// Open makes a session.
func (m *Machine) Open(spec guest.Session) (*Session, error) {
	s := &Session{machine: m}
	return s, m.call("Open", spec, &s.id)
}

// Close closes the job object. It may be called again.
func (s *Session) Close() { _ = s.machine.call("Close", s.id, nil) }

// Process is a Windows process with pipes for its standard handles.
type Process struct {
	machine *Machine
	id      int
}

// Start starts a process in the session.
func (s *Session) Start(spec guest.Start) (*Process, error) {
	p := &Process{machine: s.machine}
	spec.Session = s.id
	if err := s.machine.call("Start", spec, &p.id); err != nil {
		return nil, fmt.Errorf("start %.200s: %w", spec.CommandLine, err)
	}
	return p, nil
}

// Next waits until the process writes, closes its output or exits.
func (p *Process) Next() (event guest.Event, err error) {
	err = p.machine.call("Next", p.id, &event)
	return event, err
}

// Send writes to standard input, and closes it if end is set.
func (p *Process) Send(data []byte, end bool) error {
	return p.machine.call("Write", guest.Write{Process: p.id, Data: data, Close: end}, nil)
}

// Feed sends all of input, which may be nil, and closes standard input.
func (p *Process) Feed(input io.Reader) {
	buffer := make([]byte, 64<<10)
	for input != nil {
		n, err := input.Read(buffer)
		if p.Send(buffer[:n], false) != nil || err != nil {
			break
		}
	}
	_ = p.Send(nil, true)
}

// Wait copies output until the process has exited and its pipes have ended. It calls exited at the exit.
func (p *Process) Wait(stdout, stderr io.Writer, exited func(code uint32)) (uint32, error) {
	for seen := false; ; {
		event, err := p.Next()
		if err != nil {
			return 0, fmt.Errorf("wait for a Windows process: %w", err)
		}
		if len(event.Stdout) > 0 {
			_, _ = stdout.Write(event.Stdout)
		}
		if len(event.Stderr) > 0 {
			_, _ = stderr.Write(event.Stderr)
		}
		if event.Exited && !seen {
			seen = true
			exited(event.ExitCode)
		}
		if event.Exited && event.Drained {
			return event.ExitCode, nil
		}
	}
}

// Kill ends the process, but not its children.
func (p *Process) Kill() { _ = p.machine.call("Kill", p.id, nil) }

// Release closes the pipes. The process may live on.
func (p *Process) Release() { _ = p.machine.call("Release", p.id, nil) }

// ThroughCmd returns the command line that hands a command to cmd.exe. Past 8191 characters,
// which Wine's cmd.exe does not check, it is one that fails as Windows' does.
func ThroughCmd(command string) string {
	if len(utf16.Encode([]rune(command))) > 8191 {
		command = "echo The command line is too long.>&2& exit 1"
	}
	return guest.Cmd + " /c " + command
}
