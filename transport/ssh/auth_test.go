package ssh

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func startAgent(t *testing.T, keys ...string) string {
	socket := daemon(t, func(socket string) *exec.Cmd { return exec.Command("ssh-agent", "-D", "-a", socket) })
	lab.Eventually(t, "ssh-agent to take the keys", func() bool {
		add := exec.Command("ssh-add", keys...)
		add.Env = append(os.Environ(), "SSH_AUTH_SOCK="+socket)
		return add.Run() == nil
	})
	return socket
}

func TestKeysAndAgents(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "PasswordAuthentication yes")
	access := keyless(server.Access)
	rsa := newKey(t, "-t", "rsa", "-b", "2048")
	write(t, server.AuthorizedKeys, public(server.KeyFile)+"\n"+public(rsa))
	var strangers []string
	for range 7 {
		strangers = append(strangers, newKey(t))
	}
	small, crowded := startAgent(t, strangers[0], rsa), startAgent(t, append(strangers, rsa)...)
	withAgent := func(socket string, lines ...string) *endpoint {
		lines = append(lines, "IdentityAgent SSH_AUTH_SOCK", "IdentitiesOnly no")
		return open(Options{ConfigFile: config(t, access, lines...), AgentSocket: socket})
	}

	expectLogin(t, openWith(t, access, "IdentityFile "+rsa))
	expectLogin(t, openWith(t, access, "IdentityFile "+tempFile(t, "\uFEFF"+strings.ReplaceAll(read(rsa), "\n", "\r\n"))))
	expectLogin(t, openWith(t, access, "IdentityAgent "+small, "IdentitiesOnly no"))
	expectLogin(t, withAgent(small))
	expectLogin(t, withAgent("/nonexistent", "IdentityFile "+rsa))
	expectLogin(t, withAgent(crowded, "IdentityFile "+server.KeyFile))
	expectLogin(t, withAgent(crowded, "IdentityFile "+rsa+".pub", "IdentitiesOnly yes"))
	expectFailure(t, withAgent(small, "IdentitiesOnly yes"), transport.Auth, "no key or password")
	expectFailure(t, withAgent(crowded), transport.Auth, "no more tries", "IdentitiesOnly")
	expectFailure(t, withAgent(small, "PubkeyAcceptedAlgorithms ssh-ed25519"), transport.Auth, "rejected agent key")
	expectFailure(t, openWith(t, access, "IdentityFile "+strangers[0], "IdentityFile /missing"), transport.Auth, strangers[0], "/missing")

	withPassword := withAgent(crowded)
	withPassword.options.Password = password(lab.Password)
	expectLogin(t, withPassword)
}

func TestPassphraseIsAskedOnceAndOnlyForAnAcceptedKey(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	useless, key := newKey(t, "-N", "unused"), newKey(t, "-N", "sesame")
	pem := newKey(t, "-t", "ecdsa", "-m", "PEM", "-N", "sesame")
	write(t, server.AuthorizedKeys, public(key)+"\n"+public(pem))
	os.Remove(pem + ".pub")

	for _, key := range []string{key, pem} {
		file := config(t, keyless(server.Access), "IdentityFile "+useless, "IdentityFile "+key)
		expectFailure(t, open(Options{ConfigFile: file}), transport.Auth, "needs a passphrase")
		user := answering("wrong", "sesame")
		for range 2 {
			expectLogin(t, open(Options{ConfigFile: file, Prompter: user}))
		}
		user.expectAllAsked(t)
	}
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	ca, key := newKey(t), newKey(t, "-t", "rsa", "-b", "2048")
	access := keyless(openSSH(t, "TrustedUserCAKeys "+ca+".pub").Access)
	bare, bareAgent := tempFile(t, read(key)), startAgent(t, key)
	keygen(t, "-s", ca, "-I", "user", "-n", access.User, key+".pub")

	expectFailure(t, openWith(t, access, "IdentityFile "+bare), transport.Auth)
	expectLogin(t, openWith(t, access, "IdentityFile "+key))
	expectLogin(t, openWith(t, access, "IdentityFile "+bare, "CertificateFile "+key+"-cert.pub"))
	expectLogin(t, openWith(t, access, "IdentityAgent "+bareAgent, "CertificateFile "+key+"-cert.pub"))
	expectLogin(t, openWith(t, access, "IdentityAgent "+startAgent(t, key), "IdentitiesOnly no"))
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]*lab.SSHServer{
		"password":    openSSH(t, "PasswordAuthentication yes"),
		"interactive": openSSH(t, "KbdInteractiveAuthentication yes"),
		"both":        openSSH(t, "PasswordAuthentication yes", "KbdInteractiveAuthentication yes"),
		"Dropbear":    lab.Dropbear(t),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := config(t, keyless(server.Access))
			expectLogin(t, open(Options{ConfigFile: file, Password: password(lab.Password)}))
			if expectFailure(t, open(Options{ConfigFile: file}), transport.Auth).PasswordRejected {
				t.Error("PasswordRejected with no password")
			}

			sent := 0
			wrong := func() (string, error) { sent++; return "wrong", nil }
			failed := expectFailure(t, open(Options{ConfigFile: file, Password: wrong}), transport.Auth, "rejected the password")
			if !failed.PasswordRejected || !failed.PortOpen || sent != 1 {
				t.Errorf("got %+v after %d passwords", failed, sent)
			}
			locked := func() (string, error) { return "", errors.New("keychain is locked") }
			expectFailure(t, open(Options{ConfigFile: file, Password: locked}), transport.Auth, "keychain is locked")
			expectLogin(t, open(Options{ConfigFile: server.Config, Password: wrong}))
			if sent != 1 {
				t.Error("the password was fetched though the key was accepted")
			}

			user := answering("typo", lab.Password)
			asking := open(Options{ConfigFile: file, Prompter: user})
			expectLogin(t, asking)
			expectLogin(t, asking)
			user.expectAllAsked(t)
			batch := config(t, keyless(server.Access), "BatchMode yes")
			expectFailure(t, open(Options{ConfigFile: batch, Prompter: answering(lab.Password)}), transport.Auth)
		})
	}
}

func TestSeveralFactors(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,publickey,keyboard-interactive")
	second := newKey(t)
	write(t, server.AuthorizedKeys, public(server.KeyFile)+"\n"+public(second))
	file := config(t, server.Access, "IdentityFile "+second)
	expectLogin(t, open(Options{ConfigFile: file, Password: password(lab.Password)}))
	expectFailure(t, open(Options{ConfigFile: file}), transport.Auth, "another factor")
}

func TestPreferredAuthentications(t *testing.T) {
	t.Parallel()
	server := openSSH(t, "PasswordAuthentication yes")
	file := config(t, server.Access, "PreferredAuthentications password,publickey")
	expectLogin(t, open(Options{ConfigFile: file, Password: password(lab.Password)}))
	lab.Eventually(t, "sshd to log the password login", func() bool { return strings.Contains(server.Log(), "Accepted password") })
}

func TestPromptDoesNotCountAgainstTheDeadline(t *testing.T) {
	t.Parallel()
	user := answering(lab.Password)
	user.delay = 3 * time.Second
	e := open(Options{ConfigFile: config(t, keyless(openSSH(t, "PasswordAuthentication yes").Access)), Prompter: user})
	e.timing.phase = 2 * time.Second
	expectLogin(t, e)
}

func TestOnlyAQuestionForThePasswordGetsIt(t *testing.T) {
	for question, want := range map[string]bool{
		"Password: ": true, "Password for me@new.example: ": true, "LDAP password:": true,
		"One-time password (OATH) for `me':": false, "New password: ": false, "(current) UNIX password:": false,
		"Verification code: ": false,
	} {
		if isPasswordQuestion(question) != want {
			t.Errorf("isPasswordQuestion(%q) = %v", question, !want)
		}
	}
}
