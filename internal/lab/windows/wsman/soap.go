package wsman

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"html"
	"net"
	"net/http"
	"strings"
	"time"

	"jobmon/internal/lab/windows/xsd"
)

const (
	soapNS       = "http://www.w3.org/2003/05/soap-envelope"
	addressingNS = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
	transferNS   = "http://schemas.xmlsoap.org/ws/2004/09/transfer"
	wsmanNS      = "http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd"
	identityNS   = "http://schemas.dmtf.org/wbem/wsman/identity/1/wsmanidentity.xsd"
	shellNS      = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
	configNS     = "http://schemas.microsoft.com/wbem/wsman/1/config"
	cmdResource  = shellNS + "/cmd"
)

// request is a SOAP request whose headers have been checked.
type request struct {
	header, body *xsd.Element
	client       string
	settings     Settings
	replyLimit   int
}

func parseEnvelope(data []byte) (header, body *xsd.Element) {
	var envelope xsd.Element
	if xml.Unmarshal(data, &envelope) != nil || envelope.XMLName != (xml.Name{Space: soapNS, Local: "Envelope"}) {
		return nil, nil
	}
	return envelope.Child(soapNS, "Header"), envelope.Child(soapNS, "Body")
}

func (s *Service) serveSOAP(r *http.Request, data []byte) (status int, reply []byte) {
	s.count(&s.stats.Requests)
	q := &request{settings: s.settings()}
	q.header, q.body = parseEnvelope(data)
	q.client, _, _ = net.SplitHostPort(r.RemoteAddr)
	if q.body.Child(identityNS, "Identify") != nil {
		return http.StatusOK, identifyReply(true)
	}
	action := q.header.Child(addressingNS, "Action").Value()
	body, failure := s.dispatch(r.Context(), action, q)
	status, action = http.StatusOK, action+"Response"
	if failure != nil {
		machine, _, _ := net.SplitHostPort(r.Host)
		status, action, body = http.StatusInternalServerError, "http://schemas.dmtf.org/wbem/wsman/1/wsman/fault", failure.body(machine)
	}
	return status, fmt.Appendf(nil, `<s:Envelope xml:lang="en-US" xmlns:s="`+soapNS+`" xmlns:a="`+addressingNS+
		`" xmlns:x="`+transferNS+`" xmlns:w="`+wsmanNS+`" xmlns:rsp="`+shellNS+`" xmlns:p="http://schemas.microsoft.com/wbem/wsman/1/wsman.xsd">`+
		`<s:Header><a:Action>%s</a:Action><a:MessageID>uuid:%s</a:MessageID><a:To>`+addressingNS+`/role/anonymous</a:To>`+
		`<a:RelatesTo>%s</a:RelatesTo></s:Header><s:Body>%s</s:Body></s:Envelope>`,
		action, newID(), escape(q.header.Child(addressingNS, "MessageID").Value()), body)
}

func (s *Service) dispatch(ctx context.Context, action string, q *request) (string, *fault) {
	timeout, failure := q.checkHeaders()
	if failure != nil {
		return "", failure
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch resource := q.header.Child(wsmanNS, "ResourceURI").Value(); {
	case q.settings.DenyShells:
		return "", faultAccessDenied
	case resource == configNS && action == transferNS+"/Get":
		return configReply(q.settings), nil
	case resource != cmdResource:
		return "", faultResource
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if action == transferNS+"/Create" {
		return s.create(q)
	}
	sh := s.shells[strings.ToUpper(q.named("SelectorSet", "ShellId"))]
	if sh == nil {
		return "", faultSelectors
	}
	defer sh.keepAlive()()
	switch action {
	case transferNS + "/Delete":
		s.closeShell(sh)
		return "", nil
	case shellNS + "/Command":
		return s.command(sh, q)
	case shellNS + "/Send":
		return s.send(ctx, sh, q)
	case shellNS + "/Receive":
		return s.receive(ctx, sh, q)
	case shellNS + "/Signal":
		return s.signal(sh, q)
	}
	return "", faultAction
}

// checkHeaders sets replyLimit and returns the time that the operation has.
func (q *request) checkHeaders() (time.Duration, *fault) {
	if q.body == nil {
		return 0, faultSchema
	}
	for _, name := range []string{"To", "Action", "MessageID", "ReplyTo"} {
		if q.header.Child(addressingNS, name) == nil {
			return 0, faultHeaderRequired
		}
	}
	if xsd.True(q.header.Child(wsmanNS, "Locale").Attr("mustUnderstand")) {
		return 0, faultLocale
	}
	q.replyLimit = q.settings.MaxEnvelopeSizeKB << 10
	if size := q.header.Child(wsmanNS, "MaxEnvelopeSize"); size != nil {
		var asked int
		if _, err := fmt.Sscan(size.Value(), &asked); err != nil || asked < 8192 {
			return 0, faultMinEnvelope
		}
		q.replyLimit = min(q.replyLimit, asked)
	}
	timeout := q.header.Child(wsmanNS, "OperationTimeout")
	if timeout == nil {
		return q.settings.MaxTimeout, nil
	}
	asked, ok := xsd.Duration(timeout.Value())
	if !ok {
		return 0, faultTimeoutHeader
	}
	return min(asked, q.settings.MaxTimeout), nil
}

// named returns the value of a selector or option.
func (q *request) named(set, name string) string {
	for _, member := range q.header.Child(wsmanNS, set).All(wsmanNS, strings.TrimSuffix(set, "Set")) {
		if strings.EqualFold(member.Attr("Name"), name) {
			return member.Value()
		}
	}
	return ""
}

func isIdentify(data []byte) bool {
	_, body := parseEnvelope(data)
	return body.Child(identityNS, "Identify") != nil
}

func identifyReply(authenticated bool) []byte {
	version, profiles := "0.0.0", ""
	if authenticated {
		version = "10.0.20348"
		profiles = "<wsmid:SecurityProfiles><wsmid:SecurityProfileName>http://schemas.dmtf.org/wbem/wsman/1/wsman/secprofile/http/spnego-kerberos" +
			"</wsmid:SecurityProfileName></wsmid:SecurityProfiles>"
	}
	return fmt.Appendf(nil, `<s:Envelope xml:lang="en-US" xmlns:s="`+soapNS+`"><s:Header/><s:Body>`+
		`<wsmid:IdentifyResponse xmlns:wsmid="`+identityNS+`"><wsmid:ProtocolVersion>`+wsmanNS+`</wsmid:ProtocolVersion>`+
		`<wsmid:ProductVendor>Microsoft Corporation</wsmid:ProductVendor><wsmid:ProductVersion>OS: %s SP: 0.0 Stack: 3.0</wsmid:ProductVersion>`+
		`%s</wsmid:IdentifyResponse></s:Body></s:Envelope>`, version, profiles)
}

func configReply(settings Settings) string {
	return fmt.Sprintf(`<cfg:Config xmlns:cfg="`+configNS+`"><cfg:MaxEnvelopeSizekb>%d</cfg:MaxEnvelopeSizekb><cfg:MaxTimeoutms>%d</cfg:MaxTimeoutms>`+
		`<cfg:Service><cfg:MaxConcurrentOperationsPerUser>%d</cfg:MaxConcurrentOperationsPerUser></cfg:Service>`+
		`<cfg:Winrs><cfg:MaxShellsPerUser>%d</cfg:MaxShellsPerUser></cfg:Winrs></cfg:Config>`,
		settings.MaxEnvelopeSizeKB, settings.MaxTimeout.Milliseconds(), settings.MaxConcurrentOperationsPerUser, settings.MaxShellsPerUser)
}

func newID() string {
	var id [16]byte
	_, _ = rand.Read(id[:])
	return fmt.Sprintf("%X-%X-%X-%X-%X", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func escape(text string) string { return html.EscapeString(text) }
