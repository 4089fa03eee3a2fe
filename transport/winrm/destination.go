package winrm

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"jobmon/transport/trust"
)

const (
	authNTLM     = "ntlm"
	authKerberos = "kerberos"
	authBasic    = "basic"

	addressAdvice = "write winrm://USER@NAME[:PORT], or winrms:// for HTTPS"
)

// A destination is where and how to log in.
type destination struct {
	user   string
	host   string
	port   int
	https  bool
	auth   string
	caFile string
	// fingerprint, if set, takes the place of caFile.
	fingerprint string
}

func (d *destination) address() string { return net.JoinHostPort(d.host, strconv.Itoa(d.port)) }

func (d *destination) url() string {
	u := url.URL{Scheme: "http", Host: d.address(), Path: "/wsman"}
	if d.https {
		u.Scheme = "https"
	}
	return u.String()
}

// parseDestination does not use url.Parse, which refuses DOMAIN\user. Its errors
// quote nothing, since a password can land in any part of a mistyped address.
func parseDestination(text string, options Options) (destination, error) {
	var d destination
	scheme, rest, _ := strings.Cut(text, "://")
	switch strings.ToLower(scheme) {
	case "winrm":
		d.port = 5985
	case "winrms":
		d.port, d.https = 5986, true
	default:
		return d, configError(addressAdvice, "a WinRM address starts with winrm:// or winrms://")
	}

	rest, query, _ := strings.Cut(rest, "?")
	if user, host, found := strings.CutLast(rest, "@"); found {
		d.user, rest = user, host
		if decoded, err := url.PathUnescape(d.user); err == nil {
			d.user = decoded
		}
	}
	if strings.Contains(d.user, ":") {
		return d, passwordInAddress()
	}
	if !d.setHostPort(strings.TrimSuffix(strings.TrimSuffix(rest, "/"), "/wsman")) {
		return d, configError(addressAdvice, "the WinRM address has no valid host name and port")
	}
	options, err := withQuery(options, query)
	if err != nil {
		return d, err
	}
	if err := d.setAuth(options.Auth); err != nil {
		return d, err
	}
	return d, d.setTrust(options.CAFile, options.Fingerprint)
}

func passwordInAddress() error {
	return configError("leave it out, and set JOBMON_PASSWORD or the host's password_ref",
		"the WinRM address holds a password")
}

func (d *destination) setHostPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port, err = net.SplitHostPort(text + ":" + strconv.Itoa(d.port))
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 {
		return false
	}
	d.host, d.port = host, int(number)
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return isName(host)
}

// isName reports whether text is a host name or an id, and so needs no escaping.
func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", r)
	})
}

func withQuery(options Options, query string) (Options, error) {
	const advice = "the parameters are auth, ca and fingerprint, joined with &"
	values, err := url.ParseQuery(query)
	if err != nil {
		return options, configError(advice, "the WinRM address has malformed parameters")
	}
	fields := map[string]*string{"auth": &options.Auth, "ca": &options.CAFile, "fingerprint": &options.Fingerprint}
	for key, given := range values {
		key = strings.ToLower(key)
		field := fields[key]
		switch {
		case key == "password":
			return options, passwordInAddress()
		case field == nil || len(given) != 1 || given[0] == "":
			return options, configError(advice, "the WinRM address has an unknown, empty or repeated parameter")
		}
		*field = given[0]
		delete(fields, key)
	}
	return options, nil
}

func (d *destination) setAuth(auth string) error {
	d.auth = cmp.Or(strings.ToLower(auth), authNTLM)
	switch {
	case d.auth != authNTLM && d.auth != authKerberos && d.auth != authBasic:
		return configError("", "auth must be ntlm, kerberos or basic")
	case d.auth == authBasic && !d.https:
		return configError("use winrms://, or leave auth out for sealed NTLM",
			"basic authentication over HTTP would send the password in clear text")
	case d.user == "" && d.auth != authKerberos:
		return configError(addressAdvice, "the WinRM address names no user")
	}
	return nil
}

func (d *destination) setTrust(caFile, fingerprint string) error {
	if !d.https && caFile+fingerprint != "" {
		return configError("use winrms://", "a CA file or fingerprint is set, but winrm:// does not use HTTPS")
	}
	if _, err := trust.ParseFingerprint(fingerprint); err != nil && fingerprint != "" {
		return configError("the thumbprint that Windows shows is SHA-1; connect without a fingerprint to see the SHA-256",
			"the fingerprint is not a SHA-256 of 64 hex digits")
	}
	d.caFile, d.fingerprint = caFile, fingerprint
	return nil
}
