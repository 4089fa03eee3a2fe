package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestWebAdmitsOnlyItsUser(t *testing.T) {
	t.Parallel()
	user := NewUser(t)
	s := startUI(t, user)
	noToken := []string{"Authorization", ""}

	_, page := s.want(200, "GET", "/", "")
	script := "/" + regexp.MustCompile(`\w+/main\.js`).FindString(page)
	s.want(200, "GET", script, "")
	for _, path := range []string{"/", script, "/proof", "/api/jobs", "/api/events", "/api/openapi.json", "/nothing"} {
		s.want(401, "GET", path, "", noToken...)
		s.want(401, "GET", path, "", "Authorization", "Bearer "+s.token[1:])
	}
	header, _ := s.want(200, "GET", strings.TrimPrefix(s.url, s.origin), "", noToken...)
	if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}

	// Other ports of the host get the cookie too, so it must not open the API.
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	s.want(200, "GET", "/", "", "Authorization", "", "Cookie", cookie)
	s.want(401, "GET", "/api/jobs", "", "Authorization", "", "Cookie", cookie)
	s.want(401, "GET", "/?token=an-old-one", "", "Authorization", "", "Cookie", cookie)
	if strings.Contains(cookie, s.token) {
		t.Error("the cookie holds the token")
	}

	s.want(200, "GET", "/api/jobs", "", "Origin", s.origin)
	s.want(200, "GET", "/api/jobs", "", "Host", "localhost:9000", "Origin", "http://localhost:9000")
	s.want(403, "GET", "/api/jobs", "", "Host", "lab.example")
	for _, origin := range []string{"http://lab.example", "null", "http://127.0.0.1:1"} {
		s.want(403, "POST", "/api/hosts/local/jobs", `{"command": ["true"]}`, "Origin", origin)
	}
	s.want(413, "POST", "/api/monitors", `{"spec": "`+strings.Repeat("x", 4<<20)+`"}`)
	for _, body := range []string{`{"command": ["true"], "timeuot": "1s"}`, `{"command": ["true"], "timeout": "5"}`, `{"command": ["true"]} {}`, `{}`, "{\"command\": [\"echo\", \"caf\xe9\"]}"} {
		s.want(400, "POST", "/api/hosts/local/jobs", body)
	}
	for _, key := range []string{"limit", "ended_since", "hots"} {
		if _, reply := s.want(400, "GET", "/api/jobs?"+key+"=-1", ""); !strings.Contains(reply, key) {
			t.Errorf("a bad %s gets %s", key, reply)
		}
	}
	s.want(400, "GET", "/api/events", "", "Last-Event-ID", "x")
	if _, jobs := s.want(200, "GET", "/api/hosts/local/jobs", ""); jobs != "[]\n" {
		t.Errorf("refused requests launched %s", jobs)
	}

	dir := filepath.Join(user.StateDir, "ui")
	for _, name := range []string{"", "token", "api.sock"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("ui/%s is not private: %v, %v", name, info, err)
		}
	}
	onSocket := *s
	onSocket.origin, onSocket.client = "http://jobmon", &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(dir, "api.sock"))
	}}}
	onSocket.want(401, "GET", "/api/jobs", "", noToken...)
	user.Run(s.args...).Refused("address already in use")

	// The token and the socket come through a crash.
	first := s.token
	s.stop(syscall.SIGKILL)
	s.start()
	onSocket.want(200, "GET", "/api/jobs", "")
	s.stop(syscall.SIGTERM).OK()
	s.start("--new-token")
	s.want(200, "GET", "/api/jobs", "")
	s.want(401, "GET", "/api/jobs", "", "Authorization", "Bearer "+first)
}

func TestWebNeedsTLSBeyondLoopback(t *testing.T) {
	t.Parallel()
	user := NewUser(t)
	for _, address := range []string{":0", "0.0.0.0:0"} {
		user.Run("ui", "--no-open", "--listen", address).Refused("beyond loopback", "--tls-cert")
	}

	// The test server lends its certificate, which names 127.0.0.1 and example.com.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	write := func(name, kind string, content []byte) string {
		return user.WriteFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	s := startUI(t, user, "--tls-cert", write("cert.pem", "CERTIFICATE", certificate.Certificate[0]), "--tls-key", write("key.pem", "PRIVATE KEY", key))
	s.client = lender.Client()
	if header, _ := s.want(200, "GET", "/", ""); !strings.HasPrefix(s.url, "https://") || !strings.Contains(header.Get("Set-Cookie"), "Secure") {
		t.Errorf("the address is %s, and the cookie %s", s.url, header.Get("Set-Cookie"))
	}
	s.want(200, "GET", "/api/jobs", "", "Host", "example.com", "Origin", "https://example.com")
	s.want(403, "GET", "/api/jobs", "", "Host", "example.com", "Origin", "http://example.com")
	s.want(403, "GET", "/api/jobs", "", "Host", "lab.example")
}
