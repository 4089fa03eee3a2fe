// Package github reads and reruns GitHub Actions runs, within GitHub's rate limits.
package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"jobmon/controller/monitor/notify"
)

const (
	requestPatience = 20 * time.Second
	maxReply        = 16 << 20
	// maxCached bounds the bytes kept for conditional requests.
	maxCached = 32 << 20
)

// A Login is an API's base URL and a token, which may be empty.
type Login struct{ API, Token string }

// An Error is a reply that is no success.
type Error struct {
	Status  int
	Message string
	// Until is set for a rate limit: no request is made before then.
	Until time.Time
}

func (e *Error) Error() string {
	if !e.Until.IsZero() {
		return "GitHub's rate limit holds until " + e.Until.UTC().Format("15:04:05 UTC")
	}
	return strings.TrimSuffix(fmt.Sprintf("GitHub answered %d: %s", e.Status, e.Message), ": ")
}

// A Client is safe for concurrent use.
type Client struct {
	reads *retryablehttp.Client
	// writes repeats nothing, and trusts no idle connection.
	writes *http.Client

	mu       sync.Mutex
	accounts map[Login]*account
	pages    map[pageKey]page
	cached   int
}

// An account is what GitHub limits.
type account struct {
	// turn makes routine requests one at a time, as GitHub asks.
	turn chan struct{}
	// until and strikes are guarded by the client's mutex.
	until   time.Time
	strikes int
}

type pageKey struct {
	Login
	url string
}

type page struct {
	etag, next string
	body       []byte
}

// New returns a client.
func New() *Client {
	reads := retryablehttp.NewClient()
	reads.Logger, reads.RetryMax, reads.RetryWaitMin, reads.RetryWaitMax = nil, 2, 200*time.Millisecond, time.Second
	reads.ErrorHandler = retryablehttp.PassthroughErrorHandler
	reads.CheckRetry = func(ctx context.Context, reply *http.Response, err error) (bool, error) {
		// Waiting for a limit is for the whole account, and not for one request.
		if reply != nil && (reply.StatusCode == http.StatusTooManyRequests || reply.Header.Get("Retry-After") != "") {
			return false, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, reply, err)
	}
	reads.HTTPClient.CheckRedirect = redirect
	writes := &http.Client{CheckRedirect: redirect, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	return &Client{reads: reads, writes: writes, accounts: map[Login]*account{}, pages: map[pageKey]page{}}
}

// redirect keeps the token at its own origin, and a write from turning into a read.
func redirect(next *http.Request, via []*http.Request) error {
	if len(via) > 5 || next.Method != via[0].Method {
		return http.ErrUseLastResponse
	}
	if !sameOrigin(next.URL, via[0].URL) {
		next.Header.Del("Authorization")
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func (c *Client) account(login Login) *account {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accounts[login] == nil {
		c.accounts[login] = &account{turn: make(chan struct{}, 1)}
	}
	return c.accounts[login]
}

// inTurn calls do when no other routine call has the login.
func (c *Client) inTurn(ctx context.Context, login Login, do func() error) error {
	turn := c.account(login).turn
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// do makes one request, and passes a reply of 2xx or 304 to read.
func (c *Client) do(ctx context.Context, login Login, method, address, etag string, read func(*http.Response) error) error {
	account := c.account(login)
	c.mu.Lock()
	until := account.until
	c.mu.Unlock()
	if time.Now().Before(until) {
		return &Error{Status: http.StatusTooManyRequests, Until: until}
	}
	ctx, stop := context.WithTimeout(ctx, requestPatience)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Accept": {"application/vnd.github+json"}, "X-Github-Api-Version": {"2022-11-28"}, "User-Agent": {"jobmon"}}
	if login.Token != "" {
		request.Header.Set("Authorization", "Bearer "+login.Token)
	}
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	var reply *http.Response
	if method == http.MethodGet {
		reply, err = c.reads.Do(&retryablehttp.Request{Request: request})
	} else {
		reply, err = c.writes.Do(request)
	}
	if err != nil {
		return fmt.Errorf("reach GitHub: %w", notify.WithoutURL(err))
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 2 || reply.StatusCode == http.StatusNotModified {
		c.noteLimit(account, reply, "")
		return read(reply)
	}
	var body struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&body) // a proxy's page has no message
	return &Error{Status: reply.StatusCode, Message: body.Message, Until: c.noteLimit(account, reply, body.Message)}
}

// noteLimit returns when the account may next ask, or zero if the reply sets no limit.
func (c *Client) noteLimit(account *account, reply *http.Response, message string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait := notify.RetryAfter(reply)
	reset, err := strconv.ParseInt(reply.Header.Get("X-Ratelimit-Reset"), 10, 64)
	switch {
	case wait > 0:
	case reply.Header.Get("X-Ratelimit-Remaining") == "0" && err == nil:
		// The reset is by GitHub's clock.
		now, err := http.ParseTime(reply.Header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		wait = max(time.Unix(reset, 0).Sub(now), time.Second)
	case reply.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(message), "rate limit"):
		wait = time.Minute << min(account.strikes, 6)
		account.strikes++
	default:
		account.strikes = 0
		return time.Time{}
	}
	account.until = time.Now().Add(min(wait, time.Hour))
	return account.until
}

// get decodes one page, and returns the address of the next or "". A page that
// has not changed costs nothing of the rate limit.
func (c *Client) get(ctx context.Context, login Login, address string, into any) (next string, err error) {
	key := pageKey{login, address}
	c.mu.Lock()
	known := c.pages[key]
	c.mu.Unlock()
	err = c.do(ctx, login, http.MethodGet, address, known.etag, func(reply *http.Response) (err error) {
		if reply.StatusCode == http.StatusNotModified {
			return nil
		}
		known = page{etag: reply.Header.Get("Etag")}
		if known.next, err = nextPage(reply); err != nil {
			return err
		}
		if known.body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply)); err == nil && known.etag != "" {
			c.remember(key, known)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	if json.Unmarshal(known.body, into) != nil {
		return "", errors.New("the reply is not GitHub's JSON; check api_url")
	}
	return known.next, nil
}

func (c *Client) remember(key pageKey, p page) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cached += len(p.body) - len(c.pages[key].body); c.cached > maxCached {
		clear(c.pages)
		c.cached = len(p.body)
	}
	c.pages[key] = p
}

func nextPage(reply *http.Response) (string, error) {
	for link := range strings.SplitSeq(reply.Header.Get("Link"), ",") {
		if target, relation, _ := strings.Cut(link, ";"); strings.Contains(relation, `rel="next"`) {
			first := reply.Request
			for first.Response != nil {
				first = first.Response.Request
			}
			next, err := reply.Request.URL.Parse(strings.Trim(target, " <>"))
			if err != nil || !sameOrigin(next, first.URL) {
				return "", errors.New("GitHub's link to the next page leads to another server")
			}
			return next.String(), nil
		}
	}
	return "", nil
}
