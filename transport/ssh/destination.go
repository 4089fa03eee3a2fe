package ssh

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"jobmon/transport"
)

// A destination is a host as the user wrote it. User and port may be empty.
type destination struct{ user, host, port string }

func parseDestination(text string) (destination, error) {
	d, err := splitDestination(text)
	if err == nil {
		err = d.validate()
	}
	if err != nil {
		// The text is left out, since it may hold a password.
		return d, failure(transport.Config, "write [user@]name[:port]", "bad SSH destination: %w", err)
	}
	return d, nil
}

func splitDestination(text string) (destination, error) {
	var d destination
	text, isURL := strings.CutPrefix(text, "ssh://")
	if user, host, found := strings.CutLast(text, "@"); found {
		d.user, text = user, host
		if d.user == "" {
			return d, errors.New("the user name is empty")
		}
	}
	if isURL {
		text = strings.TrimSuffix(text, "/")
		var err error
		if d.user, err = url.PathUnescape(d.user); err != nil {
			return d, errors.New("the user name has a bad %-escape")
		}
	}

	var err error
	switch {
	case isIP(text) || !strings.ContainsAny(text, ":["):
		d.host = text
	case strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		d.host = text[1 : len(text)-1]
	default:
		if d.host, d.port, err = net.SplitHostPort(text); err != nil {
			return d, errors.New("the name and port cannot be told apart")
		}
		if port, err := strconv.ParseUint(d.port, 10, 16); err != nil || port == 0 {
			return d, errors.New("the port is not a number from 1 to 65535")
		}
	}
	return d, nil
}

// validate refuses what ssh would read as an option, and what a shell would
// read as syntax where a ProxyCommand or "Match exec" has %h or %r.
func (d destination) validate() error {
	const shellSyntax = "'`\";&<>|(){}"
	switch {
	case d.host == "":
		return errors.New("the host name is empty")
	case strings.HasPrefix(d.host, "-") || strings.HasPrefix(d.user, "-"):
		return errors.New(`it begins with "-"`)
	case strings.Contains(d.user, ":"):
		return errors.New("it cannot hold a password")
	case strings.ContainsFunc(d.user+d.host, unicode.IsControl),
		strings.ContainsAny(d.host, shellSyntax+` $\,/[]`),
		strings.ContainsAny(d.user, shellSyntax),
		strings.Contains(d.user, " -"):
		return errors.New("it has a character that no user or host name has")
	}
	return nil
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
