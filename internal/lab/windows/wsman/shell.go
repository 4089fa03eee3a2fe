package wsman

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
	"jobmon/internal/lab/windows/xsd"
)

// The functions of this file and of command.go are called with the service's lock held.

type shell struct {
	id         string
	spec       guest.Session
	session    *wine.Session
	dir        string
	env        []string
	current    *command
	operations int

	idle        *time.Timer
	idleTimeout time.Duration
	requests    int // in progress
}

func (s *Service) create(q *request) (string, *fault) {
	spec := q.body.Child(shellNS, "Shell")
	page, err := strconv.ParseUint(cmp.Or(q.named("OptionSet", "WINRS_CODEPAGE"), "0"), 10, 16)
	switch {
	case spec == nil:
		return "", faultSchema
	case err != nil:
		return "", faultOptionValue
	case s.machine == nil:
		return "", faultResource
	case len(s.shells) >= q.settings.MaxShellsPerUser:
		return "", faultShellQuota
	}
	sh := &shell{
		id:          newID(),
		spec:        guest.Session{Job: guest.LoginJob, CodePage: uint32(page)},
		dir:         cmp.Or(spec.Child(shellNS, "WorkingDirectory").Value(), guest.Home),
		idleTimeout: q.settings.IdleTimeout,
	}
	if asked, ok := xsd.Duration(spec.Child(shellNS, "IdleTimeOut").Value()); ok {
		sh.idleTimeout = asked
	}
	for _, variable := range spec.Child(shellNS, "Environment").All(shellNS, "Variable") {
		sh.env = append(sh.env, variable.Attr("Name")+"="+variable.Text)
	}
	if sh.session, err = s.machine.Open(sh.spec); err != nil {
		return "", providerFault(err)
	}
	sh.idle = time.AfterFunc(sh.idleTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if sh.requests == 0 {
			s.closeShell(sh)
		}
	})
	s.shells[sh.id] = sh
	s.stats.Shells++
	return fmt.Sprintf(`<x:ResourceCreated><a:Address>%s</a:Address><a:ReferenceParameters><w:ResourceURI>`+cmdResource+`</w:ResourceURI>`+
		`<w:SelectorSet><w:Selector Name="ShellId">%[2]s</w:Selector></w:SelectorSet></a:ReferenceParameters></x:ResourceCreated>`+
		`<rsp:Shell xmlns:rsp="`+shellNS+`"><rsp:ShellId>%[2]s</rsp:ShellId><rsp:ResourceUri>`+cmdResource+`</rsp:ResourceUri>`+
		`<rsp:Owner>`+guest.User+`</rsp:Owner><rsp:ClientIP>%s</rsp:ClientIP><rsp:IdleTimeOut>PT%.3fS</rsp:IdleTimeOut>`+
		`<rsp:InputStreams>stdin</rsp:InputStreams><rsp:OutputStreams>stdout stderr</rsp:OutputStreams>`+
		`<rsp:ShellRunTime>P0DT0H0M0S</rsp:ShellRunTime><rsp:ShellInactivity>P0DT0H0M0S</rsp:ShellInactivity></rsp:Shell>`,
		escape(q.header.Child(addressingNS, "To").Value()), sh.id, q.client, sh.idleTimeout.Seconds()), nil
}

// keepAlive holds off the idle timeout until the returned function is called.
func (sh *shell) keepAlive() func() {
	sh.requests++
	return func() {
		sh.requests--
		if sh.session != nil {
			sh.idle.Reset(sh.idleTimeout)
		}
	}
}

func (s *Service) closeShell(sh *shell) {
	if sh.session == nil {
		return
	}
	delete(s.shells, sh.id)
	sh.idle.Stop()
	sh.session.Close()
	sh.session = nil
	sh.dropCommand()
}

func (sh *shell) dropCommand() {
	if c := sh.current; c != nil {
		sh.current, c.dropped = nil, true
		c.changed.Broadcast()
		c.process.Release()
	}
}

// find returns the shell's command if it has that id.
func (sh *shell) find(id string) *command {
	if sh.current == nil || !strings.EqualFold(sh.current.id, id) {
		return nil
	}
	return sh.current
}

func (s *Service) signal(sh *shell, q *request) (string, *fault) {
	signal := q.body.Child(shellNS, "Signal")
	c := sh.find(signal.Attr("CommandId"))
	if c == nil {
		return "", faultSelectors
	}
	switch strings.ToLower(signal.Child(shellNS, "Code").Value()) {
	case shellNS + "/signal/terminate":
		if !c.output.Exited {
			c.process.Kill()
		}
		sh.dropCommand()
	case shellNS + "/signal/ctrl_c", shellNS + "/signal/ctrl_break":
		// These reach every process on the shell's console, and few survive them.
		if !c.output.Exited {
			fresh, err := s.machine.Open(sh.spec)
			if err != nil {
				return "", providerFault(err)
			}
			c.process.Kill()
			sh.session.Close()
			sh.session = fresh
		}
	default:
		return "", faultSchema
	}
	return "<rsp:SignalResponse/>", nil
}
