package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"jobmon/internal/secret"
	"jobmon/readiness"
	"jobmon/transport/trust"
)

var errPassword = errors.New("an address must hold no password: use password_ref or JOBMON_PASSWORD")

// A Host is all that is needed to reach one host. Its paths are absolute and it
// holds no secret, so it can be stored.
type Host struct {
	// Name is the key in config.yaml, or the address as the user typed it.
	Name            string     `json:"name"`
	Address         string     `json:"address"                     yaml:"address"`
	Groups          []string   `json:"groups,omitempty"            yaml:"groups"`
	SSHConfig       string     `json:"ssh_config,omitempty"        yaml:"ssh_config"`
	PasswordRef     secret.Ref `json:"password_ref,omitempty"      yaml:"password_ref"`
	SudoPasswordRef secret.Ref `json:"sudo_password_ref,omitempty" yaml:"sudo_password_ref"`
	// Auth, CAFile and Fingerprint are for WinRM.
	Auth        string `json:"auth,omitempty"        yaml:"auth"`
	CAFile      string `json:"ca_file,omitempty"     yaml:"ca_file"`
	Fingerprint string `json:"fingerprint,omitempty" yaml:"fingerprint"`
	// Ready holds the probes that must pass before the host counts as ready.
	Ready []string `json:"ready,omitempty" yaml:"ready"`
	VM    *VM      `json:"vm,omitempty"    yaml:"vm"`
}

// complete checks a host from the file and fills in its defaults.
func (h *Host) complete(dir string, hypervisors map[string]Hypervisor) *fault {
	if !isName(h.Name) {
		return &fault{err: errors.New("a name must hold no comma or space, and not begin with @ or -")}
	}
	h.Address = cmp.Or(h.Address, h.Name)
	if err := checkAddress(h.Address); err != nil {
		return faultAt("address", "%w", err)
	}
	for i, group := range h.Groups {
		if !isName(group) {
			return &fault{fmt.Errorf("group %q must hold no comma or space, and not begin with @ or -", group), []any{"groups", i}}
		}
	}
	if mistake := cmp.Or(h.checkLogin(), checkTrust(h.CAFile, h.Fingerprint), h.checkReady()); mistake != nil {
		return mistake
	}
	if h.SSHConfig != "none" { // As for ssh -F, "none" reads no file.
		h.SSHConfig = secret.AbsolutePath(dir, h.SSHConfig)
	}
	h.CAFile = secret.AbsolutePath(dir, h.CAFile)
	h.PasswordRef, h.SudoPasswordRef = h.PasswordRef.Absolute(dir), h.SudoPasswordRef.Absolute(dir)
	if h.VM != nil {
		if mistake := h.VM.complete(dir, h.Name, hypervisors); mistake != nil {
			return mistake.under("vm")
		}
	}
	return nil
}

func isName(text string) bool {
	return text != "" && text[0] != '@' && text[0] != '-' &&
		!strings.ContainsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || !unicode.IsPrint(r) })
}

// checkAddress refuses what must not be stored or shown, and leaves the rest of
// the syntax to the transports.
func checkAddress(address string) error {
	_, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		rest = address
	}
	at := strings.LastIndexByte(rest, '@')
	switch {
	case address == "":
		return errors.New("a host is empty: look for a stray comma or an unset variable")
	case at >= 0 && strings.Contains(rest[:at], ":"):
		return errPassword
	case !isName(rest[at+1:]) || at == 0 || address[0] == '-' || strings.ContainsFunc(address, unicode.IsControl):
		return fmt.Errorf("%q is not an address: write [user@]name[:port], or an ssh, winrm or winrms URL", address)
	}
	return nil
}

// LoginName returns how the host is logged in to, in readiness's words.
func (h *Host) LoginName() string {
	switch address := strings.ToLower(h.Address); {
	case h.Address == "local":
		return readiness.LocalLogin
	case strings.HasPrefix(address, "winrm://"), strings.HasPrefix(address, "winrms://"):
		return readiness.KindWSMan
	}
	return readiness.KindSSH
}

// checkLogin refuses a setting that would have no effect, since its author
// would believe in it.
func (h *Host) checkLogin() *fault {
	scheme, _, hasScheme := strings.Cut(strings.ToLower(h.Address), "://")
	secure := hasScheme && scheme == "winrms"
	h.Auth = strings.ToLower(h.Auth)
	switch login := h.LoginName(); {
	case hasScheme && scheme != "ssh" && login != readiness.KindWSMan:
		return faultAt("address", "unknown scheme %q: use ssh, winrm or winrms", scheme)
	case h.SSHConfig != "" && login != readiness.KindSSH:
		return faultAt("ssh_config", "ssh_config is only for an SSH address")
	case h.Auth != "" && login != readiness.KindWSMan:
		return faultAt("auth", "auth is only for a winrm:// or winrms:// address")
	case h.CAFile != "" && !secure:
		return faultAt("ca_file", "ca_file is only for a winrms:// address")
	case h.Fingerprint != "" && !secure:
		return faultAt("fingerprint", "fingerprint is only for a winrms:// address")
	case h.Auth != "" && h.Auth != "ntlm" && h.Auth != "kerberos" && h.Auth != "basic":
		return faultAt("auth", "auth must be ntlm, kerberos or basic")
	}
	return nil
}

func checkTrust(caFile, fingerprint string) *fault {
	if fingerprint == "" {
		return nil
	}
	if caFile != "" {
		return faultAt("fingerprint", "give ca_file or fingerprint, not both")
	}
	if _, err := trust.ParseFingerprint(fingerprint); err != nil {
		return faultAt("fingerprint", "fingerprint: %w", err)
	}
	return nil
}

func (h *Host) checkReady() *fault {
	for i, text := range h.Ready {
		probe, err := readiness.Parse(text)
		if err == nil {
			err = probe.Check(h.LoginName(), h.VM != nil)
		}
		if err != nil {
			return &fault{err, []any{"ready", i}}
		}
	}
	return nil
}
