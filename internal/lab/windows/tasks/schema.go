package tasks

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"jobmon/internal/lab/windows/xsd"

	"golang.org/x/text/encoding/unicode"
)

const taskNS = "http://schemas.microsoft.com/windows/2004/02/mit/task"

// rule says what an element may hold: children by name, or a value.
type rule struct {
	children map[string]rule
	valid    func(string) bool
}

func matching(pattern string) rule {
	return rule{valid: regexp.MustCompile(`^(?s:` + pattern + `)$`).MatchString}
}

func holding(children map[string]rule) rule { return rule{children: children} }

var (
	anything = matching(`.*`)
	nonEmpty = matching(`.+`)
	path     = matching(`.{1,260}`)
	boolean  = matching(`true|false|1|0`)
	dateTime = matching(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?`)
	duration = rule{valid: func(text string) bool { _, ok := xsd.Duration(text); return ok }}
	trigger  = holding(map[string]rule{
		"Enabled": boolean, "StartBoundary": dateTime, "EndBoundary": dateTime, "ExecutionTimeLimit": duration, "Delay": duration,
	})
)

// schema is Task Scheduler's, less the triggers and actions that the lab cannot act out.
var schema = holding(map[string]rule{
	"RegistrationInfo": holding(map[string]rule{
		"URI": anything, "SecurityDescriptor": anything, "Source": anything, "Date": dateTime,
		"Author": anything, "Version": anything, "Description": anything, "Documentation": anything,
	}),
	"Triggers": holding(map[string]rule{"BootTrigger": trigger, "RegistrationTrigger": trigger}),
	"Principals": holding(map[string]rule{"Principal": holding(map[string]rule{
		"UserId": nonEmpty, "DisplayName": anything,
		"LogonType": matching(`S4U|Password|InteractiveToken|InteractiveTokenOrPassword`),
		"RunLevel":  matching(`LeastPrivilege|HighestAvailable`),
	})}),
	"Settings": holding(map[string]rule{
		"AllowStartOnDemand": boolean, "DisallowStartIfOnBatteries": boolean, "StopIfGoingOnBatteries": boolean,
		"AllowHardTerminate": boolean, "StartWhenAvailable": boolean, "RunOnlyIfNetworkAvailable": boolean,
		"WakeToRun": boolean, "Enabled": boolean, "Hidden": boolean, "RunOnlyIfIdle": boolean,
		"UseUnifiedSchedulingEngine": boolean, "DisallowStartOnRemoteAppSession": boolean,
		"DeleteExpiredTaskAfter": duration, "ExecutionTimeLimit": duration,
		"MultipleInstancesPolicy": matching(`Parallel|Queue|IgnoreNew|StopExisting`),
		"Priority":                matching(`\d|10`),
		"RestartOnFailure":        holding(map[string]rule{"Interval": duration, "Count": matching(`[1-9]\d*`)}),
		"IdleSettings": holding(map[string]rule{
			"Duration": duration, "WaitTimeout": duration, "StopOnIdleEnd": boolean, "RestartOnIdle": boolean,
		}),
	}),
	"Data": anything,
	"Actions": holding(map[string]rule{"Exec": holding(map[string]rule{
		"Command": path, "Arguments": anything, "WorkingDirectory": path,
	})}),
})

func (r rule) check(element *xsd.Element) error {
	if r.valid != nil && !r.valid(element.Value()) || r.valid == nil && element.Value() != "" {
		return fmt.Errorf("the task XML contains a value which is incorrectly formatted or out of range: %s:%s", element.XMLName.Local, element.Value())
	}
	for _, child := range element.Children {
		name := child.XMLName.Local
		inner, known := r.children[name]
		if !known || len(element.All(taskNS, name)) != 1 || child.XMLName.Space != taskNS {
			return fmt.Errorf("the task XML contains an unexpected node: %s", name)
		}
		if err := inner.check(child); err != nil {
			return err
		}
	}
	return nil
}

// decode returns a definition's text and its checked tree.
func decode(file []byte) (string, *xsd.Element, error) {
	if !bytes.HasPrefix(file, []byte{0xFF, 0xFE}) {
		return "", nil, errors.New("the task XML is malformed: it is not UTF-16LE with a byte order mark")
	}
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(file)
	if err != nil {
		return "", nil, err
	}
	declared := false
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(charset string, input io.Reader) (io.Reader, error) {
		declared = strings.EqualFold(charset, "UTF-16")
		return input, nil
	}
	var root xsd.Element
	switch err := decoder.Decode(&root); {
	case err != nil:
		return "", nil, fmt.Errorf("the task XML is malformed: %w", err)
	case !declared:
		return "", nil, errors.New("the task XML is malformed: it does not declare UTF-16")
	case root.XMLName != xml.Name{Space: taskNS, Local: "Task"}:
		return "", nil, errors.New("the task XML contains an element or attribute from an unexpected namespace")
	case !matching(`|1\.[1-6]`).valid(root.Attr("version")):
		return "", nil, errors.New("the task XML has an unknown version")
	case root.Child(taskNS, "Actions", "Exec", "Command") == nil:
		return "", nil, errors.New("the task XML is missing a required element or attribute: Command")
	}
	if id := root.Child(taskNS, "Actions").Attr("Context"); id != "" && id != root.Child(taskNS, "Principals", "Principal").Attr("id") {
		return "", nil, fmt.Errorf("the task XML is malformed: no Principal has the id %q", id)
	}
	return string(text), &root, schema.check(&root)
}
