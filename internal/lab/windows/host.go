// Package windows provides a Windows host for tests: Wine and real PowerShell behind a strict WinRM
// service and an SSH server, with a Task Scheduler and reboots. It listens on loopback only, and
// ends with the test binary.
package windows

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/sshd"
	"jobmon/internal/lab/windows/tasks"
	"jobmon/internal/lab/windows/wine"
	"jobmon/internal/lab/windows/wsman"
)

// Home is the account's directory, where WinRM and SSH commands start.
const Home = guest.Home

// Settings can be changed at any time with [Host.Configure].
type Settings struct {
	WinRM wsman.Settings
	Tasks tasks.Settings
	SSH   sshd.Settings
	// Unelevated gives processes a token that is not elevated, from the next boot.
	Unelevated bool
	// Locale, such as ja_JP.UTF-8, sets the code pages from the next boot.
	Locale string
	// HoldDown keeps the host off after shutdown.exe /r, until [Host.Boot].
	HoldDown bool
	// ShutdownLag is how long the host still answers after the time given to shutdown.exe.
	ShutdownLag time.Duration
}

// Host is a Windows machine. Its methods may be called from any goroutine.
type Host struct {
	User, Password      string
	HTTPPort, HTTPSPort int        // WinRM, on 127.0.0.1
	CAFile              string     // trusts the HTTPS certificate, which names localhost, lab-win and 127.0.0.1
	Certificate         []byte     // the HTTPS certificate, in DER
	SSH                 lab.Access // logs in by key; Password works too
	DriveC              string     // the Linux directory of C:\

	sandbox    *wine.Sandbox
	winrm      *wsman.Service
	sshd       *sshd.Server
	scheduler  *tasks.Scheduler
	settings   atomic.Pointer[Settings]
	machine    atomic.Pointer[wine.Machine] // nil while down
	standInKey string
	bootID     atomic.Uint32
	kerberos   func() (Kerberos, error)

	mu        sync.Mutex // orders changes of power and settings
	stopSSH   func()
	shutdown  *pendingShutdown
	lastEvent event
	closers   []func()
	closed    bool
}

// Need calls [lab.Skip] unless this machine can run a host.
func Need(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		lab.Skip(t, "needs root to run a Windows host")
	}
	lab.Need(t, "unshare", "chroot", "apt-get", "micromamba", "go")
}

// New starts a host for one test.
func New(t testing.TB, changes ...func(*Settings)) *Host {
	t.Helper()
	Need(t)
	h, err := Start(changes...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

// Shared returns a function that gives every test the same host, started at the first call.
func Shared(changes ...func(*Settings)) func(testing.TB) *Host {
	start := sync.OnceValues(func() (*Host, error) { return Start(changes...) })
	return func(t testing.TB) *Host {
		t.Helper()
		Need(t)
		h, err := start()
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
}

// Start boots a new host. If the lab cache lacks the image, it builds that first.
func Start(changes ...func(*Settings)) (*Host, error) {
	sandbox, err := wine.NewSandbox()
	if err != nil {
		return nil, fmt.Errorf("prepare a Windows host: %w", err)
	}
	h := &Host{User: guest.User, Password: rand.Text(), DriveC: sandbox.DriveC, sandbox: sandbox, standInKey: rand.Text()}
	h.kerberos = sync.OnceValues(h.startKDC)
	h.settings.Store(&Settings{WinRM: wsman.Defaults(), ShutdownLag: time.Second})
	for _, change := range changes {
		h.Configure(change)
	}
	h.scheduler = tasks.New(h.Password, func() tasks.Settings { return h.settings.Load().Tasks })
	for _, step := range []func() error{h.prepareWinRM, h.prepareSSH, h.serveStandIns, h.Boot, func() error { return h.winrm.Ready() }} {
		if err := step(); err != nil {
			h.Close()
			return nil, fmt.Errorf("start a Windows host: %w", err)
		}
	}
	return h, nil
}

// Close ends the host and removes its files.
func (h *Host) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return
	}
	h.closed = true
	h.stop((*wine.Machine).PowerCut)
	for _, closer := range h.closers {
		closer()
	}
	_ = h.sandbox.Close()
}

// Configure changes settings, with effect from the next request.
func (h *Host) Configure(change func(*Settings)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	settings := *h.settings.Load()
	change(&settings)
	h.settings.Store(&settings)
}

// Stats returns WinRM's counters.
func (h *Host) Stats() wsman.Stats { return h.winrm.Stats() }

// SkipIdleTime closes the WinRM shells that would time out if they stayed idle for that long.
func (h *Host) SkipIdleTime(length time.Duration) { h.winrm.SkipIdleTime(length) }

// Processes returns the command lines of all that runs on the host, and of the Linux programs that serve it.
func (h *Host) Processes() []string {
	sandbox, _ := os.Stat(h.sandbox.Dir)
	return lab.Processes(func(procDir string) bool {
		seen, err := os.Stat(procDir + "/root/host")
		return err == nil && os.SameFile(seen, sandbox)
	})
}

// Tasks returns the registered scheduled tasks.
func (h *Host) Tasks() []tasks.Task { return h.scheduler.Tasks() }

// Path returns the Linux path of an absolute path on drive C:, in any letter case.
func (h *Host) Path(windowsPath string) string { return wine.LinuxPath(h.DriveC, windowsPath) }

func (h *Host) prepareWinRM() (err error) {
	if err := errors.Join(h.reserve(&h.HTTPPort), h.reserve(&h.HTTPSPort)); err != nil {
		return err
	}
	certificate, err := h.issueCertificate()
	if err != nil {
		return err
	}
	h.winrm, err = wsman.New(h.sandbox, h.Password, certificate, func() wsman.Settings { return h.settings.Load().WinRM })
	if err == nil {
		h.closers = append(h.closers, h.winrm.Close)
	}
	return err
}
