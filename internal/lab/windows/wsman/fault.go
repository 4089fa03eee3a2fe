package wsman

import "fmt"

// fault is a SOAP fault with its WSManFault number.
type fault struct {
	number         uint32
	blame, subcode string
	text           string
}

// Recorded traffic confirms the first two. The other numbers are from wsmerror.h and winerror.h.
var (
	faultTimedOut  = &fault{2150858793, "s:Receiver", "w:TimedOut", "The operation did not finish within its OperationTimeout."}
	faultSelectors = &fault{2150858843, "s:Sender", "w:InvalidSelectors", "The shell or command does not exist."}

	faultAccessDenied   = &fault{5, "s:Sender", "w:AccessDenied", "Access is denied."}
	faultBusy           = &fault{170, "s:Receiver", "w:InternalError", "The requested resource is in use."}
	faultPipeClosing    = &fault{232, "s:Receiver", "w:InternalError", "The pipe is being closed."}
	faultHeaderRequired = &fault{2150858769, "s:Sender", "a:MessageInformationHeaderRequired", "A required header is missing."}
	faultAction         = &fault{2150858771, "s:Sender", "a:ActionNotSupported", "The action is not supported."}
	faultConcurrency    = &fault{2150858802, "s:Sender", "w:Concurrency", "The shell's previous command has not reported its end."}
	faultResource       = &fault{2150858811, "s:Sender", "a:DestinationUnreachable", "The resource URI is unknown."}
	faultSchema         = &fault{2150858817, "s:Sender", "w:SchemaValidationError", "The request does not match the schema."}
	faultOptionValue    = &fault{2150858835, "s:Sender", "w:InvalidOptions", "An option has an invalid value."}
	faultMinEnvelope    = &fault{2150858878, "s:Sender", "w:EncodingLimit", "MaxEnvelopeSize is below 8192."}
	faultTimeoutHeader  = &fault{2150858881, "s:Sender", "a:InvalidMessageInformationHeader", "OperationTimeout is not a duration."}
	faultLocale         = &fault{2150858887, "s:Sender", "w:UnsupportedFeature", "Locale cannot be marked mustUnderstand."}
	faultReceiving      = &fault{2150859047, "s:Sender", "w:Concurrency", "Another Receive is in progress."}
	faultShellQuota     = &fault{2150859173, "s:Receiver", "w:InternalError", "The user has too many shells."}
	faultOperationQuota = &fault{2150859174, "s:Receiver", "w:InternalError", "The user has too many concurrent operations."}
)

func providerFault(err error) *fault {
	return &fault{2150858755, "s:Receiver", "w:InternalError", err.Error()}
}

func (f *fault) body(machine string) string {
	detail := ""
	if f == faultSelectors {
		detail = "<w:FaultDetail>http://schemas.dmtf.org/wbem/wsman/1/wsman/faultDetail/UnexpectedSelectors</w:FaultDetail>"
	}
	return fmt.Sprintf(`<s:Fault><s:Code><s:Value>%s</s:Value><s:Subcode><s:Value>%s</s:Value></s:Subcode></s:Code>`+
		`<s:Reason><s:Text xml:lang="en-US">%[3]s </s:Text></s:Reason><s:Detail>%s`+
		`<f:WSManFault xmlns:f="http://schemas.microsoft.com/wbem/wsman/1/wsmanfault" Code="%d" Machine="%s">`+
		`<f:Message>%[3]s </f:Message></f:WSManFault></s:Detail></s:Fault>`,
		f.blame, f.subcode, escape(f.text), detail, f.number, escape(machine))
}
