package windows_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"

	"github.com/masterzen/winrm"
)

func TestPywinrm(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"commands", "streams", "faults", "sealing", "identify"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pywinrm(t, shared(t), name)
		})
	}
}

func TestQuotasAndServiceRestart(t *testing.T) {
	t.Parallel()
	h := own(t, func(s *windows.Settings) { s.WinRM.MaxShellsPerUser, s.WinRM.MaxConcurrentOperationsPerUser = 2, 2 })
	pywinrm(t, h, "quotas")
	equal(t, "open shells", h.Stats().OpenShells, 1)
	h.StopWinRM()
	equal(t, "stopped service refuses", refuses(h.HTTPPort), true)
	check(t, h.RestartWinRM())
	equal(t, "open shells after a restart", h.Stats().OpenShells, 0)

	h.Configure(func(s *windows.Settings) { s.WinRM.IdleTimeout = time.Millisecond })
	shell := pywinrm(t, h, "run")
	lab.Eventually(t, "the idle shell to close", func() bool { return h.Stats().OpenShells == 0 })
	h.Configure(func(s *windows.Settings) { s.WinRM.DenyShells = true })
	equal(t, "fault for a user who is no administrator", pywinrm(t, h, "delete", shell), "5")
}

func TestAuthentication(t *testing.T) {
	t.Parallel()
	h := own(t)
	realm, err := h.Kerberos()
	check(t, err)
	pywinrm(t, h, "relaxed")
	equal(t, "failed logins", h.Stats().FailedLogins > 0, true)
	equal(t, "clear text requests", h.Stats().ClearText, 0)
	h.Configure(func(s *windows.Settings) { s.WinRM.StrictChannelBinding, s.WinRM.Basic = true, true })
	pywinrm(t, h, "strict")
	equal(t, "clear text requests after Basic over HTTP", h.Stats().ClearText > 0, true)

	// Debian's pywinrm cannot seal with Kerberos.
	parameters := *winrm.DefaultParameters
	parameters.TransportDecorator = func() winrm.Transporter {
		return &winrm.ClientKerberos{
			Username: h.User, Password: h.Password, Realm: realm.Realm, KrbConf: realm.Config, MessageEncryption: true,
			Hostname: "127.0.0.1", Port: h.HTTPPort, Proto: "http", SPN: "HTTP/localhost",
		}
	}
	client, err := winrm.NewClientWithParameters(&winrm.Endpoint{Host: "127.0.0.1", Port: h.HTTPPort}, h.User, h.Password, &parameters)
	check(t, err)
	out, _, _, err := client.RunCmdWithContext(t.Context(), "echo sealed")
	equal(t, fmt.Sprint("sealed Kerberos: ", err, h.Stats().LastRejection), strings.TrimSpace(out), "sealed")
}

func TestClosingAShellKillsChildrenThatDidNotBreakAway(t *testing.T) {
	t.Parallel()
	h := shared(t)
	shell := pywinrm(t, h, "run", probe+` child hold C:\stays`, probe+` breakaway hold C:\leaves`)
	awaitFile(t, h, `C:\stays`)
	awaitFile(t, h, `C:\leaves`)
	equal(t, "child alive in an open shell", held(t, h, `C:\stays`), true)
	equal(t, "delete", pywinrm(t, h, "delete", shell), "0")
	lab.Eventually(t, "the child to die", func() bool { return !held(t, h, `C:\stays`) })
	equal(t, "child that broke away alive", held(t, h, `C:\leaves`), true)
}
