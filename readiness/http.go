package readiness

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"jobmon/transport"
)

const (
	maxBodySize    = 8 << 20
	maxHeaderSize  = 256 << 10
	maxRedirects   = 10
	maxTokenLength = 200
)

var errURLCredentials = errors.New("the URL holds credentials, which would be stored: use a local-cmd: probe that reads them itself")

// parseHTTP splits a probe into its URL and its JSON path.
func parseHTTP(arg string) (*url.URL, string, error) {
	text, path, hasPath := strings.Cut(arg, "#")
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" {
		return nil, "", errors.New("write http://NAME[:PORT]/PATH[#json.path]")
	}
	if _, ok := parsePort(address.Port()); !ok && address.Port() != "" {
		return nil, "", errors.New("the port must be from 1 to 65535")
	}
	if address.User != nil {
		return nil, "", errURLCredentials
	}
	for key := range address.Query() {
		switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
		case "access_token", "api_key", "apikey", "client_secret", "password", "private_token", "secret", "token":
			return nil, "", errURLCredentials
		}
	}
	if hasPath && !isPlainPath(path) {
		return nil, "", errors.New(`after # come keys and indexes joined by dots, as in #items.0.state; put \ before other punctuation`)
	}
	return address, path, nil
}

// isPlainPath leaves out gjson's queries and modifiers, with which a short path
// can build a value of any size.
func isPlainPath(path string) bool {
	last := byte('.')
	for i := 0; i < len(path); i++ {
		if last == '.' && path[i] == '.' || strings.IndexByte("@|[]{}()*?!", path[i]) >= 0 {
			return false
		}
		if last = path[i]; last == '\\' {
			if i++; i == len(path) {
				return false
			}
		}
	}
	return last != '.'
}

// newHTTPClient tries once more after a connection that broke. Any reply is an
// answer and is not retried. It uses no proxy.
func newHTTPClient(wire *http.Transport, redirect func(*http.Request, []*http.Request) error) *retryablehttp.Client {
	wire.MaxResponseHeaderBytes = maxHeaderSize
	return &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: wire, CheckRedirect: redirect},
		RetryMax:     1,
		RetryWaitMin: 50 * time.Millisecond,
		RetryWaitMax: 50 * time.Millisecond,
		Backoff:      retryablehttp.DefaultBackoff,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			if _, notConnected := errors.AsType[dialError](err); notConnected || err == nil {
				return false, nil
			}
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
	}
}

// A dialError marks a request that failed before it had a connection.
type dialError struct{ error }

// followOnSameName keeps a server from sending the controller elsewhere.
func followOnSameName(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects || !sameName(next.URL.Hostname(), earlier[0].URL.Hostname()) {
		return http.ErrUseLastResponse
	}
	return nil
}

func probeHTTP(ctx context.Context, endpoint transport.Endpoint, arg string) Result {
	address, path, err := parseHTTP(arg)
	if err != nil {
		return unreadable(err)
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return unreadable(err)
	}
	response, err := newHTTPClient(&http.Transport{
		DisableKeepAlives: true,
		// The context that net/http dials with outlives the request.
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := endpoint.Dial(ctx, address)
			if err != nil {
				return nil, dialError{err}
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			return conn, nil
		},
	}, followOnSameName).Do(request)
	if dial, ok := errors.AsType[dialError](err); ok {
		return dialFailure(dial.error)
	}
	if err != nil {
		return exchangeFailure(err)
	}
	defer response.Body.Close()
	return judgeResponse(response, path)
}

func judgeResponse(response *http.Response, path string) Result {
	status := strconv.Itoa(response.StatusCode)
	summary := "HTTP " + status
	if response.StatusCode/100 != 2 {
		if elsewhere, err := response.Location(); err == nil {
			summary += ", a redirect to " + elsewhere.Host + " that is not followed"
		}
		result := saidNo(summary)
		if path == "" {
			result.Token = status
		}
		return result
	}
	if path == "" {
		return passed(summary, status)
	}
	body, err := readBody(response)
	if err != nil {
		return unreadable(fmt.Errorf("%s: %w", summary, err))
	}
	if !json.Valid(body) {
		return saidNo(summary + ", but the reply is not JSON")
	}
	value := gjson.GetBytes(body, path)
	if value.Type == gjson.Null {
		return saidNo(summary + ", but the reply has no " + path)
	}
	token := value.String()
	if len(token) > maxTokenLength {
		token = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(token)))
	}
	return passed(summary+", "+path+"="+token, token)
}

func readBody(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodySize+1))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	if len(body) > maxBodySize {
		return nil, fmt.Errorf("the reply is larger than %d MiB", maxBodySize>>20)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}
