package windows

import (
	"errors"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

var errDown = errors.New("the Windows host is down")

// BootID returns the registry's BootId, which is 1 after the first boot.
func (h *Host) BootID() uint32 { return h.bootID.Load() }

// Up reports whether the host has finished booting and has not begun to go down.
func (h *Host) Up() bool { return h.machine.Load() != nil }

// Boot starts a host that is down, and returns when it accepts logins.
func (h *Host) Boot() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.boot()
}

// Reboot is ShutDown, then Boot.
func (h *Host) Reboot() error {
	h.ShutDown()
	return h.Boot()
}

// ShutDown saves the registry and ends every process. The host refuses connections until Boot.
func (h *Host) ShutDown() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop((*wine.Machine).ShutDown)
}

// PowerCut is ShutDown without saving the registry. What was written to files is kept.
func (h *Host) PowerCut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop((*wine.Machine).PowerCut)
}

// StopWinRM drops WinRM's connections, closes its shells and refuses new connections.
func (h *Host) StopWinRM() { h.winrm.Stop() }

// RestartWinRM stops the service if it runs, and starts it.
func (h *Host) RestartWinRM() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	machine := h.machine.Load()
	if machine == nil {
		return errDown
	}
	h.winrm.Stop()
	return h.startWinRM(machine)
}

func (h *Host) startWinRM(machine *wine.Machine) error {
	plain, err := listen(h.HTTPPort)
	if err != nil {
		return err
	}
	secure, err := listen(h.HTTPSPort)
	if err != nil {
		return errors.Join(err, plain.Close())
	}
	h.winrm.Start(machine, plain, secure)
	return nil
}

func (h *Host) boot() error {
	if h.closed {
		return errors.New("the Windows host is closed")
	}
	if h.Up() {
		return nil
	}
	settings := h.settings.Load()
	machine, err := h.sandbox.Boot(guest.Boot{ID: h.BootID() + 1, Elevated: !settings.Unelevated, Locale: settings.Locale})
	if err != nil {
		return err
	}
	h.scheduler.Start(machine)
	listener, err := listen(h.SSH.Port)
	if err == nil {
		h.stopSSH = h.sshd.Start(machine, listener)
		err = h.startWinRM(machine)
	}
	h.machine.Store(machine)
	h.bootID.Add(1)
	return err
}

func (h *Host) stop(how func(*wine.Machine)) {
	machine := h.machine.Swap(nil)
	if machine == nil {
		return
	}
	h.shutdown = nil
	if h.stopSSH != nil {
		h.stopSSH()
	}
	h.winrm.Stop()
	h.scheduler.Stop()
	how(machine)
}
