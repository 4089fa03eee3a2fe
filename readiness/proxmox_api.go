package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"jobmon/transport/trust"
)

type proxmoxSession struct {
	client     *retryablehttp.Client
	api, token string
}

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
	if response.StatusCode == http.StatusUnauthorized {
		// The token may have been replaced since it was read.
		p.mu.Lock()
		p.session = nil
		p.mu.Unlock()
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
	trusted, err := trust.Config(p.CAFile, p.Fingerprint)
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
	wire := &http.Transport{TLSClientConfig: trusted, TLSHandshakeTimeout: probeTimeout, IdleConnTimeout: probeTimeout}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &proxmoxSession{client: newHTTPClient(wire, stay), api: api, token: token}, nil
}
