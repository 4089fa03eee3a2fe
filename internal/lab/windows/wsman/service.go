// Package wsman is the lab's WinRM service: the Remote Shell part of MS-WSMV, with Windows' limits and faults.
// It shares no code with the client that it tests.
package wsman

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"jobmon/internal/lab/windows/wine"
)

// Settings are the service's, named as in "winrm get winrm/config".
type Settings struct {
	MaxEnvelopeSizeKB              int
	MaxTimeout                     time.Duration // caps OperationTimeout
	MaxShellsPerUser               int
	MaxConcurrentOperationsPerUser int // a command counts until its shell is deleted
	IdleTimeout                    time.Duration
	Basic                          bool // accept Basic, over HTTPS only
	StrictChannelBinding           bool // Relaxed checks a binding only if the client sends one
	DenyShells                     bool // the account may log in but is no administrator
}

// Defaults returns the settings of Windows Server 2012 and later.
func Defaults() Settings {
	return Settings{
		MaxEnvelopeSizeKB: 500, MaxTimeout: time.Minute, IdleTimeout: 2 * time.Hour,
		MaxShellsPerUser: 30, MaxConcurrentOperationsPerUser: 1500,
	}
}

// Stats counts what the service has seen, across restarts.
type Stats struct {
	OpenShells    int
	Shells        int // created
	Commands      int
	Requests      int // SOAP requests that were read
	Logins        int
	FailedLogins  int
	ClearText     int    // requests over HTTP with an unsealed body or a Basic header
	LastRejection string // why the last 4xx status was sent, which Windows tells no client
}

// Service is WinRM on one host.
type Service struct {
	settings    func() Settings
	password    string
	certificate tls.Certificate
	binding     []byte
	acceptor    *acceptor
	contexts    atomic.Int64

	mu        sync.Mutex // also guards every shell and command
	server    *http.Server
	machine   *wine.Machine
	listeners []net.Listener
	shells    map[string]*shell
	stats     Stats
}

// New prepares a stopped service. The certificate must be signed with SHA-256.
func New(sandbox *wine.Sandbox, password string, certificate tls.Certificate, settings func() Settings) (*Service, error) {
	acceptor, err := startAcceptor(sandbox, password)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256(certificate.Certificate[0])
	return &Service{
		settings: settings, password: password, certificate: certificate, acceptor: acceptor,
		binding: append([]byte("tls-server-end-point:"), hash[:]...),
		shells:  map[string]*shell{},
	}, nil
}

// Ready waits until logins can be checked.
func (s *Service) Ready() error {
	_, err := s.acceptor.call(securityRequest{Operation: "forget"})
	return err
}

// Start serves HTTP and HTTPS on two listeners, which Stop closes.
func (s *Service) Start(machine *wine.Machine, plain, secure net.Listener) {
	secure = tls.NewListener(secure, &tls.Config{Certificates: []tls.Certificate{s.certificate}})
	var logins sync.Map
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: 2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			state := &login{context: s.contexts.Add(1)}
			logins.Store(conn, state.context)
			return context.WithValue(ctx, loginKey{}, state)
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				id, _ := logins.LoadAndDelete(conn)
				_, _ = s.acceptor.call(securityRequest{Operation: "forget", Context: id.(int64)})
			}
		},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server, s.machine, s.listeners = server, machine, []net.Listener{plain, secure}
	for _, listener := range s.listeners {
		go server.Serve(listener) //nolint:errcheck // It ends when Stop closes the listener.
	}
}

// Stop drops every connection and closes every shell. It does nothing to a stopped service.
func (s *Service) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		return
	}
	_ = s.server.Close()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	for _, open := range s.shells {
		s.closeShell(open)
	}
	s.server, s.machine = nil, nil
}

// SkipIdleTime closes the shells that would time out if they stayed idle for that long.
func (s *Service) SkipIdleTime(length time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.shells {
		if open.requests == 0 && open.idleTimeout <= length {
			s.closeShell(open)
		}
	}
}

// Close stops the service for good.
func (s *Service) Close() {
	s.Stop()
	s.acceptor.daemon.Stop()
}

// Stats returns the counters.
func (s *Service) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.OpenShells = len(s.shells)
	return stats
}

func (s *Service) count(counter *int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter++
}
