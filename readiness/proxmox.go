package readiness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"
)

// Proxmox is a guest of Proxmox VE, read through its API.
type Proxmox struct {
	// URL is the server's, as in https://pve.example:8006.
	URL  string
	VMID int
	// Node is where to look first. The cluster is asked if it is empty or wrong.
	Node string
	// Token returns the API token: USER@REALM!NAME=SECRET.
	Token func() (string, error)
	// CAFile or Fingerprint replaces the system's trusted certificates.
	CAFile, Fingerprint string

	mu      sync.Mutex
	session *pending[*proxmoxSession]
	place   proxmoxPlace
}

type proxmoxSession struct {
	client     *retryablehttp.Client
	api, token string
}

// A proxmoxPlace is the node that holds a guest, and its kind: qemu or lxc.
type proxmoxPlace struct{ node, kind string }

// A proxmoxError is a reply other than 200.
type proxmoxError struct {
	code    int
	message string
}

func (e *proxmoxError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.code, e.message) }

// ParseProxmoxURL checks a server's URL and returns the root of its API.
func ParseProxmoxURL(text string) (string, error) {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return "", errors.New("write a URL such as https://pve.example:8006")
	case address.User != nil || address.RawQuery != "":
		return "", errors.New("the URL must hold no credentials and no query")
	case address.Scheme == "http" && !isLoopback(address.Hostname()):
		return "", errors.New("the token would cross the network in the clear: use https")
	}
	prefix := strings.TrimSuffix(strings.TrimRight(address.EscapedPath(), "/"), "/api2/json")
	return address.Scheme + "://" + address.Host + prefix + "/api2/json", nil
}

// ParseFingerprint reads a certificate's SHA-256 in hex, with or without colons.
func ParseFingerprint(text string) ([sha256.Size]byte, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "sha256:")
	sum, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
	if err != nil || len(sum) != sha256.Size {
		return [sha256.Size]byte{}, errors.New("write the certificate's SHA-256 as 64 hex digits, with or without colons")
	}
	return [sha256.Size]byte(sum), nil
}

// State implements Machine.
func (p *Proxmox) State(ctx context.Context) (MachineState, error) {
	status, place, err := p.askGuest(ctx, http.MethodGet, "status/current")
	// status is that of the QEMU process, which also runs while the VM is paused.
	word := status.Get("status").Str
	if word == "running" {
		word = cmp.Or(status.Get("qmpstatus").Str, word)
	}
	if err == nil && word == "" {
		err = errors.New("the reply has no status")
	}
	if err != nil {
		return MachineState{}, fmt.Errorf("read VM %d from Proxmox VE: %w", p.VMID, err)
	}
	state := MachineState{
		Running:    word == "running",
		Summary:    fmt.Sprintf("VM %d %s", p.VMID, word),
		Uptime:     time.Duration(status.Get("uptime").Int()) * time.Second,
		Restarting: p.rebootUnderWay(ctx, place),
	}
	if state.Restarting {
		state.Summary += ", restarting"
	}
	return state, nil
}

// rebootUnderWay looks for a reboot task. A token without Sys.Audit on the node
// sees only its own tasks, so false proves nothing.
func (p *Proxmox) rebootUnderWay(ctx context.Context, place proxmoxPlace) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	tasks, _ := p.ask(ctx, http.MethodGet, fmt.Sprintf("/nodes/%s/tasks?source=active&vmid=%d", url.PathEscape(place.node), p.VMID))
	for _, task := range tasks.Array() {
		kind := task.Get("type").Str
		if (kind == "qmreboot" || kind == "vzreboot") && task.Get("id").String() == strconv.Itoa(p.VMID) && !task.Get("endtime").Exists() {
			return true
		}
	}
	return false
}

// PingAgent implements Machine.
func (p *Proxmox) PingAgent(ctx context.Context) error {
	reply, _, err := p.askGuest(ctx, http.MethodPost, "agent/ping")
	if refusal, ok := errors.AsType[*proxmoxError](err); ok && refusal.code == http.StatusInternalServerError {
		for _, sign := range []string{"not running", "guest agent", "guest-ping"} {
			if strings.Contains(refusal.message, sign) {
				return fmt.Errorf("%w: %s", ErrAgentDown, refusal.message)
			}
		}
	}
	if err == nil && !reply.IsObject() {
		err = errors.New("the reply has no result")
	}
	if err != nil {
		return fmt.Errorf("ping the agent of VM %d through Proxmox VE: %w", p.VMID, err)
	}
	return nil
}

// askGuest calls one of the guest's endpoints, wherever it has migrated to.
func (p *Proxmox) askGuest(ctx context.Context, method, endpoint string) (gjson.Result, proxmoxPlace, error) {
	ask := func(place proxmoxPlace) (gjson.Result, error) {
		return p.ask(ctx, method, fmt.Sprintf("/nodes/%s/%s/%d/%s", url.PathEscape(place.node), url.PathEscape(place.kind), p.VMID, endpoint))
	}
	p.mu.Lock()
	known := cmp.Or(p.place, proxmoxPlace{p.Node, "qemu"})
	p.mu.Unlock()
	var firstErr error
	if known.node != "" {
		reply, err := ask(known)
		if refusal, ok := errors.AsType[*proxmoxError](err); !ok || refusal.code < http.StatusInternalServerError {
			return reply, known, err
		}
		firstErr = err
	}
	found, err := p.locate(ctx)
	if err != nil || found == known {
		return gjson.Result{}, known, cmp.Or(firstErr, err)
	}
	p.mu.Lock()
	p.place = found
	p.mu.Unlock()
	reply, err := ask(found)
	return reply, found, err
}

func (p *Proxmox) locate(ctx context.Context) (proxmoxPlace, error) {
	guests, err := p.ask(ctx, http.MethodGet, "/cluster/resources?type=vm")
	if err != nil {
		return proxmoxPlace{}, err
	}
	for _, guest := range guests.Array() {
		if guest.Get("vmid").Int() == int64(p.VMID) && guest.Get("node").Str != "" {
			return proxmoxPlace{guest.Get("node").Str, guest.Get("type").Str}, nil
		}
	}
	return proxmoxPlace{}, errors.New("the cluster has no such VM, or the token lacks VM.Audit on it")
}

// ask returns the data of one API call.
func (p *Proxmox) ask(ctx context.Context, method, path string) (gjson.Result, error) {
	session, err := p.open(ctx)
	if err != nil {
		return gjson.Result{}, err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, method, session.api+path, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Authorization", "PVEAPIToken="+session.token)
	response, err := session.client.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	body, err := readBody(response)
	if err != nil {
		return gjson.Result{}, err
	}
	if response.StatusCode != http.StatusOK {
		// The cause is in the status line, and in newer versions in the body too.
		_, reason, _ := strings.Cut(response.Status, " ")
		message := strings.TrimSpace(cmp.Or(gjson.GetBytes(body, "message").Str, reason))
		_, secret, _ := strings.Cut(session.token, "=")
		return gjson.Result{}, &proxmoxError{response.StatusCode, strings.ReplaceAll(message, secret, "[redacted]")}
	}
	return gjson.GetBytes(body, "data"), nil
}

// open reads the token and certificates at first use. It does so in the
// background, because a locked keychain can block for ever.
func (p *Proxmox) open(ctx context.Context) (*proxmoxSession, error) {
	p.mu.Lock()
	if p.session == nil || p.session.finished() && p.session.err != nil {
		p.session = start(p.newSession)
	}
	session := p.session
	p.mu.Unlock()
	select {
	case <-session.done:
		return session.value, session.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *Proxmox) newSession() (*proxmoxSession, error) {
	api, err := ParseProxmoxURL(p.URL)
	if err != nil {
		return nil, err
	}
	trust, err := p.trust()
	if err != nil {
		return nil, err
	}
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	token = strings.TrimPrefix(strings.TrimSpace(token), "PVEAPIToken=")
	if id, secret, _ := strings.Cut(token, "="); !strings.Contains(id, "!") || secret == "" {
		return nil, errors.New("the token must have the form USER@REALM!NAME=SECRET")
	}
	wire := &http.Transport{TLSClientConfig: trust, TLSHandshakeTimeout: probeTimeout, IdleConnTimeout: probeTimeout}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &proxmoxSession{client: newHTTPClient(wire, stay), api: api, token: token}, nil
}

func (p *Proxmox) trust() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	switch {
	case p.Fingerprint != "":
		want, err := ParseFingerprint(p.Fingerprint)
		if err != nil {
			return nil, err
		}
		config.InsecureSkipVerify = true // The pin takes the place of the chain.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if got := sha256.Sum256(state.PeerCertificates[0].Raw); got != want {
				return fmt.Errorf("the certificate's fingerprint is %x, not the configured one", got)
			}
			return nil
		}
	case p.CAFile != "":
		certificates, err := os.ReadFile(p.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(certificates), "\uFEFF"))) {
			return nil, fmt.Errorf("%s holds no PEM certificate", p.CAFile)
		}
	}
	return config, nil
}
