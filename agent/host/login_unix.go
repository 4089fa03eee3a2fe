//go:build unix

package host

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Umask returns the mask that this process started with. Call it before any
// goroutine makes files.
var Umask = sync.OnceValue(func() int {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return mask
})

// SetUmask sets the mask that children inherit.
func SetUmask(mask int) { syscall.Umask(mask) }

const loginFiles = `/etc/passwd /etc/group /etc/environment /etc/security/pam_env.conf /etc/security/limits.conf /etc/security/limits.d
	/etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zshenv /etc/zsh/zshenv /etc/csh.cshrc /etc/fish/config.fish
	~/.profile ~/.bashrc ~/.zshenv ~/.cshrc ~/.tcshrc ~/.config/fish/config.fish ~/.config/fish/conf.d ~/.ssh/environment`

// LoginSources changes when a new login may get other groups, limits or variables.
func LoginSources() (changed []int64) {
	home, _ := os.UserHomeDir()
	for path := range strings.FieldsSeq(loginFiles) {
		if rest, personal := strings.CutPrefix(path, "~"); personal {
			path = home + rest
		}
		if info, err := os.Stat(path); err == nil {
			changed = append(changed, info.ModTime().UnixNano(), info.Size())
		}
	}
	return changed
}

// AsRoot returns a login's environment as root would have it after sudo. The
// login's PATH stays first, and gains the directories of system programs.
func AsRoot(login []string) []string {
	home := "/"
	if root, err := user.LookupId("0"); err == nil {
		home = root.HomeDir
	}
	env := []string{"HOME=" + home, "USER=root", "LOGNAME=root"}
	var path []string
	for _, pair := range login {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == "PATH":
			path = filepath.SplitList(value)
		case name == "USER" && value != "root":
			env = append(env, "SUDO_USER="+value)
		case strings.HasPrefix(name, "XDG_"), slices.Contains([]string{"HOME", "USER", "LOGNAME", "MAIL", "SUDO_USER", "DBUS_SESSION_BUS_ADDRESS"}, name):
		default:
			env = append(env, pair)
		}
	}
	for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
		if !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return append(env, "PATH="+strings.Join(path, string(os.PathListSeparator)))
}
