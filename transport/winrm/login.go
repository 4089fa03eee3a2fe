package winrm

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"jobmon/transport"
)

const rejectedAdvice = `check the password and the form of the name (user, DOMAIN\user or user@realm); ` +
	"a locked, expired or non-administrator account gets the same answer"

// login returns a new authenticated connection.
func (e *endpoint) login(ctx context.Context) (*link, error) {
	started := time.Now()
	l, err := e.dialLink(ctx)
	if err != nil {
		return nil, err
	}
	timeLeft := silenceLimit - time.Since(started)

	// The user is asked only for a host that is there and trusted.
	var password string
	if e.auth != authKerberos || e.tickets.needPassword(e.user, e.passwords.configured != nil) {
		asked := time.Now()
		if password, err = e.passwords.get(ctx); err != nil {
			l.close()
			return nil, err
		}
		if time.Since(asked) > time.Second && !l.usable() {
			l.close()
			if l, err = e.dialLink(ctx); err != nil {
				return nil, err
			}
		}
	}

	ctx, cancel := context.WithTimeoutCause(ctx, timeLeft, errSilent)
	defer cancel()
	if err := l.authenticate(ctx, password); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) authenticate(ctx context.Context, password string) error {
	switch l.host.auth {
	case authKerberos:
		return l.loginKerberos(ctx, password)
	case authBasic:
		return l.host.passwords.try(ctx, password, func() error { return l.loginBasic(ctx, password) })
	default:
		return l.loginNTLM(ctx, password)
	}
}

// loginBasic tries the password on a request that has no effect.
func (l *link) loginBasic(ctx context.Context, password string) error {
	l.basicPassword = password
	answer, err := l.post(ctx, http.Header{"Content-Type": {soapContentType}}, []byte(identifyEnvelope), silenceLimit)
	switch {
	case err != nil:
		return unreachable("log in: %w", err)
	case answer.status == http.StatusUnauthorized:
		return l.basicRefused(answer)
	case answer.status == http.StatusOK, answer.status == http.StatusInternalServerError:
		// A fault, too, comes only after authentication.
		return nil
	default:
		return statusError("log in", answer.status)
	}
}

func (l *link) basicRefused(answer *response) error {
	if offered := answer.schemes(); len(offered) > 0 && !slices.Contains(offered, "basic") {
		return hostError(transport.Auth, "leave auth out to use NTLM",
			"the host does not take Basic authentication (HTTP 401; it offers %s)", transport.OneLine(strings.Join(offered, ", ")))
	}
	return passwordRejected("check the password; Basic works for local administrators only, named without a domain",
		"the host rejected the password of %s (HTTP 401)", l.host.user)
}

// negotiate sends one token of a handshake. The request has no body, since
// nothing can be sealed yet. The status of the response is 200 or 401.
func (l *link) negotiate(ctx context.Context, token []byte) (*response, error) {
	answer, err := l.post(ctx, http.Header{
		"Authorization": {"Negotiate " + base64.StdEncoding.EncodeToString(token)},
		"Content-Type":  {soapContentType},
	}, nil, silenceLimit)
	if err != nil {
		return nil, unreachable("log in: %w", err)
	}
	if answer.status != http.StatusOK && answer.status != http.StatusUnauthorized {
		return nil, statusError("log in", answer.status)
	}
	return answer, nil
}

// challenges returns the words of each WWW-Authenticate entry.
func (r *response) challenges() [][]string {
	var all [][]string
	for entry := range strings.SplitSeq(strings.Join(r.header.Values("WWW-Authenticate"), ","), ",") {
		if words := strings.Fields(entry); len(words) > 0 && !strings.Contains(words[0], "=") {
			all = append(all, words)
		}
	}
	return all
}

// schemes returns the kinds of authentication on offer, in lower case.
func (r *response) schemes() []string {
	var names []string
	for _, words := range r.challenges() {
		names = append(names, strings.ToLower(words[0]))
	}
	return names
}

// token returns the host's part of a handshake, or nil.
func (r *response) token() []byte {
	for _, words := range r.challenges() {
		if len(words) == 2 && strings.EqualFold(words[0], "Negotiate") {
			if token, err := base64.StdEncoding.DecodeString(words[1]); err == nil {
				return token
			}
		}
	}
	return nil
}

// httpStatus is an answer that came in place of a SOAP reply.
type httpStatus int

func (s httpStatus) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the host answered HTTP %d %s", int(s), http.StatusText(int(s))))
}

func statusError(tried string, status int) error {
	kind, advice := transport.Unreachable, ""
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		kind, advice = transport.Auth, accessAdvice
	case status == http.StatusRequestEntityTooLarge:
		advice = `raise WSMan:\localhost\MaxEnvelopeSizekb on the host`
	case status == http.StatusNotFound:
		// Windows also says this while the service is still starting.
		advice = "check that the port is WinRM's, and that the WinRM service is running"
	case status/100 == 3:
		advice = "redirects are not followed; name the WinRM host itself"
	}
	return hostError(kind, advice, "%s: %w", tried, httpStatus(status))
}
