package service

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/marker"
)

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
	logged := append(slices.Clip(daemon.Command), "--log", log)
	switch goos {
	case "darwin":
		file, domain := filepath.Join(who.home, "Library/LaunchAgents", agentName+".plist"), "gui/"+who.id
		return recipe{
			File: file, Log: log, content: propertyList(logged, who.path),
			stop:  [][]string{{"launchctl", "bootout", domain + "/" + agentName}},
			start: [][]string{{"launchctl", "enable", domain + "/" + agentName}, {"launchctl", "bootstrap", domain, file}},
		}
	case "windows":
		file, name := filepath.Join(daemon.StateDir, "daemon-task.xml"), "jobmon-daemon-"+who.id
		return recipe{
			File: file, Log: log, content: task(logged, who.id),
			stop:  [][]string{{"schtasks.exe", "/end", "/tn", name}, {"schtasks.exe", "/delete", "/tn", name, "/f"}},
			start: [][]string{{"schtasks.exe", "/create", "/tn", name, "/xml", file, "/f"}, {"schtasks.exe", "/run", "/tn", name}},
		}
	}
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return recipe{
		// The user's systemd looks here, whatever a login's XDG_CONFIG_HOME says.
		File: filepath.Join(who.home, ".config/systemd/user", unitName), Log: "journalctl --user-unit " + unitName,
		content: unit(daemon.Command, who.path),
		stop:    [][]string{systemctl("disable", "--now", unitName)},
		start:   [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", unitName)},
		forget:  [][]string{systemctl("daemon-reload")},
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
