package tasks

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/xsd"
)

// System is the User of a task that runs as the machine.
const System = "SYSTEM"

// Task is a registered task, with Windows' defaults for what its XML leaves out.
type Task struct {
	Name string // with its folder, as in \jobmon\job-1
	XML  string

	Command, Arguments, WorkingDirectory string

	User, LogonType, RunLevel  string // LogonType is empty for System
	Priority                   int
	ExecutionTimeLimit         time.Duration // 0 for none
	MultipleInstancesPolicy    string
	Enabled                    bool
	AllowStartOnDemand         bool
	DisallowStartIfOnBatteries bool
	StopIfGoingOnBatteries     bool
	StopOnIdleEnd              bool
	RunOnlyIfIdle              bool
	Boot, Registration         *Trigger // nil if absent or disabled

	Running    int // instances
	Starts     int
	LastResult uint32
}

// Trigger is what starts a task by itself.
type Trigger struct {
	Delay              time.Duration
	ExecutionTimeLimit time.Duration // 0 for none
}

const (
	resultRunning  = 0x41301
	resultNeverRan = 0x41303
	resultNotFound = 0x80070002
)

func parse(file []byte) (Task, error) {
	text, root, err := decode(file)
	if err != nil {
		return Task{}, err
	}
	value := func(path, fallback string) string {
		return cmp.Or(root.Child(taskNS, strings.Split(path, "/")...).Value(), fallback)
	}
	flag := func(path string, fallback bool) bool { return xsd.True(value(path, strconv.FormatBool(fallback))) }
	span := func(path, fallback string) time.Duration {
		parsed, _ := xsd.Duration(value(path, fallback))
		return parsed
	}
	trigger := func(name string) *Trigger {
		path := "Triggers/" + name
		if root.Child(taskNS, "Triggers", name) == nil || !flag(path+"/Enabled", true) {
			return nil
		}
		return &Trigger{span(path+"/Delay", "PT0S"), span(path+"/ExecutionTimeLimit", "PT72H")}
	}
	priority, _ := strconv.Atoi(value("Settings/Priority", "7"))
	return Task{
		XML:                        text,
		Command:                    value("Actions/Exec/Command", ""),
		Arguments:                  value("Actions/Exec/Arguments", ""),
		WorkingDirectory:           value("Actions/Exec/WorkingDirectory", guest.System32),
		User:                       value("Principals/Principal/UserId", guest.User),
		LogonType:                  value("Principals/Principal/LogonType", ""),
		RunLevel:                   value("Principals/Principal/RunLevel", "LeastPrivilege"),
		Priority:                   priority,
		ExecutionTimeLimit:         span("Settings/ExecutionTimeLimit", "PT72H"),
		MultipleInstancesPolicy:    value("Settings/MultipleInstancesPolicy", "IgnoreNew"),
		Enabled:                    flag("Settings/Enabled", true),
		AllowStartOnDemand:         flag("Settings/AllowStartOnDemand", true),
		DisallowStartIfOnBatteries: flag("Settings/DisallowStartIfOnBatteries", true),
		StopIfGoingOnBatteries:     flag("Settings/StopIfGoingOnBatteries", true),
		StopOnIdleEnd:              flag("Settings/IdleSettings/StopOnIdleEnd", true),
		RunOnlyIfIdle:              flag("Settings/RunOnlyIfIdle", false),
		Boot:                       trigger("BootTrigger"),
		Registration:               trigger("RegistrationTrigger"),
		LastResult:                 resultNeverRan,
	}, nil
}

// account returns guest.User or System for any name that they go by.
func account(name string) (string, error) {
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
	}
	switch {
	case is("", System, `NT AUTHORITY\SYSTEM`, "S-1-5-18"):
		return System, nil
	case is(guest.User, guest.Computer+`\`+guest.User, "S-1-5-21-0-0-0-1000"):
		return guest.User, nil
	}
	return "", errors.New("no mapping between account names and security IDs was done: " + name)
}

// action describes the task's process.
func (t Task) action() guest.Start {
	const realtime, high, aboveNormal, normal, belowNormal, idle = 0x100, 0x80, 0x8000, 0x20, 0x4000, 0x40
	classes := [...]uint32{realtime, high, aboveNormal, aboveNormal, normal, normal, normal, belowNormal, belowNormal, idle, idle}
	start := guest.Start{
		CommandLine: strings.TrimSpace(`"` + strings.Trim(t.Command, `"`) + `" ` + t.Arguments),
		Dir:         t.WorkingDirectory,
		Priority:    classes[t.Priority],
		Expand:      true,
	}
	if t.User == System {
		const profile = guest.System32 + `\config\systemprofile`
		start.Env = []string{
			"USERNAME=" + guest.Computer + "$", "USERPROFILE=" + profile, `TEMP=C:\windows\temp`, `TMP=C:\windows\temp`,
			"APPDATA=" + profile + `\AppData\Roaming`, "LOCALAPPDATA=" + profile + `\AppData\Local`,
		}
	}
	return start
}
