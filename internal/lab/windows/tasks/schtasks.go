package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

// verbs gives the options of each verb that the lab acts out.
var verbs = map[string][]string{
	"/create": {"/tn", "/xml", "/f", "/ru", "/rp"},
	"/run":    {"/tn"},
	"/end":    {"/tn"},
	"/delete": {"/tn", "/f"},
	"/query":  {"/tn", "/xml", "/fo", "/v", "/nh"},
}

var (
	validName   = regexp.MustCompile(`^(\\[^\\/:*?"<>|\x00-\x1f]+)+$`)
	errNoTask   = errors.New("the system cannot find the file specified")
	errPassword = errors.New("a password must be typed")
)

// Schtasks acts out one run of schtasks.exe. Its messages are not Windows' own, which are translated.
func (s *Scheduler) Schtasks(call guest.Call) guest.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	out, err := s.schtasks(call)
	switch {
	case errors.Is(err, errPassword):
		return guest.Reply{Stdout: "Please enter the run as password: ", Prompt: true}
	case err != nil:
		return guest.Reply{Stderr: "ERROR: " + err.Error() + ".\r\n", ExitCode: 1}
	}
	return guest.Reply{Stdout: out}
}

func (s *Scheduler) schtasks(call guest.Call) (string, error) {
	verb, options, err := parseArguments(call.Args)
	if err != nil {
		return "", err
	}
	given, named := options["/tn"]
	if verb == "/query" && !named {
		return report(s.list(), options), nil
	}
	name := `\` + strings.TrimPrefix(given, `\`)
	if !validName.MatchString(name) || utf8.RuneCountInString(given) > 238 {
		return "", errors.New("the task name is missing, too long or no valid file name")
	}
	e := s.entries[strings.ToLower(name)]
	_, force := options["/f"]
	switch {
	case !force && e != nil && (verb == "/create" || verb == "/delete"):
		return "", errors.New("the task exists, and /f was not given")
	case verb == "/create":
		err = s.create(name, options, call)
	case e == nil:
		return "", errNoTask
	case verb == "/query":
		return report([]Task{e.snapshot()}, options), nil
	case verb == "/delete":
		delete(s.entries, strings.ToLower(name))
	case verb == "/end":
		e.end()
	case !e.Enabled || !e.AllowStartOnDemand:
		return "", errors.New("the task is disabled, or may not be started on demand")
	default:
		s.run(e)
	}
	return fmt.Sprintf("SUCCESS: %s \"%s\".\r\n", verb[1:], given), err
}

func parseArguments(args []string) (verb string, options map[string]string, err error) {
	options = map[string]string{}
	for i := 0; i < len(args); i++ {
		option, value := strings.ToLower(args[i]), ""
		if verbs[option] != nil && verb == "" {
			verb = option
			continue
		}
		if !slices.Contains([]string{"/f", "/v", "/nh"}, option) && i+1 < len(args) && !strings.HasPrefix(args[i+1], "/") {
			i++
			value = args[i]
		}
		if _, repeated := options[option]; repeated {
			return "", nil, fmt.Errorf("invalid syntax: %s is given twice", option)
		}
		options[option] = value
	}
	verb = cmp.Or(verb, "/query")
	for option := range options {
		if !slices.Contains(verbs[verb], option) {
			return "", nil, fmt.Errorf("invalid argument/option - '%s'", option)
		}
	}
	return verb, options, nil
}

func (s *Scheduler) create(name string, options map[string]string, call guest.Call) error {
	switch {
	case options["/xml"] == "":
		return errors.New("invalid syntax: /xml is required")
	case call.FileErr != "":
		return errors.New(call.FileErr)
	}
	task, err := parse(call.File)
	if err != nil {
		return err
	}
	if err := s.logOn(&task, options, call.Typed); err != nil {
		return err
	}
	if s.settings().DenyTasks {
		return errors.New("access is denied")
	}
	e := cmp.Or(s.entries[strings.ToLower(name)], &entry{instances: map[*wine.Process]bool{}})
	task.Name = name
	e.Task = task
	s.entries[strings.ToLower(name)] = e
	s.fire(e, e.Registration)
	return nil
}

// logOn settles the task's account and logon type, and checks its password.
func (s *Scheduler) logOn(task *Task, options map[string]string, typed *string) (err error) {
	user, hasUser := options["/ru"]
	password, hasPassword := options["/rp"]
	if task.User, err = account(task.User); err != nil {
		return err
	}
	if task.User == System && task.LogonType != "" {
		return errors.New("the task XML contains a value which is incorrectly formatted or out of range: SYSTEM has no LogonType")
	}
	if hasUser {
		if task.User, err = account(user); err != nil {
			return err
		}
	}
	switch {
	case task.User == System:
		task.LogonType = ""
		return nil
	case hasPassword && !hasUser:
		return errors.New("invalid syntax: /rp cannot be given without /ru")
	case !hasUser && !strings.Contains(task.LogonType, "Password"):
		task.LogonType = cmp.Or(task.LogonType, "InteractiveToken")
		return nil
	case hasUser && (password == "" || password == "*"):
		if typed == nil {
			return errPassword
		}
		password = *typed
	}
	if password != s.password {
		return errors.New("the user name or password is incorrect")
	}
	task.LogonType = "Password"
	return nil
}

// report prints tasks as XML, or else as CSV whatever /fo says.
func report(tasks []Task, options map[string]string) string {
	var out strings.Builder
	_, asXML := options["/xml"]
	if _, bare := options["/nh"]; !bare && !asXML {
		out.WriteString(`"TaskName","Next Run Time","Status"` + "\r\n")
	}
	for _, task := range tasks {
		switch {
		case asXML:
			out.WriteString(task.XML + "\r\n")
		case task.Running > 0:
			out.WriteString(`"` + task.Name + `","N/A","Running"` + "\r\n")
		default:
			out.WriteString(`"` + task.Name + `","N/A","Ready"` + "\r\n")
		}
	}
	return out.String()
}
