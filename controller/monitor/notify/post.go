package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Post sends JSON once and follows no redirect. Its errors leave out the
// address, which is often a secret.
func Post(ctx context.Context, address string, header http.Header, body any) (*http.Response, error) {
	content, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(content))
	if err != nil {
		return nil, WithoutURL(err)
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "jobmon")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	reply, err := client.Do(request)
	return reply, WithoutURL(err)
}

// WithoutURL strips the address from an HTTP client's error.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// RetryAfter is the wait that a reply asks for, up to an hour, or zero.
func RetryAfter(reply *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 0), 3600)) * time.Second
}
