package winrm

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"
	"unicode"
)

func FuzzUnseal(f *testing.F) {
	original := []byte("<Envelope/>")
	for _, host := range []sealer{loopedNTLM(), kerberosAcceptor{testKerberos(f)}} {
		body, _ := sealBody(host, original)
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, client := range []sealer{loopedNTLM(), testKerberos(t)} {
			if got, err := unsealBody(client, data); err == nil && !bytes.Equal(got, original) {
				t.Errorf("accepted %q, which was never sealed", got)
			}
		}
		body, _ := sealBody(loopedNTLM(), data)
		if got, err := unsealBody(loopedNTLM(), body); err != nil || !bytes.Equal(got, data) {
			t.Errorf("sealed %q and got back %q, %v", data, got, err)
		}
	})
}

func FuzzReply(f *testing.F) {
	const action = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell/ReceiveResponse"
	f.Add([]byte(envelope(action, `<ReceiveResponse><Stream Name="stdout" End="true">aGk=</Stream></ReceiveResponse>`)))
	f.Add([]byte(envelope(action, `<CommandResponse><CommandId>C-1</CommandId></CommandResponse>`)))
	f.Add([]byte(envelope("fault", `<Fault><Detail><WSManFault Code="5"><Message>no</Message></WSManFault></Detail></Fault>`)))
	for _, exchanges := range recordings(f) {
		for _, recorded := range exchanges {
			f.Add([]byte(recorded.Response))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseReply(data, action)
		if err == nil {
			_, err = parsed.output()
			shellID, _ := parsed.shellID()
			commandID, _ := parsed.commandID()
			var echoed seen
			next := receiveRequest("http://win/wsman", shellID, commandID).message.String()
			if xml.Unmarshal([]byte(next), &echoed) != nil || echoed.Shell != shellID || echoed.Polled.CommandID != commandID {
				t.Errorf("the ids %q and %q broke the next request", shellID, commandID)
			}
		}
		if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Errorf("the error %q holds a control character", err)
		}
	})
}

func FuzzChallenge(f *testing.F) {
	withInfo, _ := amendChallenge(testChallenge(strongFlags), testKey)
	f.Add(testChallenge(strongFlags))
	f.Add(withInfo)
	f.Fuzz(func(t *testing.T, challenge []byte) {
		binding := []byte("the channel bind")
		message, key, err := answerChallenge(make([]byte, 40), challenge, "admin", "secret", binding)
		if err == nil && (len(key) != 16 || !bytes.Contains(message, binding)) {
			t.Errorf("the answer %x lacks a key or the binding", message)
		}
	})
}
