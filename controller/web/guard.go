package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	tokenParameter = "token"
	cookieLife     = 30 * 24 * time.Hour

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
		"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// A guard admits the requests of one listener.
//
// A browser sends a cookie to every port of a host, and so to other users'
// servers. The cookie therefore opens only the page's own files, and the API
// takes nothing but the token.
type guard struct {
	token string
	api   http.Handler
	// address is the listener's, and ownName tells the host names that mean it.
	address string
	ownName func(string) bool
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	own := url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil {
		own.Scheme = "https"
	}
	forAPI := strings.HasPrefix(r.URL.Path, apiRoot+"/")
	switch origin := r.Header.Get("Origin"); {
	case !g.ownName(own.Hostname()):
		fail(w, refusal{status: http.StatusForbidden, message: "the Host header does not name this server"})
	case origin != "" && origin != own.String():
		fail(w, refusal{status: http.StatusForbidden, message: "the request comes from another site's page"})
	// The page would keep a wrong token from its address, in place of the right one.
	case !g.hasToken(r) && (forAPI || r.URL.Query().Has(tokenParameter) || !g.hasCookie(r)):
		header.Set("WWW-Authenticate", "Bearer")
		fail(w, refusal{http.StatusUnauthorized, "the token is missing or wrong", `open the address that "jobmon ui" printed, or send its token as "Authorization: Bearer TOKEN"`})
	case forAPI:
		g.api.ServeHTTP(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		fail(w, refusal{status: http.StatusMethodNotAllowed, message: "the page's files can only be read"})
	case r.URL.Path == "/proof":
		http.SetCookie(w, g.cookie(r)) // it lasts while a page is open
		g.prove(w, r)
	case r.URL.Path == "/":
		http.SetCookie(w, g.cookie(r))
		fallthrough
	default:
		serveFile(w, r)
	}
}

func (g *guard) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(g.token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		given = r.URL.Query().Get(tokenParameter)
	}
	return hmac.Equal([]byte(given), []byte(g.token))
}

// cookie has a name of its own for each token, so that two servers can share a host.
func (g *guard) cookie(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: "jobmon-" + g.sign("name")[:8], Value: g.sign("files"),
		Path: "/", MaxAge: int(cookieLife.Seconds()), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	}
}

func (g *guard) hasCookie(r *http.Request) bool {
	want := g.cookie(r)
	given, err := r.Cookie(want.Name)
	return err == nil && hmac.Equal([]byte(given.Value), []byte(want.Value))
}

// prove shows that this server has the token. A page that has lost its server
// asks before it sends the token again: anyone may have taken the port meanwhile.
func (g *guard) prove(w http.ResponseWriter, r *http.Request) {
	_ = reply(w, http.StatusOK, map[string]string{
		"address": g.address, "proof": g.sign("proof " + g.address + " " + r.URL.Query().Get("challenge")),
	})
}
