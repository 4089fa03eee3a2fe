package host

import (
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"jobmon/marker"
)

// Well-known accounts go by SID, because their names are translated.
const (
	SystemSID         = "S-1-5-18"
	AdministratorsSID = "S-1-5-32-544"
)

// SID returns the identifier of this process's user.
var SID = sync.OnceValue(func() string {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return ""
	}
	return user.User.Sid.String()
})

// User returns the name of this process's user, as DOMAIN\name.
var User = sync.OnceValue(func() string {
	name := make([]uint16, 1024)
	size := uint32(len(name))
	if windows.GetUserNameEx(windows.NameSamCompatible, &name[0], &size) != nil {
		return SID()
	}
	return windows.UTF16ToString(name)
})

// Privileged reports whether this process may administer the host.
func Privileged() bool { return windows.GetCurrentProcessToken().IsElevated() }

// CanActFor reports whether this process has the rights that the job ran with.
func CanActFor(spec *marker.Spec) bool {
	switch spec.RunAs {
	case marker.RunAsSystem:
		return SID() == SystemSID
	case marker.RunAsPassword:
		// Only what the task started has the logon that reaches the network.
		batch, err := windows.CreateWellKnownSid(windows.WinBatchSid)
		if err != nil {
			return false
		}
		member, _ := windows.Token(0).IsMember(batch)
		return member
	}
	return !spec.Sudo || Privileged()
}

// LoginSources changes when a new login may get other variables.
func LoginSources() (changed []int64) {
	note := func(root registry.Key, path string) {
		key, err := registry.OpenKey(root, path, registry.QUERY_VALUE)
		if err != nil {
			return
		}
		defer key.Close()
		if info, err := key.Stat(); err == nil {
			changed = append(changed, info.ModTime().UnixNano())
		}
	}
	note(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Control\Session Manager\Environment`)
	note(registry.CURRENT_USER, "Environment")
	return changed
}

// Umask means nothing on Windows.
func Umask() int { return 0 }

// SetUmask does nothing on Windows.
func SetUmask(int) {}

// AsRoot returns a login's environment with this process's own account in the
// variables that name one, so that SYSTEM leaves no files in the login's profile.
func AsRoot(login []string) []string {
	personal := []string{"USERNAME", "USERDOMAIN", "USERPROFILE", "HOME", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"}
	isPersonal := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(personal, strings.ToUpper(name))
	}
	own := slices.DeleteFunc(os.Environ(), func(pair string) bool { return !isPersonal(pair) })
	return append(slices.DeleteFunc(slices.Clone(login), isPersonal), own...)
}
