// Package sshd is an SSH server that starts commands the way Win32-OpenSSH does.
package sshd

import (
	"bytes"
	"context"
	"errors"
	"net"
	"regexp"
	"strings"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"

	"golang.org/x/crypto/ssh"
)

// Settings are the server's.
type Settings struct {
	// PowerShellLogin makes powershell.exe the DefaultShell, in place of cmd.exe.
	PowerShellLogin bool
}

// Server lets the host's account in by key or password.
type Server struct {
	HostKey   ssh.Signer
	ClientKey ssh.PublicKey
	Password  string
	DriveC    string
	Settings  func() Settings
}

// Start serves until stop is called, which also drops every connection.
func (s *Server) Start(machine *wine.Machine, listener net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				s.serve(machine, conn)
			}()
		}
	}()
	return func() {
		_ = listener.Close()
		cancel()
	}
}

func (s *Server) serve(machine *wine.Machine, conn net.Conn) {
	admit := func(meta ssh.ConnMetadata, proved bool) (*ssh.Permissions, error) {
		if !proved || !strings.EqualFold(meta.User(), guest.User) {
			return nil, errors.New("permission denied")
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-OpenSSH_for_Windows_9.5",
		PasswordCallback: func(meta ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return admit(meta, string(password) == s.Password)
		},
		PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(meta, bytes.Equal(key.Marshal(), s.ClientKey.Marshal()))
		},
	}
	config.AddHostKey(s.HostKey)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if offered.ChannelType() != "session" {
			_ = offered.Reject(ssh.Prohibited, "only sessions are served")
		} else if channel, requests, err := offered.Accept(); err == nil {
			go s.session(machine, channel, requests)
		}
	}
}

func (s *Server) session(machine *wine.Machine, channel ssh.Channel, requests <-chan *ssh.Request) {
	ctx, closed := context.WithCancel(context.Background())
	defer closed()
	started := false
	for request := range requests {
		var payload struct{ Text string }
		ok := !started && ssh.Unmarshal(request.Payload, &payload) == nil &&
			(request.Type == "exec" || request.Type == "subsystem" && payload.Text == "sftp")
		_ = request.Reply(ok, nil)
		if !ok {
			continue
		}
		started = true
		go func() {
			defer channel.Close()
			var code uint32
			var err error
			if request.Type == "exec" {
				code, err = s.exec(ctx, machine, channel, payload.Text)
			} else {
				serveSFTP(channel, s.DriveC)
			}
			if err == nil {
				_ = channel.CloseWrite()
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{code}))
			}
		}()
	}
}

// exec runs a command in a job object that closes when the login shell exits or the channel closes.
func (s *Server) exec(ctx context.Context, machine *wine.Machine, channel ssh.Channel, command string) (uint32, error) {
	session, err := machine.Open(guest.Session{Job: guest.LoginJob})
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, session.Close)
	line := wine.ThroughCmd(`"` + command + `"`)
	if s.Settings().PowerShellLogin {
		line = `"` + guest.PowerShell + `" -c ` + quote(command)
	}
	env := []string{"HOME=" + guest.Home, "c28fc6f98a2c44abbbd89d6a3037d0d9_POSIX_FD_STATE=AAAAAAICAgA="}
	process, err := session.Start(guest.Start{CommandLine: line, Dir: guest.Home, Env: env})
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, process.Release)
	go process.Feed(channel)
	return process.Wait(channel, channel.Stderr(), func(uint32) { session.Close() })
}

var quoteAfterBackslashes = regexp.MustCompile(`(\\*)"`)

// quote has the flaws of Win32-OpenSSH's quoting: a command that starts with an apostrophe is not
// enclosed, and a final backslash swallows the closing quote.
func quote(command string) string {
	escaped := quoteAfterBackslashes.ReplaceAllString(command, `$1$1\"`)
	if strings.Contains(command, " ") && !strings.HasPrefix(command, "'") {
		return `"` + escaped + `"`
	}
	return escaped
}
