package winrm

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"jobmon/transport"
)

// A reply is the parts of any shell operation's reply that matter here. The
// library's parsers take a fault for a running command, so they are not used.
type reply struct {
	Action    string `xml:"Header>Action"`
	Fault     *fault `xml:"Body>Fault"`
	Selectors []struct {
		Name  string `xml:"Name,attr"`
		Value string `xml:",chardata"`
	} `xml:"Body>ResourceCreated>ReferenceParameters>SelectorSet>Selector"`
	CommandID string `xml:"Body>CommandResponse>CommandId"`
	Streams   []struct {
		Name string `xml:"Name,attr"`
		End  bool   `xml:"End,attr"`
		Data string `xml:",chardata"`
	} `xml:"Body>ReceiveResponse>Stream"`
	Command struct {
		State    string `xml:"State,attr"`
		ExitCode string `xml:"ExitCode"`
	} `xml:"Body>ReceiveResponse>CommandState"`
}

// parseReply returns a reply with the given action, or a *fault as the error.
func parseReply(envelope []byte, action string) (*reply, error) {
	var r reply
	if err := xml.Unmarshal(envelope, &r); err != nil {
		return nil, fmt.Errorf("the reply is not SOAP: %s", transport.OneLine(err.Error()))
	}
	if r.Fault != nil {
		return nil, r.Fault
	}
	if strings.TrimSpace(r.Action) != action {
		return nil, fmt.Errorf("the reply has the unexpected action %q", transport.OneLine(r.Action))
	}
	return &r, nil
}

// shellID reads the selector, which old and new hosts both send.
func (r *reply) shellID() (string, error) {
	for _, selector := range r.Selectors {
		if strings.EqualFold(selector.Name, "ShellId") {
			return checkID(selector.Value)
		}
	}
	return checkID("")
}

func (r *reply) commandID() (string, error) { return checkID(r.CommandID) }

// checkID matters because the library writes ids into requests unescaped.
func checkID(id string) (string, error) {
	id = strings.TrimSpace(id)
	if len(id) > 128 || !isName(strings.TrimPrefix(id, "uuid:")) {
		return "", errors.New("the reply holds no valid id")
	}
	return id, nil
}

// output is what one Receive brought.
type output struct {
	stdout, stderr []byte
	stdoutClosed   bool
	exited         bool
	exitCode       uint32
}

func (r *reply) output() (output, error) {
	var out output
	for _, stream := range r.Streams {
		data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(stream.Data))
		if err != nil {
			return output{}, fmt.Errorf("the reply holds damaged output: %w", err)
		}
		switch stream.Name {
		case "stdout":
			out.stdout = append(out.stdout, data...)
			out.stdoutClosed = out.stdoutClosed || stream.End
		case "stderr":
			out.stderr = append(out.stderr, data...)
		default:
			return output{}, fmt.Errorf("the reply holds the unknown stream %q", transport.OneLine(stream.Name))
		}
	}
	if !strings.HasSuffix(r.Command.State, "/CommandState/Done") {
		return out, nil
	}
	// Hosts write a code such as 0xC0000005 either signed or unsigned.
	code, err := strconv.ParseInt(strings.TrimSpace(r.Command.ExitCode), 10, 64)
	if err != nil || code < math.MinInt32 || code > math.MaxUint32 {
		return output{}, errors.New("the command ended with no valid exit code")
	}
	out.exited, out.exitCode = true, uint32(code)
	return out, nil
}
