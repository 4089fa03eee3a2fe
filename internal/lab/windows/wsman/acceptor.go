package wsman

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
)

//go:embed acceptor.py
var acceptorSource string

// acceptor is the Python process that holds every connection's security context.
type acceptor struct {
	daemon *wine.Daemon

	mu      sync.Mutex
	replies *json.Decoder
}

type securityRequest struct {
	Operation             string
	Context               int64
	Header, Data, Binding []byte
}

type securityReply struct {
	Header, Data    []byte
	Complete, Bound bool
	Error           string
}

func startAcceptor(sandbox *wine.Sandbox, password string) (*acceptor, error) {
	var accounts strings.Builder
	for _, domain := range []string{"", ".", guest.Computer, "WORKSTATION"} {
		fmt.Fprintf(&accounts, "%s:%s:%s\n", domain, guest.User, password)
	}
	if err := os.WriteFile(filepath.Join(sandbox.Dir, "accounts"), []byte(accounts.String()), 0o600); err != nil {
		return nil, err
	}
	daemon, err := sandbox.StartDaemon("acceptor", "env", "NTLM_USER_FILE=/host/accounts", "KRB5_CONFIG=/host/krb5.conf",
		"KRB5_KTNAME=/host/keytab", "KRB5RCACHEDIR=/tmp", "python3", "-c", acceptorSource)
	if err != nil {
		return nil, err
	}
	return &acceptor{daemon: daemon, replies: json.NewDecoder(daemon)}, nil
}

func (a *acceptor) call(request securityRequest) (reply securityReply, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err = json.NewEncoder(a.daemon).Encode(request); err == nil {
		err = a.replies.Decode(&reply)
	}
	if err != nil {
		return reply, a.daemon.Explain(fmt.Errorf("call pyspnego: %w", err))
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
