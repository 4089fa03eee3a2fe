package lab

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func wantOutput(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	got, err := output(cmd)
	if err != nil || strings.TrimSpace(got) != want {
		t.Fatalf("%s printed %q, %v; want %q", cmd, got, err, want)
	}
}

func login(a Access, method ssh.AuthMethod) error {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(a.HostKey))
	if err != nil {
		return err
	}
	client, err := ssh.Dial("tcp", a.Addr(), &ssh.ClientConfig{
		User: a.User, Auth: []ssh.AuthMethod{method},
		HostKeyCallback: ssh.FixedHostKey(key), HostKeyAlgorithms: []string{key.Type()},
	})
	if err != nil {
		return err
	}
	return client.Close()
}

func TestSSHServers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *SSHServer{
		"openssh": func(t testing.TB) *SSHServer {
			return OpenSSH(t, SSHOptions{Config: []string{"PasswordAuthentication yes", "Match User nobody", "MaxSessions 1"}})
		},
		"dropbear": Dropbear,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			wantOutput(t, s.SSH(`echo "$HOME" "$PWD"`), s.Home+" "+s.Home)
			wantOutput(t, s.Via(t, NewProxy(t, s.Addr()).Port).SSH("echo proxied"), "proxied")
			check(t, login(s.Access, ssh.Password(Password)))
			if login(s.Access, ssh.Password("wrong")) == nil {
				t.Error("a wrong password was accepted")
			}

			session := s.SSH("echo open; cat")
			stdin, _ := session.StdinPipe()
			defer stdin.Close()
			stdout, _ := session.StdoutPipe()
			check(t, session.Start())
			_, err := bufio.NewReader(stdout).ReadString('\n')
			check(t, err)
			s.Stop()
			if session.Wait() == nil || s.greets() {
				t.Error("the server outlived Stop")
			}
			s.Start()
			wantOutput(t, s.SSH("echo back"), "back")
		})
	}
}

func TestOpenSSHOptions(t *testing.T) {
	t.Parallel()
	sftp := func(s *SSHServer) error {
		_, err := output(exec.Command("sftp", "-F", s.Config, "-b", "-", s.Alias))
		return err
	}
	check(t, sftp(OpenSSH(t, SSHOptions{})))

	s := OpenSSH(t, SSHOptions{Config: []string{"KbdInteractiveAuthentication yes"}, NoSFTP: true, Shell: Program(t, "bash")})
	if sftp(s) == nil {
		t.Error("SFTP works under NoSFTP")
	}
	wantOutput(t, s.SSH("echo $0"), "bash")
	check(t, login(s.Access, ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return []string{Password}[:len(questions)], nil
	})))
}
