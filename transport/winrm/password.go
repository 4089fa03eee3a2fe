package winrm

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"jobmon/transport"
)

const passwordAdvice = "set JOBMON_PASSWORD or the host's password_ref"

// passwords supplies an endpoint's password, and keeps a wrong one from
// locking the account.
type passwords struct {
	configured func() (string, error)
	prompter   transport.Prompter
	question   string

	asking sync.Mutex
	typed  string

	// turn lets one attempt run at a time, so that parallel logins with a wrong
	// password count once.
	turn chan struct{}
	// rejections maps each rejected password to its error.
	rejections sync.Map
}

func newPasswords(d destination, options Options) *passwords {
	return &passwords{
		configured: options.Password,
		prompter:   options.Prompter,
		question:   fmt.Sprintf("%s@%s's password: ", d.user, d.host),
		turn:       make(chan struct{}, 1),
	}
}

// get returns the configured password, or else the one that the user typed.
func (p *passwords) get(ctx context.Context) (string, error) {
	if p.configured == nil && p.prompter == nil {
		return "", hostError(transport.Auth, passwordAdvice, "log in: no password is configured")
	}
	password, err := transport.Await(ctx, p.read)
	if err != nil {
		return "", hostError(transport.Auth, "", "get the password: %w", err)
	}
	if password == "" {
		return "", hostError(transport.Auth, passwordAdvice, "log in: the password is empty")
	}
	return password, p.rejection(password)
}

func (p *passwords) read() (password string, err error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	if p.configured != nil {
		return p.configured()
	}
	if p.typed == "" {
		if password, err = p.prompter.Ask(p.question, false); err != nil {
			return "", err
		}
		p.typed = password
	}
	return p.typed, nil
}

// try runs an attempt that sends the password, unless it was rejected before.
func (p *passwords) try(ctx context.Context, password string, attempt func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return unreachable("log in: %w", context.Cause(ctx))
	}
	if err := p.rejection(password); err != nil {
		return err
	}
	return p.note(password, attempt())
}

// note remembers err if it rejects the password, and returns it.
func (p *passwords) note(password string, err error) error {
	if failure, ok := errors.AsType[*transport.Error](err); ok && failure.PasswordRejected {
		p.rejections.Store(password, err)
	}
	return err
}

// rejection returns the error with which the password was rejected, or nil.
func (p *passwords) rejection(password string) error {
	stored, _ := p.rejections.Load(password)
	err, _ := stored.(error)
	return err
}

func passwordRejected(advice, format string, args ...any) error {
	err := hostError(transport.Auth, advice, format, args...)
	err.PasswordRejected = true
	return err
}
