// Package readiness asks whether a host can be used: by single probes, and by
// a ladder of them that belongs to one boot.
package readiness

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The kinds of probe.
const (
	KindCmd        = "cmd"
	KindLocalCmd   = "local-cmd"
	KindFile       = "file"
	KindDir        = "dir"
	KindTCP        = "tcp"
	KindHTTP       = "http"
	KindSSH        = "ssh"
	KindWSMan      = "wsman"
	KindVM         = "vm"
	KindGuestAgent = "guest-agent"
)

const maxProbeLength = 16 << 10

const probeForms = "cmd:COMMAND, local-cmd:COMMAND, file:PATH, dir:PATH, tcp:PORT, tcp://NAME:PORT, " +
	"an http or https URL, ssh, wsman, vm or guest-agent"

// A Probe is one read-only question about a host.
type Probe struct {
	// Text is the probe as it was written.
	Text string
	Kind string
	// Arg is the command, the path, the whole URL, or NAME:PORT. In that, no
	// name means the host.
	Arg string
}

// Parse reads a probe. Its errors never repeat a URL, which may hold a secret.
func Parse(text string) (Probe, error) {
	if len(text) > maxProbeLength {
		return Probe{}, fmt.Errorf("a probe is longer than %d KiB", maxProbeLength>>10)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return Probe{}, errors.New("a probe must be UTF-8 text")
	}
	kind, arg, hasArg := strings.Cut(strings.TrimLeft(text, " \t"), ":")
	probe := Probe{Text: text, Kind: strings.ToLower(strings.TrimSpace(kind)), Arg: strings.TrimSpace(arg)}
	var err error
	switch probe.Kind {
	case KindCmd, KindLocalCmd:
		if probe.Arg == "" {
			err = errors.New("a command must follow the colon")
		}
		probe.Arg = arg
	case KindFile, KindDir:
		if probe.Arg == "" {
			err = errors.New("a path must follow the colon")
		}
	case KindTCP:
		probe.Arg, err = parseTCP(probe.Arg)
	case KindHTTP, "https":
		probe.Kind, probe.Arg = KindHTTP, probe.Kind+":"+probe.Arg
		_, _, err = parseHTTP(probe.Arg)
	case KindSSH, KindWSMan, KindVM, KindGuestAgent:
		if hasArg {
			err = errors.New("nothing may follow its name")
		}
	default:
		return Probe{}, fmt.Errorf("unknown probe %.40q: use %s", kind, probeForms)
	}
	if err != nil {
		return Probe{}, fmt.Errorf("%s probe: %w", probe.Kind, err)
	}
	return probe, nil
}

func parseTCP(arg string) (string, error) {
	name, port := "", arg
	if address, named := strings.CutPrefix(arg, "//"); named {
		parsed, err := url.Parse(arg)
		if err != nil || parsed.Hostname() == "" || strings.ContainsAny(strings.TrimSuffix(address, "/"), "@/?#") ||
			strings.ContainsAny(parsed.Hostname(), "[]") {
			return "", errors.New("write tcp://NAME:PORT, with nothing else")
		}
		name, port = parsed.Hostname(), parsed.Port()
	}
	number, ok := parsePort(port)
	if !ok {
		return "", errors.New("write tcp:PORT or tcp://NAME:PORT, with a port from 1 to 65535")
	}
	return net.JoinHostPort(name, strconv.Itoa(number)), nil
}

func parsePort(text string) (int, bool) {
	number, err := strconv.ParseUint(text, 10, 16)
	return int(number), err == nil && number > 0
}

// OnHost reports whether the probe runs on the host, not on the controller.
func (p Probe) OnHost() bool {
	return p.Kind == KindCmd || p.Kind == KindFile || p.Kind == KindDir
}

// StaysOn reports whether running the probe touches nothing but the host of
// that name and its configured hypervisor. Only such a probe may be run on a
// host's word. A loopback address never qualifies, even if it is the host's:
// its other ports belong to the controller or the jump host.
func (p Probe) StaysOn(hostname string) bool {
	var name string
	switch p.Kind {
	case KindCmd, KindFile, KindDir, KindSSH, KindWSMan, KindVM, KindGuestAgent:
		return true
	case KindTCP:
		if name, _, _ = net.SplitHostPort(p.Arg); strings.HasPrefix(p.Arg, ":") {
			name = hostname
		}
	case KindHTTP:
		// Redirects need no check: none is followed to another name.
		if address, _, err := parseHTTP(p.Arg); err == nil {
			name = address.Hostname()
		}
	}
	return name != "" && sameName(name, hostname) && !isLoopback(name)
}

// sameName ignores case in ASCII only, as DNS does.
func sameName(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(a, b)
}

func isLoopback(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || address.Unmap().IsUnspecified()
	}
	return strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(name), "."), ".localhost")
}
