package ssh

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// maxChallenges ends a keyboard-interactive dialogue that would go on for ever.
const maxChallenges = 32

var errNoPassword = errors.New("no password is left to try")

// passwords answers the password and keyboard-interactive methods of one login.
// A password that the host rejected by one method is not sent by the other.
type passwords struct {
	*login
	sent     *string // awaits the host's verdict
	rejected []string
	problems []string

	used      bool // the configured password was rejected, or there is none to be had
	prompts   int  // how many passwords the user has typed
	dialogues int  // how many keyboard-interactive attempts were made
	barren    bool // the last dialogue asked nothing, or could not be answered
}

// settle takes the host's verdict on the password last sent, if any.
func (p *passwords) settle(accepted bool) {
	if accepted {
		p.dialogues, p.barren = 0, false
	}
	if p.sent == nil {
		return
	}
	if !accepted {
		p.rejected = append(p.rejected, *p.sent)
		p.used = p.used || p.options.Password != nil
		p.memory.mu.Lock()
		if typed := p.memory.password; typed != nil && *typed == *p.sent {
			p.memory.password = nil
		}
		p.memory.mu.Unlock()
	}
	p.sent = nil
}

func (p *passwords) remembered() *string {
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	return p.memory.password
}

func (p *passwords) available() bool {
	return !p.used && (p.options.Password != nil || p.remembered() != nil ||
		p.prompter != nil && p.prompts < p.settings.number("numberofpasswordprompts"))
}

// take returns the password to send: the configured one, else one that is typed.
func (p *passwords) take() (string, error) {
	for p.available() {
		var (
			password string
			err      error
		)
		if p.options.Password != nil {
			password, err = untimed(p.login, p.options.Password)
		} else {
			p.prompts++
			password, err = converse(p.login, p.typed)
		}
		if err != nil {
			p.used = true
			p.problems = append(p.problems, "get the password: "+err.Error())
			return "", err
		}
		p.sent = &password
		if !slices.Contains(p.rejected, password) {
			return password, nil
		}
		p.settle(false)
	}
	return "", errNoPassword
}

// typed asks for the password, unless another login of the endpoint has.
func (p *passwords) typed() (string, error) {
	if password := p.remembered(); password != nil {
		return *password, nil
	}
	if p.prompter == nil {
		return "", errNoPassword
	}
	password, err := p.prompter.Ask("Password for "+p.who()+": ", false)
	if err == nil {
		p.memory.mu.Lock()
		defer p.memory.mu.Unlock()
		p.memory.password = &password
	}
	return password, err
}

func (p *passwords) who() string { return p.settings.get("user") + "@" + p.destination.host }

// plain returns the next attempt with the password method, or nil.
func (p *passwords) plain() ssh.AuthMethod {
	if !p.available() {
		return nil
	}
	return ssh.PasswordCallback(p.take)
}

// interactive returns the next keyboard-interactive attempt, or nil. As a later
// factor it is tried even with no password, for it may be a push to a phone.
func (p *passwords) interactive(isLaterFactor bool) ssh.AuthMethod {
	tries := 1
	if p.prompter != nil {
		tries = p.settings.number("numberofpasswordprompts")
	}
	if p.barren || p.dialogues >= tries || !p.available() && (!isLaterFactor || len(p.rejected) > 0) {
		return nil
	}
	p.dialogues++
	p.barren = true
	challenges := 0
	return ssh.KeyboardInteractive(func(title, instruction string, questions []string, echo []bool) ([]string, error) {
		if challenges += max(len(questions), 1); challenges > maxChallenges {
			p.barren = true
			return nil, errors.New("too many questions")
		}
		preamble := strings.TrimSpace(title + "\n" + instruction)
		answers := make([]string, len(questions))
		for i, question := range questions {
			var err error
			answers[i], err = p.answer(preamble, question, echo[i])
			if p.barren, preamble = err != nil, ""; err != nil {
				return nil, err
			}
		}
		return answers, nil
	})
}

func (p *passwords) answer(preamble, question string, echo bool) (string, error) {
	if !echo && isPasswordQuestion(question) {
		p.settle(false) // to be asked again is to be rejected
		return p.take()
	}
	if p.prompter == nil {
		p.sent = nil // the dialogue ends with no verdict on it
		p.problems = append(p.problems, fmt.Sprintf("the host asks %q, and nobody can be asked", transport.OneLine(question)))
		return "", errNoPassword
	}
	// The prefix keeps a host from posing as a local question.
	text := printable("("+p.who()+") ", preamble+"\n"+question)
	return converse(p.login, func() (string, error) { return p.prompter.Ask(text, echo) })
}

// isPasswordQuestion is false for a question that only mentions a password.
func isPasswordQuestion(question string) bool {
	password := regexp.MustCompile(`(?i)\bpassword\b`)
	other := regexp.MustCompile(`(?i)(^|[\s(])(one[- ]time|otp|oath|token|code|new|current|old)[\s):]`)
	return password.MatchString(question) && !other.MatchString(question)
}
