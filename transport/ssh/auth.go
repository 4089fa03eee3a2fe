package ssh

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

const (
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"

	// keysBeforePassword leaves a configured password the last of sshd's default
	// six tries, however many keys an agent holds.
	keysBeforePassword = 5
	// agentPatience leaves time to confirm a signature or touch a token.
	agentPatience = time.Minute
)

// An authenticator picks the attempts of one login, and keeps what came of them.
type authenticator struct {
	*login
	keyring   func() keyring
	passwords passwords
	// changedHostKey, if set, rules out passwords, as it does in OpenSSH.
	changedHostKey *transport.Error
	askedOpenSSH   bool

	allowed  []string // the methods that the host last offered
	factors  int      // how many attempts had partial success
	offered  []identity
	spent    []identity // accepted as a factor, or unable to sign
	current  *identity  // the key of the attempt under way
	problems []string
}

func newAuthenticator(l *login) *authenticator {
	a := &authenticator{login: l, keyring: sync.OnceValue(l.loadKeyring), passwords: passwords{login: l}}
	go a.keyring() // while the key exchange runs
	return a
}

// next is called after each attempt that did not complete the login.
func (a *authenticator) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	// x/crypto reports an attempt that lost the link as a rejected one.
	if err := a.link.err(); err != nil {
		return nil, err
	}
	a.begin("log in as "+a.settings.get("user"), a.replyTimeout())
	a.allowed = state.AllowedMethods
	if len(state.PartialSuccessMethods) > a.factors {
		a.factors, a.offered = a.factors+1, nil
		a.accepted()
	}
	a.current = nil
	a.passwords.settle(false)

	order := a.settings.list("preferredauthentications", methodKey, methodInteractive, methodPassword)
	if len(a.offered) == keysBeforePassword && a.options.Password != nil {
		order = prefer(order, methodInteractive, methodPassword)
	}
	for _, name := range order {
		if name == methodInteractive || name == methodPassword {
			if err := a.tryOpenSSH(); err != nil {
				return nil, err
			}
		}
		if slices.Contains(a.allowed, name) {
			if method := a.method(name); method != nil {
				return method, nil
			}
		}
	}
	return nil, cmp.Or(a.tryOpenSSH(), a.exhausted())
}

// method returns the next attempt with the named method, or nil.
func (a *authenticator) method(name string) ssh.AuthMethod {
	switch s := a.settings; {
	case name == methodKey && !s.isOff("pubkeyauthentication"):
		return a.nextKey()
	case a.changedHostKey != nil:
		return nil
	case name == methodInteractive && !s.isOff("kbdinteractiveauthentication"):
		return a.passwords.interactive(a.factors > 0)
	case name == methodPassword && !s.isOff("passwordauthentication"):
		return a.passwords.plain()
	}
	return nil
}

// accepted notes that the attempt under way succeeded, in whole or in part.
func (a *authenticator) accepted() {
	a.passwords.settle(true)
	if a.current != nil {
		a.spent = append(a.spent, *a.current)
		a.memory.mu.Lock()
		defer a.memory.mu.Unlock()
		a.memory.key = string(a.current.public.Marshal())
	}
}

func (a *authenticator) nextKey() ssh.AuthMethod {
	a.memory.mu.Lock()
	lastAccepted := a.memory.key
	a.memory.mu.Unlock()
	identities := a.keyring().identities
	proven := slices.DeleteFunc(slices.Clone(identities), func(id identity) bool {
		return id.public == nil || string(id.public.Marshal()) != lastAccepted
	})

	for _, id := range append(proven, identities...) {
		if slices.ContainsFunc(a.spent, func(other identity) bool { return other.name == id.name && other.signer == nil }) {
			continue
		}
		if id.public == nil {
			signer, err := a.unlock(id)
			if err != nil {
				a.discard(id, err)
				continue
			}
			id.signer, id.public = signer, signer.PublicKey()
		}
		key := &offeredKey{authenticator: a, identity: id}
		if indexOfKey(a.offered, id.public) < 0 && indexOfKey(a.spent, id.public) < 0 && len(key.Algorithms()) > 0 {
			a.offered, a.current = append(a.offered, id), &id
			return ssh.PublicKeys(key)
		}
	}
	return nil
}

// discard sets aside a key that cannot sign.
func (a *authenticator) discard(id identity, err error) {
	a.spent = append(a.spent, id)
	a.problems = append(a.problems, fmt.Sprintf("%s: %v", id.name, err))
}

// exhausted is the error when there is nothing left to try.
func (a *authenticator) exhausted() error {
	if a.changedHostKey != nil && (slices.Contains(a.allowed, methodPassword) || slices.Contains(a.allowed, methodInteractive)) {
		a.changedHostKey.Err = fmt.Errorf("%w; no password is sent to such a host", a.changedHostKey.Err)
		return a.changedHostKey
	}
	var facts, names []string
	for _, id := range a.offered {
		if indexOfKey(a.spent, id.public) < 0 && !slices.Contains(names, id.name) {
			names = append(names, id.name)
		}
	}
	if a.factors > 0 {
		facts = append(facts, "the host wants another factor")
	}
	if len(names) > 0 {
		facts = append(facts, "the host rejected "+strings.Join(names, ", "))
	}
	if len(a.passwords.rejected) > 0 {
		facts = append(facts, "the host rejected the password")
	}
	facts = slices.Concat(facts, a.problems, a.passwords.problems, a.keyring().problems)
	if len(facts) == 0 {
		facts = []string{"there is no key or password to try"}
	}

	advice := "check the user name, and add your public key to the host with ssh-copy-id"
	switch {
	case len(a.passwords.rejected) > 0:
		advice = "check the user name and the password"
	case a.prompter == nil && (a.factors > 0 || len(a.problems)+len(a.passwords.problems) > 0):
		advice = "run this in a terminal, or use a key that ssh-agent holds"
	}
	if a.prompter == nil && a.options.Password == nil && slices.Contains(a.allowed, methodPassword) {
		advice += "; a password can be given in JOBMON_PASSWORD"
	}
	return failure(transport.Auth, advice, "log in as %s: %s (it allows %s)", a.settings.get("user"),
		strings.Join(facts, "; "), transport.OneLine(cmp.Or(strings.Join(a.allowed, ", "), "nothing")))
}

// explain adds to the error of a failed login whether a password was rejected.
// That outranks a link lost afterwards, for a retry would send it again.
func (a *authenticator) explain(failed *transport.Error) *transport.Error {
	if failed.Kind == transport.Auth {
		a.passwords.settle(false)
	}
	failed.PasswordRejected = len(a.passwords.rejected) > 0
	if failed.PasswordRejected && failed.Kind != transport.Auth {
		failed.Kind, failed.Advice = transport.Auth, "check the user name and the password"
		failed.Err = fmt.Errorf("the host rejected the password; then %w", failed.Err)
	}
	return failed
}

// An offeredKey is asked to sign only once the host has said that it would
// accept the key, so no passphrase is asked in vain.
type offeredKey struct {
	authenticator *authenticator
	identity      identity
}

func (k *offeredKey) PublicKey() ssh.PublicKey { return k.identity.public }

// Algorithms returns the signatures that PubkeyAcceptedAlgorithms allows.
func (k *offeredKey) Algorithms() []string {
	s, public := k.authenticator.settings, k.identity.public
	algorithms := []string{plainKey(public).Type()}
	if algorithms[0] == ssh.KeyAlgoRSA {
		algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	}
	// The second name is that of OpenSSH before 8.5.
	allowed := s.list("pubkeyacceptedalgorithms", s.list("pubkeyacceptedkeytypes")...)
	return slices.DeleteFunc(algorithms, func(name string) bool {
		if _, isCert := public.(*ssh.Certificate); isCert {
			name = strings.TrimSuffix(name, "@openssh.com") + certSuffix
		}
		return len(allowed) > 0 && !slices.Contains(allowed, name)
	})
}

func (k *offeredKey) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return k.SignWithAlgorithm(rand, data, k.Algorithms()[0])
}

func (k *offeredKey) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	a, signer := k.authenticator, k.identity.signer
	defer func() {
		if err != nil {
			a.discard(k.identity, err)
		}
	}()
	if signer == nil {
		if signer, err = a.unlock(k.identity); err != nil {
			return nil, err
		}
	}
	if k.identity.inAgent {
		a.begin("sign with ssh-agent", agentPatience)
		defer a.begin("log in as "+a.settings.get("user"), a.replyTimeout())
	}
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok {
		return chooser.SignWithAlgorithm(rand, data, algorithm)
	}
	return signer.Sign(rand, data)
}
