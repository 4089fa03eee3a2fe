package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"
)

func TestErrorsNeverRepeatALiteralSecret(t *testing.T) {
	for _, text := range []string{"hunter2", "hunter2:x", "env:hunter2!", "env:hunter2", "keychain:hunter2", "keychain:/hunter2", "file:hunter2\n"} {
		if _, err := Ref(text).Resolve(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: error %v", text, err)
		}
	}
}

func TestResolveFile(t *testing.T) {
	for _, c := range []struct{ content, want, fault string }{
		{content: "pä ss", want: "pä ss"},
		{content: "pass\n\n", want: "pass\n"},
		{content: "pass\r", want: "pass\r"},
		{content: "\uFEFF pass \r\n", want: " pass "},
		{content: "\xff\xfep\x00\xe4\x00\r\x00\n\x00", want: "pä"},
		{content: "\xfe\xff\x00p\x00\xe4", want: "pä"},
		{content: "p\xe4", want: "p\xe4"},
		{content: "p\x00a\x00", fault: "NUL"},
		{content: "\uFEFF\r\n", fault: "empty"},
		{content: strings.Repeat("x", MaxSize+1), fault: "larger than 64 KiB"},
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Ref("file:" + path).Resolve()
		if got != c.want || (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%.20q: got %q, %v", c.content, got, err)
		}
	}
}

func TestResolveEnvironmentAndKeychain(t *testing.T) {
	t.Setenv("LAB_SET", "one")
	t.Setenv("LAB_EMPTY", "")
	keyring.MockInit()
	if err := keyring.Set("https://pve.example/", "root", "two"); err != nil {
		t.Fatal(err)
	}
	for ref, want := range map[Ref]string{
		"ENV:LAB_SET":                        "one",
		"keychain:https://pve.example//root": "two",
		"env:LAB_EMPTY":                      "read secret env:LAB_EMPTY: it is empty",
		"env:LAB_UNSET":                      "read secret env:LAB_UNSET: the variable is not set",
		"keychain:lab/nobody":                "read secret keychain:lab/nobody: secret not found in keyring",
	} {
		got, err := ref.Resolve()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", ref, got, want)
		}
	}
}

func TestAbsolute(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for ref, want := range map[Ref]string{
		"":                  "",
		"env:A":             "env:A",
		"file:a/../b":       "file:" + filepath.Join(dir, "b"),
		"file:~/a":          "file:" + filepath.Join(home, "a"),
		Ref("file:" + home): "file:" + home,
	} {
		if got := ref.Absolute(dir); string(got) != want {
			t.Errorf("%q: got %q, want %q", ref, got, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for _, c := range [][]string{
		{"a pass b pass", "a # b #", "pass", ""},
		{"<abcde>", "<#>", "abc", "cde"},
		{"<password>", "<#>", "pass", "password"},
		{"<ababa>", "<#>", "aba"},
		{"red x", "# #", "x", "red"},
		{"clean", "clean", "pass"},
	} {
		if got, want := Redact(c[0], c[2:]...), strings.ReplaceAll(c[1], "#", Mask); got != want {
			t.Errorf("%q: got %q, want %q", c[0], got, want)
		}
	}
}
