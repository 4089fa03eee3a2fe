package detach

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"jobmon/agent/host"
	"jobmon/marker"
)

// VerbTask DIR CHANNEL is the agent's command that a task runs.
const VerbTask = "task"

// claimPatience is how long a task may take to start. Task Scheduler tells
// nobody when it does not, as for an account denied a batch logon.
const claimPatience = 15 * time.Second

// deleted holds the ids whose tasks this process has deleted.
var deleted sync.Map

// home is the directory of the agents of the user who launched, even in a
// process that runs as SYSTEM.
func home() string {
	agent, _ := os.Executable()
	return filepath.Dir(agent)
}

// taskName keeps users apart, who share the tasks but not the job ids.
func taskName(id string) string {
	return fmt.Sprintf("jobmon-%s-%08x", id, crc32.ChecksumIEEE([]byte(strings.ToLower(home()))))
}

func definitionPath(channel string) string { return filepath.Join(home(), channel+".tmp") }

// Claim deletes the definition that a task was registered from, and reports
// whether it was there. The task's first run does so to show that it has
// started, and the launcher to give up on it; only one of them succeeds.
func Claim(channel string) bool {
	return !errors.Is(host.Insist(func() error { return os.Remove(definitionPath(channel)) }), fs.ErrNotExist)
}

func schtasks(verb, id string, options ...string) host.Tool {
	return host.Tool{Args: append([]string{host.SystemProgram("schtasks.exe"), verb, "/tn", taskName(id)}, options...)}
}

// startTask returns nil once the task runs. Otherwise it leaves no task.
func startTask(runAs string, target Target, credentials marker.Credentials) error {
	channel := target.Args[len(target.Args)-1]
	path := definitionPath(channel)
	if err := os.WriteFile(path, definition(runAs, target), 0o600); err != nil {
		return fmt.Errorf("the task could not be defined: %w", err)
	}
	create := schtasks("/create", target.ID, "/xml", path, "/f")
	if runAs == marker.RunAsPassword {
		create.Args = append(create.Args, "/ru", host.User(), "/rp", "*")
		create.Stdin = string(credentials.LogonPassword) + "\r\n"
	}
	deleted.Delete(target.ID)
	if _, err := create.Run(); err != nil {
		Claim(channel)
		return fmt.Errorf("the task could not be registered (%w)", err)
	}
	_, err := schtasks("/run", target.ID).Run()
	for deadline := time.Now().Add(claimPatience); err == nil; time.Sleep(5 * time.Millisecond) {
		if _, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) {
			return nil
		} else if time.Now().After(deadline) {
			err = fmt.Errorf("nothing ran in %v; the account may lack the right to log on as a batch job", claimPatience)
		}
	}
	if !Claim(channel) {
		return nil
	}
	_ = deleteTask(target.ID)
	return fmt.Errorf("the task did not start (%w)", err)
}

// deleteTask leaves the task's processes running.
func deleteTask(id string) error {
	if _, done := deleted.Load(id); done {
		return nil
	}
	if _, err := schtasks("/delete", id, "/f").Run(); err != nil {
		// The message is translated, and the exit code the same for every failure.
		if _, absent := schtasks("/query", id).Run(); absent == nil {
			return err
		}
	}
	deleted.Store(id, true)
	return nil
}

// taskXML sets all that Windows would default to the job's harm: a time limit
// of 72 hours, no start on battery, a stop when the host is used, low priority.
const taskXML = "\ufeff" + `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>jobmon job %s</Description></RegistrationInfo>
  <Triggers>%s</Triggers>
  <Principals><Principal id="Job"><UserId>%s</UserId>%s<RunLevel>%s</RunLevel></Principal></Principals>
  <Settings>
    <MultipleInstancesPolicy>Parallel</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <RunOnlyIfNetworkAvailable>false</RunOnlyIfNetworkAvailable>
    <IdleSettings><StopOnIdleEnd>false</StopOnIdleEnd><RestartOnIdle>false</RestartOnIdle></IdleSettings>
    <AllowStartOnDemand>true</AllowStartOnDemand>
    <Enabled>true</Enabled>
    <RunOnlyIfIdle>false</RunOnlyIfIdle>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>10</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Job"><Exec><Command>"%s"</Command><Arguments>%s</Arguments></Exec></Actions>
</Task>
`

func definition(runAs string, target Target) []byte {
	account, logon := host.SID(), "<LogonType>S4U</LogonType>"
	if runAs == marker.RunAsSystem || account == host.SystemSID {
		account, logon = host.SystemSID, ""
	} else if runAs == marker.RunAsPassword {
		logon = "<LogonType>Password</LogonType>"
	}
	trigger, level := "", "LeastPrivilege"
	if host.Privileged() {
		trigger, level = "<BootTrigger><ExecutionTimeLimit>PT0S</ExecutionTimeLimit></BootTrigger>", "HighestAvailable"
	}
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	arguments := windows.ComposeCommandLine(append([]string{VerbTask}, target.Args[2:]...))
	return marker.UTF16(fmt.Appendf(nil, taskXML, target.ID, trigger, account, logon, level, escape(target.Args[0]), escape(arguments)))
}
