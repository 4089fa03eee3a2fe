package detach

import (
	"fmt"
	"slices"

	"jobmon/agent/host"
)

var logindProperty = busMethod{"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.DBus.Properties", "Get", "ss"}

// logindDanger asks the running logind, whose defaults differ between
// distributions, and applies its rule from logind.conf(5).
func logindDanger() string {
	kills, only, excluded, err := logindSettings()
	switch {
	case err != nil:
		return fmt.Sprintf("logind does not say whether it ends a login's processes (%v)", err)
	case slices.Contains(excluded, host.User()), len(excluded) == 0 && host.Privileged():
		return ""
	case slices.Contains(only, host.User()):
		return "logind has " + host.User() + " in KillOnlyUsers"
	case len(only) > 0, !kills:
		return ""
	}
	return "logind has KillUserProcesses=yes"
}

func logindSettings() (kills bool, only, excluded []string, err error) {
	b, err := joinBus(host.SystemBus)
	if err != nil {
		return false, nil, nil, err
	}
	defer b.Close()
	get := func(name, signature string, read func(*decoder)) {
		if err != nil {
			return
		}
		var arguments encoder
		arguments.text("org.freedesktop.login1.Manager")
		arguments.text(name)
		var value *decoder
		if value, err = b.call(logindProperty, arguments); err == nil {
			given := value.signature()
			if read(value); given != signature || value.short {
				err = fmt.Errorf("its %s makes no sense", name)
			}
		}
	}
	get("KillUserProcesses", "b", func(d *decoder) { kills = d.number() != 0 })
	get("KillOnlyUsers", "as", func(d *decoder) { only = d.texts() })
	get("KillExcludeUsers", "as", func(d *decoder) { excluded = d.texts() })
	return kills, only, excluded, err
}
