package winrm

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"jobmon/transport"
)

var testKey = bytes.Repeat([]byte{0x55}, 16)

// loopedNTLM reads what it, or another like it, has sealed.
func loopedNTLM() sealer {
	return &ntlmSealer{out: newNTLMStream(testKey, "client-to-server"), in: newNTLMStream(testKey, "client-to-server")}
}

func testKerberos(t testing.TB) *kerberosSealer {
	key := types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: testKey}
	s, err := newKerberosSealer(key, types.Authenticator{}, messages.EncAPRepPart{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// kerberosAcceptor seals as a host may: with filler, and rotated by any count.
type kerberosAcceptor struct{ *kerberosSealer }

func (a kerberosAcceptor) seal(message []byte) (signature, sealed []byte, err error) {
	const flags, filler, rotation = wrapSealed | wrapFromAcceptor, 3, 31
	plain := slices.Concat(message, make([]byte, filler), wrapHeader(flags, filler, 0, a.sent))
	_, encrypted, err := a.cipher.EncryptMessage(a.key, plain, keyusage.GSSAPI_ACCEPTOR_SEAL)
	end := len(encrypted) - rotation
	token := slices.Concat(wrapHeader(flags, filler, rotation, a.sent), encrypted[end:], encrypted[:end])
	a.sent++
	return token[:len(token)-len(message)], token[len(token)-len(message):], err
}

// The values are those of MS-NLMP 4.2.4.4.
func TestNTLMSealingMatchesTheSpecification(t *testing.T) {
	t.Parallel()
	signature, sealed, err := loopedNTLM().seal([]byte("P\x00l\x00a\x00i\x00n\x00t\x00e\x00x\x00t\x00"))
	const want = "010000007fb38ec5c55d497600000000 54e50165bf1936dc996020c1811b0f06fb5f"
	if got := hex.EncodeToString(signature) + " " + hex.EncodeToString(sealed); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestChangedOrRepeatedRepliesAreRefused(t *testing.T) {
	t.Parallel()
	message := []byte("output\r\n" + sealBoundary + "--\r\n")
	for name, pair := range map[string]func() (sealer, sealer){
		"ntlm":     func() (sealer, sealer) { return loopedNTLM(), loopedNTLM() },
		"kerberos": func() (sealer, sealer) { return kerberosAcceptor{testKerberos(t)}, testKerberos(t) },
	} {
		host, client := pair()
		body, _ := sealBody(host, message)
		if got, err := unsealBody(client, body); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("%s: got %q, %v", name, got, err)
		}
		if _, err := unsealBody(client, body); err == nil {
			t.Errorf("%s: a repeated reply was accepted", name)
		}
		for i := bytes.Index(body, []byte(sealDataHeader)); i < len(body); i++ {
			changed := bytes.Clone(body)
			changed[i] ^= 0x40
			_, client := pair()
			if _, err := unsealBody(client, changed); err == nil {
				t.Errorf("%s: a change to byte %d was accepted", name, i)
			}
		}
	}
}

// testChallenge has the given flags and no target information.
func testChallenge(flags uint32) []byte {
	challenge := append([]byte("NTLMSSP\x00\x02"), make([]byte, 47)...)
	little.PutUint32(challenge[challengeFlagsAt:], flags)
	return challenge
}

const strongFlags = 0xe28a8235

// acceptNTLM answers a handshake, whatever the password. With no flags it offers no NTLM.
func acceptNTLM(w http.ResponseWriter, r *http.Request, flags uint32) {
	token, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Authorization"), "Negotiate "))
	if !bytes.HasPrefix(token, []byte("NTLMSSP\x00\x01")) {
		return
	}
	w.Header().Set("WWW-Authenticate", "Negotiate "+base64.StdEncoding.EncodeToString(testChallenge(flags)))
	if flags == 0 {
		w.Header().Set("WWW-Authenticate", `Kerberos, Basic realm="WSMAN"`)
	}
	w.WriteHeader(http.StatusUnauthorized)
}

// ntlmHost leaves sealed requests to the handler.
func ntlmHost(t *testing.T, flags uint32, sealed http.HandlerFunc) transport.Endpoint {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case bytes.Contains(body, []byte("Envelope")):
			t.Error("a request crossed in clear text")
		case len(body) > 0:
			sealed(w, r)
		default:
			acceptNTLM(w, r, flags)
		}
	}))
	t.Cleanup(server.Close)
	return mustNew(t, "winrm://admin@"+server.Listener.Addr().String(), Options{Password: fixed("secret")})
}

func TestUnsealedReplyIsRefused(t *testing.T) {
	t.Parallel()
	_, err := ntlmHost(t, strongFlags, func(w http.ResponseWriter, r *http.Request) {
		succeed(w, r, seen{Action: "http://schemas.xmlsoap.org/ws/2004/09/transfer/Create"})
	}).Connect(t.Context())
	wantError(t, err, transport.Unreachable, "not sealed")
}

func TestWeakOrMissingNTLMIsRefused(t *testing.T) {
	t.Parallel()
	for flags, want := range map[uint32]string{
		strongFlags &^ 0x20:                "NEGOTIATE_SEAL",
		strongFlags &^ 0x20000000:          "NEGOTIATE_128",
		strongFlags &^ flagExtendedSession: "session security",
		0:                                  "does not take NTLM (HTTP 401; it offers kerberos, basic)",
	} {
		_, err := ntlmHost(t, flags, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).Connect(t.Context())
		if wantError(t, err, transport.Auth, want).PasswordRejected {
			t.Errorf("%s: the password was blamed", want)
		}
	}
}
