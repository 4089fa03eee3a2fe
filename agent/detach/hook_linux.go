package detach

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/marker"
)

// CanHook returns nil if a job detached by the method can go on after a boot.
func CanHook(method Method) error {
	if method == Setsid {
		return marker.Refusef("nothing could start the job again after a boot: the host has no systemd")
	}
	return nil
}

// hookPaths returns the unit file of a job's boot hook, and the link that enables it.
func hookPaths(method Method, id string) (unit, link string, err error) {
	dir, wantedBy := "/etc/systemd/system", "multi-user.target"
	if method == UserUnit {
		// The user's systemd looks here, whatever a login's XDG_CONFIG_HOME says.
		home, err := os.UserHomeDir()
		if err != nil {
			return "", "", err
		}
		dir, wantedBy = filepath.Join(home, ".config/systemd/user"), "default.target"
	}
	name := "jobmon-resume-" + id + ".service"
	return filepath.Join(dir, name), filepath.Join(dir, wantedBy+".wants", name), nil
}

// InstallHook makes each boot run the target, until RemoveHook. The target
// must detach what is to last, so that removing the hook disturbs nothing.
func InstallHook(method Method, target Target) error {
	unit, link, err := hookPaths(method, target.ID)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	content := hookUnit(method, target)
	if existing, err := os.ReadFile(unit); err == nil && len(existing) > 0 && string(existing) != content {
		return marker.Refusef("%s belongs to another job with this id", unit).WithHint("launch with another --id")
	}
	file, err := os.OpenFile(unit, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if err := os.Symlink(unit, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return cmp.Or(file.Sync(), jobdir.SyncDir(filepath.Dir(link)), jobdir.SyncDir(filepath.Dir(unit)))
}

func hookUnit(method Method, target Target) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`)
	var command []string
	for _, arg := range unitCommand(target) {
		command = append(command, `"`+quote.Replace(arg)+`"`)
	}
	order := ""
	if method == SystemUnit {
		order = "Wants=network-online.target\nAfter=network-online.target remote-fs.target\n"
	}
	return fmt.Sprintf("[Unit]\nDescription=Continue jobmon job %s after a boot\n%s\n[Service]\nType=oneshot\nExecStart=%s\n",
		target.ID, order, strings.Join(command, " "))
}

// RemoveHook removes a job's boot hook, if it has one. systemd keeps a unit that
// a boot or anyone's daemon-reload has loaded, until the next reload.
func RemoveHook(method Method, id string) error {
	if method == Setsid {
		return nil
	}
	unit, link, err := hookPaths(method, id)
	if err != nil || !host.Exists(unit) {
		return err
	}
	for _, path := range []string{link, unit} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if mayBeLoaded(method, filepath.Base(unit)) {
		manager := "--system"
		if method == UserUnit {
			manager = "--user"
		}
		_, err = host.Run("systemctl", "--no-ask-password", manager, "daemon-reload")
	}
	return err
}
