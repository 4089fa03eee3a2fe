// Package service has the user's service manager keep the daemon running: a
// systemd user unit, a launchd agent, or a Windows logon task.
package service

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"jobmon/marker"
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

// An account is the user, as a service manager knows them.
type account struct {
	// id is a number, or on Windows a SID.
	id, home string
	// path is the PATH, which the daemon needs for proxy commands and hypervisors' tools.
	path string
}

// A recipe is one service manager's way.
type recipe struct {
	Installation
	content []byte
	// stop may fail, since nothing need be running.
	stop, start, forget [][]string
}

const (
	unitName  = "jobmon-daemon.service"
	agentName = "jobmon.daemon"
)

func recipeFor(goos string, who account, daemon Daemon) recipe {
	log := filepath.Join(daemon.StateDir, "daemon.log")
	logged := append(daemon.Command[:len(daemon.Command):len(daemon.Command)], "--log", log)
	switch goos {
	case "darwin":
		file, domain := filepath.Join(who.home, "Library/LaunchAgents", agentName+".plist"), "gui/"+who.id
		return recipe{
			Installation: Installation{File: file, Log: log}, content: propertyList(logged, who.path),
			stop:  [][]string{{"launchctl", "bootout", domain + "/" + agentName}},
			start: [][]string{{"launchctl", "enable", domain + "/" + agentName}, {"launchctl", "bootstrap", domain, file}},
		}
	case "windows":
		file, name := filepath.Join(daemon.StateDir, "daemon-task.xml"), "jobmon-daemon-"+who.id
		return recipe{
			Installation: Installation{File: file, Log: log}, content: task(logged, who.id),
			stop:  [][]string{{"schtasks.exe", "/end", "/tn", name}, {"schtasks.exe", "/delete", "/tn", name, "/f"}},
			start: [][]string{{"schtasks.exe", "/create", "/tn", name, "/xml", file, "/f"}, {"schtasks.exe", "/run", "/tn", name}},
		}
	}
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return recipe{
		// The user's systemd looks here, whatever a login's XDG_CONFIG_HOME says.
		Installation: Installation{File: filepath.Join(who.home, ".config/systemd/user", unitName), Log: "journalctl --user-unit " + unitName},
		content:      unit(daemon.Command, who.path),
		stop:         [][]string{systemctl("disable", "--now", unitName)},
		start:        [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", unitName)},
		forget:       [][]string{systemctl("daemon-reload")},
	}
}

// unit has KillMode=process so that local jobs outlive the daemon that started them.
func unit(command []string, path string) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`).Replace
	// The shell comes first, since systemd refuses some characters in a program's own path.
	line := `/bin/sh -c 'exec "$$0" "$$@"'`
	for _, arg := range command {
		line += ` "` + strings.ReplaceAll(quote(arg), "$", "$$") + `"`
	}
	return fmt.Appendf(nil, `[Unit]
Description=jobmon daemon

[Service]
ExecStart=%s
Environment="PATH=%s"
SyslogIdentifier=jobmon
KillMode=process
Restart=always
RestartSec=3

[Install]
WantedBy=default.target
`, line, quote(path))
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder takes all
	return escaped.String()
}

func propertyList(command []string, path string) []byte {
	var arguments strings.Builder
	for _, arg := range command {
		arguments.WriteString("<string>" + escape(arg) + "</string>")
	}
	return fmt.Appendf(nil, `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0"><dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key><array>%s</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key><string>%s</string></dict>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict></plist>
`, agentName, &arguments, escape(path))
}

// task runs in the user's session, which has their keychain and desktop. A
// headless console host keeps a window from opening.
func task(command []string, sid string) []byte {
	arguments := "--headless"
	for _, arg := range command {
		// A Windows path holds no quote, but may end in a backslash.
		arguments += ` "` + arg + arg[len(strings.TrimRight(arg, `\`)):] + `"`
	}
	return marker.UTF16(fmt.Appendf(nil, "\ufeff"+`<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>%[1]s</UserId></LogonTrigger></Triggers>
  <Principals><Principal id="Owner"><UserId>%[1]s</UserId><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Owner"><Exec><Command>%%SystemRoot%%\System32\conhost.exe</Command><Arguments>%[2]s</Arguments></Exec></Actions>
</Task>
`, escape(sid), escape(arguments)))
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
