package winrm

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/wsman"
	"jobmon/transport"
)

func strictAndBasic(s *wsman.Settings) { s.StrictChannelBinding, s.Basic = true, true }

// useKerberos points at the host's realm, and away from any credential cache.
func (h labHost) useKerberos(t *testing.T) windows.Kerberos {
	realm, err := h.Kerberos()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KRB5_CONFIG", realm.Config)
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "none"))
	return realm
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type typist struct {
	answer string
	asked  atomic.Int32
}

func (p *typist) Ask(_ string, echo bool) (string, error) {
	if p.asked.Add(1); echo {
		return "", errors.New("the password would be shown")
	}
	return p.answer, nil
}

func TestEveryWayToLogIn(t *testing.T) {
	h := strictLabHost(t, strictAndBasic)
	realm := h.useKerberos(t)
	as := func(user string) string { return strings.Replace(h.http(), h.User, user, 1) }
	for name, address := range map[string]string{
		"ntlm":                h.http(),
		"ntlm with a domain":  as(`LAB-WIN\` + h.User),
		"ntlm over https":     h.https() + "?ca=" + h.CAFile,
		"basic":               h.https() + fmt.Sprintf("?auth=basic&fingerprint=%X", sha256.Sum256(h.Certificate)),
		"kerberos":            h.http() + "?auth=kerberos",
		"kerberos with realm": as(h.User+"@"+strings.ToLower(realm.Realm)) + "?auth=kerberos",
		"kerberos over https": h.https() + "?auth=kerberos&ca=" + h.CAFile,
	} {
		t.Run(name, func(t *testing.T) { copyThrough(t, mustConnect(t, mustNew(t, address, h.options())), 5*firstSend) })
	}
	if n := h.failedLogins(); n != 0 {
		t.Errorf("%d logins failed: %s", n, h.Stats().LastRejection)
	}
}

func TestKerberosCredentialCache(t *testing.T) {
	h := strictLabHost(t)
	realm := h.useKerberos(t)
	anybody := fmt.Sprintf("winrm://127.0.0.1:%d?auth=kerberos", h.HTTPPort)
	_, err := mustNew(t, anybody, Options{}).Connect(t.Context())
	wantError(t, err, transport.Auth, "kinit")

	t.Setenv("KRB5CCNAME", writeFile(t, nil))
	_, err = mustNew(t, anybody, Options{}).Connect(t.Context())
	wantError(t, err, transport.Auth, "malformed")

	t.Setenv("KRB5CCNAME", "FILE:"+realm.Cache)
	user := &typist{answer: "unused"}
	for _, address := range []string{anybody, h.http() + "?auth=kerberos"} {
		copyThrough(t, mustConnect(t, mustNew(t, address, Options{Prompter: user})), 10)
	}
	if user.asked.Load() != 0 {
		t.Error("a password was asked for in spite of the ticket")
	}

	other := strings.Replace(h.http(), h.User, "other", 1) + "?auth=kerberos"
	_, err = mustNew(t, other, Options{}).Connect(t.Context())
	wantError(t, err, transport.Auth, "no password")
}

func TestKerberosWithoutKDC(t *testing.T) {
	h := strictLabHost(t)
	h.useKerberos(t)
	_, proxy := h.proxied(t)
	proxy.Refuse()
	t.Setenv("KRB5_CONFIG", writeFile(t, fmt.Appendf(nil,
		"[libdefaults]\ndefault_realm = DOWN.TEST\nudp_preference_limit = 1\n[realms]\nDOWN.TEST = {\nkdc = %s\n}\n", proxy.Addr())))
	_, err := mustNew(t, h.http()+"?auth=kerberos", h.options()).Connect(t.Context())
	wantError(t, err, transport.Unreachable, "kdc")
}

func TestWrongPasswordIsSentOnce(t *testing.T) {
	for auth, attempts := range map[string]int{"ntlm": 1, "basic": 1, "kerberos": 0} {
		t.Run(auth, func(t *testing.T) {
			h := strictLabHost(t, strictAndBasic)
			h.useKerberos(t)
			var corrected atomic.Bool
			host := mustNew(t, h.https(), Options{Auth: auth, CAFile: h.CAFile, Password: func() (string, error) {
				if corrected.Load() {
					return h.Password, nil
				}
				return "hunter2", nil
			}})
			failures := make([]error, 5)
			var connects sync.WaitGroup
			for i := range failures[1:] {
				connects.Go(func() { _, failures[i+1] = host.Connect(t.Context()) })
			}
			connects.Wait()
			_, failures[0] = host.Connect(t.Context())

			first := wantError(t, failures[0], transport.Auth, "rejected the password")
			if !first.PasswordRejected || !first.PortOpen || strings.Contains(first.Error(), "hunter2") {
				t.Errorf("got %+v", first)
			}
			// Each attempt makes a new error, which is how one at the KDC shows.
			for _, err := range failures {
				if !errors.Is(err, failures[0]) {
					t.Errorf("a second attempt gave %v", err)
				}
			}
			if n := h.failedLogins(); n != attempts {
				t.Errorf("the host saw %d failed logins, want %d", n, attempts)
			}
			corrected.Store(true)
			mustConnect(t, host)
		})
	}
}

func TestUserIsAskedOnceAndOnlyForATrustedHost(t *testing.T) {
	h := strictLabHost(t)
	user := &typist{answer: h.Password}
	_, err := mustNew(t, h.https(), Options{Prompter: user}).Connect(t.Context())
	wantError(t, err, transport.HostKey, "not trusted")
	if user.asked.Load() != 0 {
		t.Error("asked for the password of an untrusted host")
	}
	host := mustNew(t, h.http(), Options{Prompter: user})
	for range 2 {
		copyThrough(t, mustConnect(t, host), 10)
	}
	if n := user.asked.Load(); n != 1 {
		t.Errorf("asked %d times", n)
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	h := strictLabHost(t, func(s *wsman.Settings) { s.DenyShells = true })
	fingerprint := fmt.Sprintf("fingerprint=%x", sha256.Sum256(h.Certificate))
	for _, c := range []struct {
		address string
		kind    transport.Kind
		text    string
	}{
		{h.http(), transport.Auth, "Administrators"},
		{h.https() + "?auth=basic&" + fingerprint, transport.Auth, "does not take Basic"},
		{h.https(), transport.HostKey, fingerprint},
		{h.https() + "?fingerprint=" + strings.Repeat("00", 32), transport.HostKey, fingerprint},
		{h.https() + "?ca=" + writeFile(t, []byte("text")), transport.Config, "holds no certificate"},
		{strings.Replace(h.http(), "winrm", "winrms", 1), transport.Config, "does not speak TLS"},
	} {
		_, err := mustNew(t, c.address, h.options()).Connect(t.Context())
		if wantError(t, err, c.kind, c.text).PasswordRejected {
			t.Errorf("%s: the password was blamed", c.address)
		}
	}
	if n := h.failedLogins(); n != 0 {
		t.Errorf("%d logins failed", n)
	}
}

func TestCAFileAsWindowsSavesIt(t *testing.T) {
	h := strictLabHost(t)
	text, err := os.ReadFile(h.CAFile)
	if err != nil {
		t.Fatal(err)
	}
	block, _ := pem.Decode(text)
	crlf := []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	for _, content := range [][]byte{block.Bytes, append([]byte("\ufeff"), crlf...), utf16} {
		mustConnect(t, mustNew(t, h.https()+"?ca="+writeFile(t, content), h.options()))
	}
}
