package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// DefaultAddress is fixed, so that an open page finds a restarted server.
const DefaultAddress = "127.0.0.1:7465"

// patience is how long a client may take over a request, or over one part of a reply.
const patience = 30 * time.Second

// Options say where to listen.
type Options struct {
	// Address is HOST:PORT. Beyond loopback it needs CertFile and KeyFile.
	Address           string
	CertFile, KeyFile string
	// Dir is made private. It holds the token and the socket.
	Dir string
	// NewToken replaces the token, which otherwise lasts across restarts.
	NewToken bool
}

// A Server listens on TCP and on a Unix socket.
type Server struct {
	dir, token  string
	tcp, socket net.Listener
	certificate *tls.Certificate
	// NoSocket says why there is no socket, if there is none.
	NoSocket error
}

// Listen opens the listeners. Serve closes them.
func Listen(options Options) (*Server, error) {
	s := &Server{dir: options.Dir}
	address, err := net.ResolveTCPAddr("tcp", options.Address)
	if err != nil || options.Address == "" {
		return nil, refusal{message: fmt.Sprintf("cannot listen on %q: %v", options.Address, cmp.Or(err, errors.New("it is empty"))), hint: "write HOST:PORT, as in " + DefaultAddress}
	}
	switch {
	case options.CertFile != "" || options.KeyFile != "":
		certificate, err := tls.LoadX509KeyPair(options.CertFile, options.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot load the TLS certificate and key: %w", err)
		}
		s.certificate = &certificate
	case !address.IP.IsLoopback():
		return nil, refusal{
			message: options.Address + " is beyond loopback, where the token may only travel by TLS",
			hint:    "give --tls-cert and --tls-key, or stay on loopback and forward the port with ssh -L",
		}
	}
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		err = os.Chmod(s.dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	if s.tcp, err = net.ListenTCP("tcp", address); err != nil {
		return nil, refusal{message: fmt.Sprintf("cannot %v", err), hint: `"jobmon ui" may be running already; or choose another port with --listen`}
	}
	if s.token, err = loadToken(filepath.Join(s.dir, "token"), options.NewToken); err != nil {
		s.tcp.Close()
		return nil, fmt.Errorf("cannot keep the token: %w", err)
	}
	s.socket, s.NoSocket = listenOnSocket(s.Socket())
	return s, nil
}

func loadToken(path string, renew bool) (string, error) {
	fresh := rand.Text()
	kept, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if token := strings.TrimSpace(string(kept)); len(token) >= len(fresh) && !renew {
		return token, nil
	}
	return fresh, os.WriteFile(path, []byte(fresh+"\n"), 0o600)
}

// listenOnSocket takes the place of a server that died, and not of one that answers.
func listenOnSocket(path string) (net.Listener, error) {
	if other, err := net.DialTimeout("unix", path, time.Second); err == nil {
		other.Close()
		return nil, errors.New("another server listens on " + path)
	}
	os.Remove(path)
	listener, err := net.Listen("unix", path)
	if err == nil {
		_ = os.Chmod(path, 0o600) // its directory is private already
	}
	return listener, err
}

// Socket is the path of the Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.dir, "api.sock") }

// URL opens the page. It carries the token.
func (s *Server) URL() string {
	address := s.tcp.Addr().(*net.TCPAddr)
	scheme, host := "http", address.IP.String()
	if s.certificate != nil {
		scheme = "https"
		if leaf := s.certificate.Leaf; leaf.VerifyHostname(host) != nil && len(leaf.DNSNames) > 0 {
			host = leaf.DNSNames[0]
			if domain, wild := strings.CutPrefix(host, "*"); wild {
				name, _ := os.Hostname()
				host = strings.Split(name, ".")[0] + domain
			}
		} else if leaf.VerifyHostname(host) != nil && len(leaf.IPAddresses) > 0 {
			host = leaf.IPAddresses[0].String()
		}
	}
	page := url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(address.Port)), Path: "/", RawQuery: url.Values{tokenParameter: {s.token}}.Encode()}
	return page.String()
}

// Opener writes a private file that leads a browser to URL, and returns its
// path. On the browser's command line, every user could read the token.
func (s *Server) Opener() (string, error) {
	path := filepath.Join(s.dir, "open.html")
	page := `<!doctype html><title>jobmon</title><meta http-equiv="refresh" content="0;url=` + html.EscapeString(s.URL()) + `">`
	return path, os.WriteFile(path, []byte(page), 0o600)
}

// ownName leaves the port out, which a forwarded connection changes.
func (s *Server) ownName(name string) bool {
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback() ||
		s.certificate != nil && s.certificate.Leaf.VerifyHostname(name) == nil
}

// Serve answers requests until the context ends.
func (s *Server) Serve(ctx context.Context, api *API, log *slog.Logger) error {
	handler := api.handler()
	group, serving := errgroup.WithContext(ctx)
	serve := func(listener net.Listener, ownName func(string) bool) {
		server := &http.Server{
			Handler:           &guard{token: s.token, api: handler, address: listener.Addr().String(), ownName: ownName},
			ReadHeaderTimeout: patience, IdleTimeout: 4 * patience, MaxHeaderBytes: 64 << 10,
			BaseContext: func(net.Listener) context.Context { return serving },
			ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-serving.Done()
			// Every request has been told to end, and may say how far it got.
			grace, stop := context.WithTimeout(context.Background(), time.Second)
			defer stop()
			_ = server.Shutdown(grace)
			server.Close()
			return nil
		})
	}
	if s.certificate != nil {
		serve(tls.NewListener(s.tcp, &tls.Config{Certificates: []tls.Certificate{*s.certificate}, NextProtos: []string{"h2", "http/1.1"}}), s.ownName)
	} else {
		serve(s.tcp, s.ownName)
	}
	if s.socket != nil {
		// No browser reaches a socket, and its clients make a name up.
		serve(s.socket, func(string) bool { return true })
	}
	return group.Wait()
}
