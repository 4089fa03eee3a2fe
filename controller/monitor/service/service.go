// Package service has the user's service manager keep the daemon running: a
// systemd user unit, a launchd agent, or a Windows logon task.
package service

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
)

// A Daemon is what to run.
type Daemon struct {
	// Command begins with the program's absolute path.
	Command []string
	// StateDir takes the log where the service manager keeps none.
	StateDir string
}

// An Installation says what was set up.
type Installation struct {
	File string `json:"file"`
	// Log is a file, or the command that shows the log.
	Log string `json:"log"`
	// Advice is what the user may still want to do.
	Advice string `json:"advice,omitempty"`
}

func ownRecipe(daemon Daemon) (recipe, account, error) {
	home, err := os.UserHomeDir()
	who := account{id: fmt.Sprint(os.Getuid()), home: home, path: os.Getenv("PATH")}
	if err == nil && runtime.GOOS == "windows" {
		var current *user.User
		if current, err = user.Current(); err == nil {
			who.id = current.Uid
		}
	}
	return recipeFor(runtime.GOOS, who, daemon), who, err
}

func run(commands ...[]string) (err error) {
	for _, command := range commands {
		if output, failure := exec.Command(command[0], command[1:]...).CombinedOutput(); failure != nil && err == nil {
			err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), failure, bytes.TrimSpace(output))
		}
	}
	return err
}

// Install starts the daemon now and at each login, in place of an earlier
// installation. If it fails, it leaves no file.
func Install(daemon Daemon) (Installation, error) {
	r, who, err := ownRecipe(daemon)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.File), 0o700)
	}
	if err != nil {
		return Installation{}, err
	}
	_ = run(r.stop...)
	if err = os.WriteFile(r.File, r.content, 0o600); err == nil {
		err = run(r.start...)
	}
	if err != nil {
		_ = run(r.stop...)
		os.Remove(r.File)
		return Installation{}, err
	}
	if runtime.GOOS == "linux" {
		if linger, _ := exec.Command("loginctl", "show-user", "--property=Linger", who.id).Output(); !bytes.Contains(linger, []byte("=yes")) {
			r.Advice = `systemd ends the daemon at your last logout, unless you run "sudo loginctl enable-linger $USER"`
		}
	}
	return r.Installation, nil
}

// Uninstall stops the daemon and removes what Install made. It reports whether there was anything.
func Uninstall(stateDir string) (bool, error) {
	r, _, err := ownRecipe(Daemon{StateDir: stateDir})
	if err != nil {
		return false, err
	}
	if _, err := os.Stat(r.File); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	_ = run(r.stop...)
	if err := os.Remove(r.File); err != nil {
		return true, err
	}
	return true, run(r.forget...)
}
