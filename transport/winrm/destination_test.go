package winrm

import (
	"reflect"
	"strings"
	"testing"

	"jobmon/transport"
)

func TestDestinations(t *testing.T) {
	t.Parallel()
	pin := strings.Repeat("AB:", 32)
	for text, want := range map[string]destination{
		`winrm://admin@win`:                             {user: "admin", host: "win", port: 5985, auth: "ntlm"},
		`WinRM://CORP\Ann Lee@win.corp:80/`:             {user: `CORP\Ann Lee`, host: "win.corp", port: 80, auth: "ntlm"},
		`winrm://CORP%5Cann@[::1]/wsman`:                {user: `CORP\ann`, host: "::1", port: 5985, auth: "ntlm"},
		`winrm://ann@CORP.EXAMPLE@win?Auth=Kerberos`:    {user: "ann@CORP.EXAMPLE", host: "win", port: 5985, auth: "kerberos"},
		`winrm://win?auth=kerberos`:                     {host: "win", port: 5985, auth: "kerberos"},
		`winrms://a@[::1]:443?auth=basic&ca=C:\a@b.pem`: {user: "a", host: "::1", port: 443, https: true, auth: "basic", caFile: `C:\a@b.pem`},
		`winrms://a@win?fingerprint=` + pin:             {user: "a", host: "win", port: 5986, https: true, auth: "ntlm", fingerprint: pin},
	} {
		if got, err := parseDestination(text, Options{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	got, err := parseDestination("winrms://a@win?auth=basic", Options{Auth: "kerberos", CAFile: "ca.pem"})
	if err != nil || got.auth != "basic" || got.caFile != "ca.pem" {
		t.Errorf("options and parameters together: got %+v, %v", got, err)
	}
}

func TestBadDestinationsAreRefusedWithoutEcho(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"winrm://a:hunter2@win":                                  "holds a password",
		"winrm://a@CORP:hun@ter/hunter2@win":                     "holds a password",
		"winrm://a@win?password=hunter2":                         "holds a password",
		"winrm://a:hunter2?x@win":                                "no valid host",
		"winrm://a@CORP:12?hunter2@win":                          "unknown",
		"winrm://a@win?auth=hunter2":                             "ntlm, kerberos or basic",
		"winrm://a@win?auth=ntlm&AUTH=basic":                     "repeated",
		"winrm://a@win?auth=basic":                               "clear text",
		"winrm://a@win?ca=ca.pem":                                "does not use HTTPS",
		"winrms://a@win?fingerprint=" + strings.Repeat("ab", 20): "SHA-1",
		"winrm://win":                                            "names no user",
		"winrm://a@":                                             "no valid host",
		"winrm://a@win:0":                                        "no valid host",
		"winrm://a@win:65536":                                    "no valid host",
		"winrm://a@<win>":                                        "no valid host",
		"http://a:hunter2@win":                                   "starts with",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := New(text, Options{})
			if failure := wantError(t, err, transport.Config, want); strings.Contains(failure.Error()+failure.Hint(), "hunter2") {
				t.Errorf("the error repeats the password: %v", err)
			}
		})
	}
}

func TestPrincipals(t *testing.T) {
	t.Parallel()
	for user, want := range map[string]string{
		"ann": "ann@", "ann@corp.example": "ann@CORP.EXAMPLE", `CORP\ann`: "ann@", `.\ann`: "ann@", `corp.example\ann`: "ann@CORP.EXAMPLE",
	} {
		if name, realm := splitPrincipal(user); name+"@"+realm != want {
			t.Errorf("%s: got %s@%s, want %s", user, name, realm, want)
		}
	}
}
