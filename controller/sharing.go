package controller

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"jobmon/controller/link"
	"jobmon/readiness"
	"jobmon/transport"
)

func (h *Host) sharing() link.Sharing {
	if h.loginName == readiness.LocalLogin {
		return link.Sharing{} // its account is this process's own environment
	}
	options := h.controller.options
	return link.Sharing{Role: options.Share, Dir: filepath.Join(options.StateDir, "lines"), Terms: h.terms, Password: h.sharedPassword}
}

// terms names all that decides where a login leads and whether it works, but for the password.
func (h *Host) terms(ctx context.Context) string {
	outside := fmt.Sprintf("%q", []string{os.Getenv("KRB5CCNAME"), os.Getenv("KRB5_CONFIG")})
	if configured, ok := h.endpoint.(transport.Configured); ok {
		if outside = configured.Terms(ctx); outside == "" {
			return ""
		}
	}
	s := h.settings
	authorities, _ := os.ReadFile(s.CAFile) // none is a value too
	return fmt.Sprintf("%q", []string{outside, s.Address, s.Auth, string(authorities), s.Fingerprint, string(s.PasswordRef)})
}

// sharedPassword leaves out a keychain, which is the same for all of the
// user's processes and may ask a question.
func (h *Host) sharedPassword() (password string) {
	if ref := cmp.Or(h.settings.PasswordRef, "env:"+PasswordVariable); !strings.HasPrefix(string(ref), "keychain:") {
		password, _ = ref.Resolve() // none is a value too
	}
	return password
}
