package winrm

import (
	"encoding/xml"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
	"uuid"

	wsman "github.com/masterzen/winrm"
	"github.com/masterzen/winrm/soap"
)

const (
	// envelopeLimit is the smallest that a stock Windows has.
	envelopeLimit = 150 << 10
	// commandLimit is the longest line that cmd.exe takes, in UTF-16 units.
	commandLimit = 8191

	// The host answers within these times, if only to say that they have passed.
	// pollTimeout is short because those answers are the sign of life.
	pollTimeout    = 5 * time.Second
	controlTimeout = 10 * time.Second
	// A Send waits for the command to read, and PowerShell can be slow to start.
	sendTimeout = 30 * time.Second
	// timeoutMargin is the time for such an answer to arrive.
	timeoutMargin = silenceLimit - controlTimeout

	// shellIdleTimeout makes the host remove a shell that could not be deleted.
	// It is the most that every stock Windows allows.
	shellIdleTimeout = 3 * time.Minute

	shellURI = soap.NS_WIN_SHELL + "/cmd"
	locale   = "en-US"

	identifyEnvelope = `<s:Envelope xmlns:s="` + soap.NS_SOAP_ENV + `" ` +
		`xmlns:i="http://schemas.dmtf.org/wbem/wsman/identity/1/wsmanidentity.xsd">` +
		`<s:Header/><s:Body><i:Identify/></s:Body></s:Envelope>`
)

// A request is one operation on a shell.
type request struct {
	// purpose names it in errors.
	purpose string
	// answer is the action of a successful reply.
	answer  string
	timeout time.Duration
	message *soap.SoapMessage
	// repeatable is true if doing it twice cannot lose or repeat anything.
	repeatable bool
}

func xmlDuration(d time.Duration) string { return fmt.Sprintf("PT%dS", d/time.Second) }

func parameters(timeout time.Duration) *wsman.Parameters {
	return wsman.NewParameters(xmlDuration(timeout), locale, envelopeLimit)
}

// newHeader begins a request that the library's builders get wrong for us.
func newHeader(url, action string) *soap.SoapHeader {
	return soap.NewMessage().Header().
		To(url).ReplyTo(soap.NS_ADDRESSING + "/role/anonymous").Id("uuid:" + uuid.NewV4().String()).
		MaxEnvelopeSize(envelopeLimit).Locale(locale).Timeout(xmlDuration(controlTimeout)).
		ResourceURI(shellURI).Action(action)
}

// createRequest adds an idle timeout to what the library would send.
func createRequest(url string) request {
	message := newHeader(url, soap.NS_TRANSFER+"/Create").
		AddOption(soap.NewHeaderOption("WINRS_NOPROFILE", "FALSE")).
		AddOption(soap.NewHeaderOption("WINRS_CODEPAGE", "65001")).
		Build()
	shell := message.CreateBodyElement("Shell", soap.DOM_NS_WIN_SHELL)
	message.CreateElement(shell, "InputStreams", soap.DOM_NS_WIN_SHELL).SetContent("stdin")
	message.CreateElement(shell, "OutputStreams", soap.DOM_NS_WIN_SHELL).SetContent("stdout stderr")
	message.CreateElement(shell, "IdleTimeOut", soap.DOM_NS_WIN_SHELL).SetContent(xmlDuration(shellIdleTimeout))
	return request{
		purpose: "create a shell", answer: soap.NS_TRANSFER + "/CreateResponse",
		timeout: controlTimeout, message: message, repeatable: true,
	}
}

// commandRequest escapes the command, and asks for a pipe as standard input: a
// console would translate the bytes and withhold their end.
func commandRequest(url, shellID, command string) request {
	message := newHeader(url, soap.NS_WIN_SHELL+"/Command").ShellId(shellID).
		AddOption(soap.NewHeaderOption("WINRS_CONSOLEMODE_STDIN", "FALSE")).
		AddOption(soap.NewHeaderOption("WINRS_SKIP_CMD_SHELL", "FALSE")).
		Build()
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(command))
	line := message.CreateBodyElement("CommandLine", soap.DOM_NS_WIN_SHELL)
	message.CreateElement(line, "Command", soap.DOM_NS_WIN_SHELL).SetContent(escaped.String())
	return request{
		purpose: "start the command", answer: soap.NS_WIN_SHELL + "/CommandResponse",
		timeout: controlTimeout, message: message,
	}
}

// checkCommand refuses a line that XML or cmd.exe would change on the way.
func checkCommand(command string) error {
	if length := len(utf16.Encode([]rune(command))); length > commandLimit {
		return configError("", "the command line has %d characters, and Windows takes %d", length, commandLimit)
	}
	unsafe := func(r rune) bool { return r < ' ' && r != '\t' || r == 0xfffe || r == 0xffff }
	if !utf8.ValidString(command) || strings.ContainsFunc(command, unsafe) {
		return configError("", "the command line holds a line break, a control character or invalid UTF-8")
	}
	return nil
}

func sendRequest(url, shellID, commandID string, data []byte, end bool) request {
	message := wsman.NewSendInputRequest(url, shellID, commandID, data, end, parameters(sendTimeout))
	return request{
		purpose: "send input", answer: soap.NS_WIN_SHELL + "/SendResponse",
		timeout: sendTimeout, message: message,
	}
}

func receiveRequest(url, shellID, commandID string) request {
	message := wsman.NewGetOutputRequest(url, shellID, commandID, "stdout stderr", parameters(pollTimeout))
	return request{
		purpose: "receive output", answer: soap.NS_WIN_SHELL + "/ReceiveResponse",
		timeout: pollTimeout, message: message,
	}
}

func terminateRequest(url, shellID, commandID string) request {
	message := wsman.NewSignalRequest(url, shellID, commandID, parameters(controlTimeout))
	return request{
		purpose: "release the command", answer: soap.NS_WIN_SHELL + "/SignalResponse",
		timeout: controlTimeout, message: message, repeatable: true,
	}
}

func deleteRequest(url, shellID string) request {
	message := wsman.NewDeleteShellRequest(url, shellID, parameters(controlTimeout))
	return request{
		purpose: "delete a shell", answer: soap.NS_TRANSFER + "/DeleteResponse",
		timeout: controlTimeout, message: message, repeatable: true,
	}
}
