package lab

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
)

// boot is one run of systemd-nspawn.
type boot struct {
	number  int
	cgroup  string
	cut     bool         // guarded by the host's mutex
	console bytes.Buffer // to be read only once this boot is over
}

// nspawnRebooted is how systemd-nspawn exits when the guest asks for a reboot.
const nspawnRebooted = 133

const bootHost = `mkdir "$1" && echo $$ >"$1/cgroup.procs" &&
exec setsid systemd-nspawn --quiet --boot --directory "$2" --machine lab --register=no --keep-unit \
	--console=passive --link-journal=no --resolv-conf=off --timezone=off`

func (h *SystemdHost) powerOn() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.powerOnLocked()
}

func (h *SystemdHost) powerOnLocked() error {
	if h.boot != nil {
		return nil
	}
	h.boots++
	b := &boot{number: h.boots, cgroup: fmt.Sprintf("%s/boot%d", guestCgroup, h.boots)}
	nspawn := h.beside("sh", "-c", bootHost, "sh", b.cgroup, guestRoot)
	nspawn.Env = guestEnv
	nspawn.Stdout, nspawn.Stderr = &b.console, &b.console
	if err := nspawn.Start(); err != nil {
		return err
	}
	h.boot, h.pending = b, false
	go func() {
		_ = nspawn.Wait()
		h.mu.Lock()
		defer h.mu.Unlock()
		h.boot = nil
		h.pending = nspawn.ProcessState.ExitCode() == nspawnRebooted && !b.cut
		h.finishRebootLocked()
	}()
	return nil
}

func (h *SystemdHost) finishRebootLocked() {
	if h.pending && !h.held {
		if err := h.powerOnLocked(); err != nil {
			fmt.Fprintln(os.Stderr, "lab: reboot the systemd host:", err)
		}
	}
}

func (h *SystemdHost) powerOff() error {
	h.mu.Lock()
	b := h.boot
	h.pending = false
	if b != nil {
		b.cut = true
	}
	h.mu.Unlock()
	if b == nil {
		return nil
	}
	// Killing is repeated because a boot that has only just begun may not be in its cgroup yet.
	var err error
	if poll(func() bool {
		err = os.WriteFile(h.keeperPath(b.cgroup+"/cgroup.kill"), []byte("1"), 0)
		events, _ := os.ReadFile(h.keeperPath(b.cgroup + "/cgroup.events"))
		return h.current() != b && !bytes.Contains(events, []byte("populated 1"))
	}) {
		return nil
	}
	return fmt.Errorf("the host outlived a power cut (cgroup.kill: %w)", err)
}

func (h *SystemdHost) current() *boot {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.boot
}

// initPID is the id on this machine of the guest's process 1, or "" while there is none.
func (h *SystemdHost) initPID() string {
	b := h.current()
	if b == nil {
		return ""
	}
	pids, _ := os.ReadFile(h.keeperPath(b.cgroup + "/payload/init.scope/cgroup.procs"))
	for pid := range strings.FieldsSeq(string(pids)) {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		for line := range strings.Lines(string(status)) {
			if strings.HasPrefix(line, "NSpid:") && strings.HasSuffix(line, "\t1\n") {
				return pid
			}
		}
	}
	return ""
}

// awaitUp waits until a boot later than the given one has finished starting its units.
func (h *SystemdHost) awaitUp(after int) error {
	var state []byte
	var last *boot
	if poll(func() bool {
		b := h.current()
		if b == nil || b.number <= after {
			return false
		}
		last = b
		state, _ = h.Command("timeout 10 systemctl is-system-running --wait").CombinedOutput()
		return string(state) == "running\n" || string(state) == "degraded\n"
	}) {
		return nil
	}
	if last != nil && h.current() != last {
		state = last.console.Bytes()
	}
	return fmt.Errorf("the host did not come up in %v: %s", patience, state)
}

// WaitUp waits until the host has finished booting. Right after a reboot
// is asked for, that can still be the old boot: wait on Boots first.
func (h *SystemdHost) WaitUp(t testing.TB) {
	t.Helper()
	check(t, h.awaitUp(0))
}

// Boot powers on a host that is down, and waits until it is up.
func (h *SystemdHost) Boot(t testing.TB) {
	t.Helper()
	check(t, h.powerOn())
	h.WaitUp(t)
}

// PowerCut kills everything on the host at once and leaves it down.
// Unlike a real power cut, it does not lose data that was written but not synced.
func (h *SystemdHost) PowerCut(t testing.TB) {
	t.Helper()
	check(t, h.powerOff())
}

// Reboot shuts the host down in good order and waits until the next boot is up.
func (h *SystemdHost) Reboot(t testing.TB) {
	t.Helper()
	before := h.Boots()
	// The shutdown may kill the command before it can exit.
	_ = h.Command("systemctl reboot").Run()
	check(t, h.awaitUp(before))
}

// HoldReboot keeps the host down when it next reboots, until release is called.
// Without it, a guest's own reboot is followed by a new boot at once.
func (h *SystemdHost) HoldReboot() (release func()) {
	hold := func(held bool) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.held = held
		h.finishRebootLocked()
	}
	hold(true)
	return func() { hold(false) }
}

// Down reports whether the host is powered off, or held in a reboot.
func (h *SystemdHost) Down() bool { return h.current() == nil }

// Boots counts the boots begun so far.
func (h *SystemdHost) Boots() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.boots
}
