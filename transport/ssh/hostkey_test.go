package ssh

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"jobmon/internal/lab"
	"jobmon/transport"
)

// Each case is put to OpenSSH's client too, which must agree.
func TestTrustsWhatOpenSSHTrusts(t *testing.T) {
	t.Parallel()
	ca, stranger := newKey(t), newKey(t)
	ecdsa, rsa := newKey(t, "-t", "ecdsa"), newKey(t, "-t", "rsa", "-b", "1024")
	certified := func(args ...string) (*lab.SSHServer, string) {
		key := newKey(t)
		keygen(t, append(append([]string{"-s", ca, "-h", "-I", "host"}, args...), key+".pub")...)
		return openSSH(t, "HostKey "+key, "HostCertificate "+key+"-cert.pub"), key
	}
	plain := openSSH(t, "HostKey "+ecdsa, "HostKey "+rsa)
	valid, validKey := certified("-n", "127.0.0.1,a.example")
	anyName, _ := certified()
	expired, expiredKey := certified("-n", "127.0.0.1", "-V", "20200101:20200102")
	krl := filepath.Join(t.TempDir(), "krl")
	keygen(t, "-k", "-f", krl, ecdsa+".pub")

	for _, c := range []struct {
		name, known, config string
		server              *lab.SSHServer
		refusal             string
	}{
		{name: "one type only: ecdsa", known: "$HOST " + public(ecdsa)},
		{name: "one type only: rsa", known: "$HOST " + public(rsa)},
		{name: "hashed", known: hashName([]byte("twenty bytes of salt"), fmt.Sprintf("[127.0.0.1]:%d", plain.Port)) + " $KEY"},
		{name: "wildcards", known: "other,[127.0.0.?]:* $KEY"},
		{name: "negation", known: "*,!$HOST,!127.0.0.1 $KEY", refusal: "not known"},
		{name: "another port", known: "[127.0.0.1]:1 $KEY", refusal: "not known"},
		{name: "without the port", known: "127.0.0.1 $KEY"},
		{name: "another key without the port", known: "127.0.0.1 $OTHER", refusal: "not known"},
		{name: "bad lines", known: "junk\n$HOST ssh-new AAAA\n$HOST ssh-ed25519 !\n@odd $HOST $OTHER\n# $HOST $OTHER\n\n \t$HOST\t$KEY note"},
		{name: "CRLF", known: "# hosts\r\n$HOST $KEY\r\n"},
		{name: "alias and letter case", known: "Web.EXAMPLE $KEY", config: "HostKeyAlias WEB.example"},
		{name: "old and new key", known: "$HOST $OTHER\n$HOST $KEY"},
		{name: "second file, with a space", known: "$HOST $KEY", config: `UserKnownHostsFile /nonexistent "$FILE"`},
		{name: "global file", known: "$HOST $KEY", config: "UserKnownHostsFile none\nGlobalKnownHostsFile \"$FILE\""},
		{name: "command", config: `KnownHostsCommand /bin/echo %H "$KEY"`},
		{name: "changed", known: "\n$HOST $OTHER", refusal: "known hosts:2 has"},
		{name: "changed, accept-new", known: "$HOST $OTHER", config: "StrictHostKeyChecking accept-new", refusal: "ssh-keygen -R"},
		{name: "changed, not strict", known: "$HOST $OTHER", config: "StrictHostKeyChecking no"},
		{name: "unknown, accept-new", config: "StrictHostKeyChecking accept-new"},
		{name: "unknown, strict", config: "StrictHostKeyChecking yes", refusal: "StrictHostKeyChecking is on"},
		{name: "exempt loopback", config: "NoHostAuthenticationForLocalhost yes"},
		{name: "short RSA key", known: "$HOST " + public(rsa), config: "RequiredRSASize 2048", refusal: "1024 bits"},
		{name: "revoked", known: "$HOST $KEY\n@revoked * $KEY", refusal: "revoked"},
		{name: "revoked in a list", known: "$HOST " + public(ecdsa), config: "RevokedHostKeys " + ecdsa + ".pub", refusal: "revoked"},
		{name: "revoked in a KRL", known: "$HOST " + public(ecdsa), config: "RevokedHostKeys " + krl, refusal: "revoked"},
		{name: "not in the KRL", known: "$HOST $KEY", config: "RevokedHostKeys " + krl},
		{name: "authority", server: valid, known: "@cert-authority $HOST $CA"},
		{name: "authority without the port", server: valid, known: "@cert-authority 127.0.0.1 $CA"},
		{name: "alias as principal", server: valid, known: "@cert-authority * $CA", config: "HostKeyAlias a.example"},
		{name: "wrong principal", server: valid, known: "@cert-authority * $CA", config: "HostKeyAlias b", refusal: "not for the name b"},
		{name: "no principals", server: anyName, known: "@cert-authority * $CA"},
		{name: "another authority", server: valid, known: "@cert-authority * $OTHER", refusal: "not known"},
		{name: "revoked authority", server: valid, known: "@cert-authority * $CA\n@revoked * $CA", refusal: "revoked"},
		{name: "certificate, plain key known", server: valid, known: "$HOST " + public(validKey), config: "HostKeyAlgorithms ssh-ed25519" + certSuffix},
		{name: "expired", server: expired, known: "@cert-authority * $CA", refusal: "has expired"},
		{name: "expired, plain key known", server: expired, known: "@cert-authority * $CA\n$HOST " + public(expiredKey)},
	} {
		t.Run(c.name, func(t *testing.T) {
			access := plain.Access
			if c.server != nil {
				access = c.server.Access
			}
			access.KnownHosts = filepath.Join(t.TempDir(), "known hosts")
			fill := strings.NewReplacer("$HOST", fmt.Sprintf("[127.0.0.1]:%d", access.Port), "$KEY", access.HostKey,
				"$OTHER", public(stranger), "$CA", public(ca), "$FILE", access.KnownHosts).Replace
			write(t, access.KnownHosts, fill(c.known))
			access.Config = config(t, access, fill(c.config))
			if e := open(Options{ConfigFile: access.Config}); c.refusal == "" {
				expectLogin(t, e)
			} else if !expectFailure(t, e, transport.HostKey, c.refusal).PortOpen {
				t.Error("PortOpen is false")
			}
			write(t, access.KnownHosts, fill(c.known))
			if out, err := access.SSH("true").CombinedOutput(); (err == nil) != (c.refusal == "") {
				t.Errorf("ssh disagrees: %v\n%s", err, out)
			}
		})
	}
}

// OpenSSH passes over most of these lines, and so would trust a changed key.
func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	access, other := openSSH(t).Access, public(newKey(t))
	host := fmt.Sprintf("[127.0.0.1]:%d ", access.Port)
	for name, save := range map[string]func(string) string{
		"BOM":              func(line string) string { return "\uFEFF" + line + "\r\n" },
		"UTF-16":           func(line string) string { return utf16(line + "\r\n") },
		"UTF-16 appended":  func(line string) string { return "# hosts\n" + utf16(line+"\r\n") },
		"ssh has appended": func(line string) string { return utf16("# hosts\r\n") + line + "\n" },
	} {
		t.Run(name, func(t *testing.T) {
			with := func(setting, line string) *endpoint {
				return openWith(t, access, "StrictHostKeyChecking accept-new", setting+" "+tempFile(t, save(line)))
			}
			expectFailure(t, with("UserKnownHostsFile", host+other), transport.HostKey, "has changed")
			expectFailure(t, with("UserKnownHostsFile", "@Revoked * "+access.HostKey), transport.HostKey, "revoked")
			expectFailure(t, with("RevokedHostKeys", access.HostKey), transport.HostKey, "revoked")
			expectLogin(t, openWith(t, access, "UserKnownHostsFile "+tempFile(t, save(host+access.HostKey))))
		})
	}
}

func TestDamagedRevocationListRefusesEveryKey(t *testing.T) {
	t.Parallel()
	access := openSSH(t).Access
	access.Config = config(t, access, "RevokedHostKeys "+tempFile(t, "# stolen\n\n"+access.HostKey[:40]+"\n"))
	expectFailure(t, open(Options{ConfigFile: access.Config}), transport.Config, "line 3 is not a public key")
	if access.SSH("true").Run() == nil {
		t.Error("ssh disagrees")
	}
}

func TestUnknownKeyIsAskedAboutOnceAndRecorded(t *testing.T) {
	t.Parallel()
	access := openSSH(t).Access
	const before = "# no final newline"
	write(t, access.KnownHosts, before)
	access.Config = config(t, access, "HashKnownHosts yes")

	expectFailure(t, open(Options{ConfigFile: access.Config, Prompter: answering("no")}), transport.HostKey, "SHA256:")
	expectFailure(t, open(Options{ConfigFile: config(t, access, "BatchMode yes"), Prompter: answering("yes")}), transport.HostKey)
	if got := read(access.KnownHosts); got != before {
		t.Fatalf("a refused key was recorded: %q", got)
	}

	user := answering("yes")
	var logins sync.WaitGroup
	for range 3 {
		logins.Go(func() { expectLogin(t, open(Options{ConfigFile: access.Config, Prompter: user})) })
	}
	logins.Wait()
	user.expectAllAsked(t)
	if got := read(access.KnownHosts); strings.Count(got, "\n|1|") != 1 {
		t.Errorf("want one hashed line in %q", got)
	}
	if out, err := access.SSH("true").CombinedOutput(); err != nil {
		t.Errorf("ssh does not accept the line: %v\n%s", err, out)
	}
}

func TestNoPasswordGoesToAHostWithAChangedKey(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "PasswordAuthentication yes")
	write(t, server.KnownHosts, "* "+public(newKey(t)))
	file := config(t, keyless(server.Access), "StrictHostKeyChecking no")
	expectFailure(t, open(Options{ConfigFile: file, Password: password(lab.Password)}), transport.HostKey, "no password is sent")
}
