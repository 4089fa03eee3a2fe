package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"jobmon/controller/config"
	"jobmon/controller/ledger"
	"jobmon/controller/link"
	"jobmon/internal/pause"
	"jobmon/internal/secret"
	"jobmon/marker"
	"jobmon/readiness"
	"jobmon/transport"
	"jobmon/transport/local"
	"jobmon/transport/ssh"
	"jobmon/transport/winrm"
)

// The variables that hold passwords for hosts with no reference of their own.
const (
	PasswordVariable     = "JOBMON_PASSWORD"
	SudoPasswordVariable = "JOBMON_SUDO_PASSWORD"
)

const (
	// retryFor is how long a command goes on trying after a connection is cut.
	retryFor = 20 * time.Second
	// replyPatience is how long the agent may take over a request that only reads.
	replyPatience = 30 * time.Second
	// workPatience is the same for one that moves much data or changes the host.
	workPatience = 5 * time.Minute
)

// A Host is one machine. It connects on first need, and is safe for concurrent use.
type Host struct {
	controller *Controller
	settings   config.Host
	endpoint   transport.Endpoint
	loginName  string
	link       *link.Link
	ledger     *ledger.Ledger
	machine    readiness.Machine
	// ready holds the probes that the host always needs.
	ready []readiness.Probe

	mu sync.Mutex
	// sudoPassword is kept, so that the user is asked once.
	sudoPassword string
}

func newHost(c *Controller, settings config.Host) (h *Host, err error) {
	h = &Host{controller: c, settings: settings, loginName: settings.LoginName()}
	password := h.passwordFrom(settings.PasswordRef, PasswordVariable)
	switch scheme, _, isURL := strings.Cut(strings.ToLower(settings.Address), "://"); {
	case h.loginName == readiness.LocalLogin:
		h.endpoint = local.New()
	case h.loginName == readiness.KindWSMan:
		h.endpoint, err = winrm.New(settings.Address, winrm.Options{
			Auth: settings.Auth, CAFile: settings.CAFile, Fingerprint: settings.Fingerprint,
			Password: password, Prompter: c.options.Prompter,
		})
	case isURL && scheme != "ssh":
		err = fmt.Errorf("unknown scheme %q in a host's address; want ssh, winrm or winrms", scheme)
	default:
		h.endpoint, err = ssh.New(settings.Address, ssh.Options{
			ConfigFile: settings.SSHConfig, AgentSocket: c.options.AgentSocket, CacheDir: filepath.Join(c.options.StateDir, "ssh"),
			Password: password, Prompter: c.options.Prompter,
		})
	}
	if err != nil {
		return nil, err
	}
	if h.machine, err = settings.VM.Machine(); err != nil {
		return nil, err
	}
	if h.ready, err = h.parseProbes(settings.Ready); err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Name, err)
	}
	key := settings.Address
	if h.loginName == readiness.KindSSH {
		key += "\n" + settings.SSHConfig // an alias means what its config says
	}
	h.ledger = ledger.Open(c.options.StateDir, key)
	h.link = link.New(h.endpoint, h.notify, h.sharing())
	return h, nil
}

// Name is the host as the user named it.
func (h *Host) Name() string { return h.settings.Name }

// Settings returns all that Controller.Open needs to reach the host again.
func (h *Host) Settings() config.Host { return h.settings }

// Close ends the connection. A later call makes a new one.
func (h *Host) Close() { h.link.Close() }

func (h *Host) notify(message string) {
	if notify := h.controller.options.Notify; notify != nil {
		notify(h.Name(), marker.OneLine(message, 1000))
	}
}

// passwordFrom returns nil if neither the reference nor the variable is set.
func (*Host) passwordFrom(ref secret.Ref, variable string) func() (string, error) {
	if ref == "" && os.Getenv(variable) == "" {
		return nil
	}
	return cmp.Or(ref, secret.Ref("env:"+variable)).Resolve
}

// askPassword returns the first of the sources that is set, or else asks.
func (h *Host) askPassword(question string, sources ...func() (string, error)) (password string, found bool, err error) {
	for _, source := range sources {
		if source != nil {
			password, err = source()
			return password, true, err
		}
	}
	if prompter := h.controller.options.Prompter; prompter != nil {
		password, err = prompter.Ask(question, false)
		return password, true, err
	}
	return "", false, nil
}

// withSudo calls do, and again with a password if sudo wants one.
func (h *Host) withSudo(credentials *marker.Credentials, do func() error) error {
	h.mu.Lock()
	credentials.SudoPassword = marker.Exact(h.sudoPassword)
	h.mu.Unlock()
	err := do()
	if !marker.HasCode(err, marker.CodeSudoPassword) {
		return err
	}
	stored, login := h.passwordFrom(h.settings.SudoPasswordRef, SudoPasswordVariable), h.passwordFrom(h.settings.PasswordRef, PasswordVariable)
	// As with sudo itself, a person gets three tries.
	for try, question := 1, "sudo password on "+h.Name()+": "; ; try, question = try+1, "Sorry, try again: " {
		password, found, askErr := h.askPassword(question, stored, login)
		if askErr != nil {
			return askErr
		} else if !found {
			return marker.AsError(err).WithHint("set %s, give the host a sudo_password_ref, or run jobmon on a terminal", SudoPasswordVariable)
		}
		credentials.SudoPassword = marker.Exact(password)
		if err = do(); err == nil {
			h.mu.Lock()
			h.sudoPassword = password
			h.mu.Unlock()
		}
		if !marker.HasCode(err, marker.CodeSudoRejected) || stored != nil || login != nil || try == 3 {
			return err
		}
	}
}

// once makes one call, and checks what the reply must hold: the host is not trusted.
func (h *Host) once(ctx context.Context, call *link.Call) (*link.Answer, error) {
	answer, err := h.link.Do(ctx, call)
	if answer != nil {
		for _, note := range answer.Notes {
			h.notify(note)
		}
	}
	if err == nil && !answer.Answers(&call.Request) {
		return nil, &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: errors.New("the agent's reply does not fit the request")}
	}
	return answer, err
}

// call makes a call, and repeats it for a while if the connection is cut. Every
// request is safe to repeat.
func (h *Host) call(ctx context.Context, call *link.Call) (*link.Answer, error) {
	reached := h.link.Connected()
	answer, err := h.once(ctx, call)
	// A host that never let us near is no cut connection.
	if failure := failureOf(err); !mayPass(err) || failure != nil && !failure.PortOpen && !reached && !call.Unanswered {
		return answer, err
	}
	return h.repeat(ctx, call, err)
}

// callAgain is call for one that goes on with a host that has just answered.
func (h *Host) callAgain(ctx context.Context, call *link.Call) (*link.Answer, error) {
	answer, err := h.once(ctx, call)
	if !mayPass(err) {
		return answer, err
	}
	return h.repeat(ctx, call, err)
}

// repeat takes a call that has failed in a way that may pass.
func (h *Host) repeat(ctx context.Context, call *link.Call, err error) (answer *link.Answer, _ error) {
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 20*time.Millisecond, time.Second
	for giveUp := time.Now().Add(retryFor); mayPass(err) && time.Now().Before(giveUp); {
		if !pause.For(ctx, pace.NextBackOff()) {
			return nil, context.Cause(ctx)
		}
		answer, err = h.once(ctx, call)
	}
	return answer, err
}

// Windows reports whether the host runs Windows, and so whether its command
// probes go through PowerShell.
func (h *Host) Windows(ctx context.Context) (bool, error) {
	answer, err := h.call(ctx, &link.Call{Patience: replyPatience})
	return err == nil && answer.Hello.OS == "windows", err
}
