package ssh

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"jobmon/transport"
)

// An identity is a key or certificate that can be offered to a host.
type identity struct {
	name string
	// public is nil for an encrypted PEM file with no .pub beside it.
	public ssh.PublicKey
	// signer is nil if the key is encrypted, or cannot be used at all.
	signer    ssh.Signer
	encrypted []byte
	inAgent   bool
}

// A keyring holds the identities in the order to offer them.
type keyring struct {
	identities []identity
	// problems says why others were left out.
	problems []string
}

// unlocked holds the keys that the user has decrypted, by the hash of their
// file, so that a passphrase is asked once for all hosts.
var unlocked sync.Map

// loadKeyring gathers the keys that ssh would offer. Hosts allow few tries, so
// the keys that the config names come before the agent's other keys.
func (l *login) loadKeyring() keyring {
	s := l.settings
	var ring keyring
	held, err := l.agentIdentities()
	if err != nil {
		ring.problems = append(ring.problems, "ssh-agent: "+err.Error())
	}

	areDefaults := slices.Contains(s.values["identityfile"], "~/.ssh/id_rsa") && slices.Contains(s.values["identityfile"], "~/.ssh/id_ecdsa")
	var named []identity
	certificates := slices.Clone(s.values["certificatefile"])
	for _, file := range s.values["identityfile"] {
		if len(s.values["certificatefile"]) == 0 {
			certificates = append(certificates, strings.TrimSuffix(file, ".pub")+"-cert.pub")
		}
		id, err := readIdentity(s.path(file))
		if i := indexOfKey(held, id.public); i >= 0 {
			id.signer, id.inAgent, err = held[i].signer, true, nil
		}
		if err == nil {
			named = append(named, id)
		} else if !areDefaults || !errors.Is(err, fs.ErrNotExist) {
			ring.problems = append(ring.problems, err.Error())
		}
	}
	named = append(certified(s, certificates, slices.Concat(named, held)), named...)

	var first, last []identity
	for _, id := range named {
		if id.inAgent || id.signer != nil && !areDefaults {
			first = append(first, id)
		} else {
			last = append(last, id)
		}
	}
	if s.isOn("identitiesonly") {
		// A certificate in the agent goes with the named key that it is for.
		held = slices.DeleteFunc(held, func(id identity) bool { return indexOfKey(named, plainKey(id.public)) < 0 })
	}
	for _, id := range slices.Concat(first, held, last) {
		if indexOfKey(ring.identities, id.public) < 0 {
			ring.identities = append(ring.identities, id)
		}
	}
	return ring
}

func indexOfKey(identities []identity, key ssh.PublicKey) int {
	return slices.IndexFunc(identities, func(id identity) bool {
		return key != nil && id.public != nil && sameKey(id.public, key)
	})
}

// certified pairs each certificate file with the identity that can sign for it.
func certified(s *settings, files []string, keys []identity) []identity {
	var paired []identity
	for _, file := range files {
		content, _ := readKeyFile(s.path(file))
		if cert, ok := parsePublicKey(content).(*ssh.Certificate); ok {
			if i := indexOfKey(keys, cert.Key); i >= 0 {
				id := keys[i]
				id.public = cert
				paired = append(paired, id)
			}
		}
	}
	return paired
}

// parsePublicKey returns nil for text that holds no public key.
func parsePublicKey(text []byte) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

// readIdentity reads an IdentityFile. With an error it may still return the
// public key, whose private half an agent can hold.
func readIdentity(file string) (identity, error) {
	id := identity{name: file}
	content, err := readKeyFile(file)
	if err == nil {
		if id.signer, err = ssh.ParsePrivateKey(content); err == nil {
			id.public = id.signer.PublicKey()
			return id, nil
		}
		err = fmt.Errorf("read %s: %w", file, err)
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		id.public, id.encrypted, err = locked.PublicKey, content, nil
	}
	if id.public == nil {
		beside, _ := readKeyFile(file + ".pub")
		id.public = parsePublicKey(slices.Concat(content, []byte("\n"), beside))
	}
	return id, err
}

func (l *login) agentSocket() string {
	usual := cmp.Or(l.options.AgentSocket, os.Getenv("SSH_AUTH_SOCK"), defaultAgentSocket)
	switch configured := l.settings.get("identityagent"); {
	case configured == "none":
		return ""
	case configured == "" || strings.TrimPrefix(configured, "$") == "SSH_AUTH_SOCK":
		return usual
	case strings.HasPrefix(configured, "$"):
		return os.ExpandEnv(configured)
	default:
		return l.settings.path(configured)
	}
}

// agentIdentities lists the agent's keys. They can sign until the login ends.
func (l *login) agentIdentities() ([]identity, error) {
	socket := l.agentSocket()
	if socket == "" {
		return nil, nil
	}
	// An agent that hangs must leave time for the key files.
	limit := l.timing.phase / 2
	ctx, cancel := context.WithTimeoutCause(l.ctx, limit, noAnswer(limit))
	defer cancel()
	stream, err := dialAgent(ctx, socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.ctx, func() { _ = stream.Close() })
	signers, err := transport.Await(ctx, agent.NewClient(stream).Signers)

	var held []identity
	for _, signer := range signers {
		if public, err := ssh.ParsePublicKey(signer.PublicKey().Marshal()); err == nil {
			held = append(held, identity{name: "agent key " + ssh.FingerprintSHA256(plainKey(public)), public: public, signer: signer, inAgent: true})
		}
	}
	return held, err
}

// unlock returns the signer of an encrypted key.
func (l *login) unlock(id identity) (ssh.Signer, error) {
	hash := sha256.Sum256(id.encrypted)
	remembered := func() ssh.Signer {
		entry, _ := unlocked.Load(hash)
		signer, _ := entry.(ssh.Signer)
		return signer
	}
	if signer := remembered(); signer != nil {
		return signer, nil
	}
	if l.prompter == nil {
		return nil, errors.New("it needs a passphrase, and nobody can be asked; load it with ssh-add")
	}
	return converse(l, func() (ssh.Signer, error) {
		if signer := remembered(); signer != nil {
			return signer, nil
		}
		for range l.settings.number("numberofpasswordprompts") {
			passphrase, err := l.prompter.Ask("Passphrase for "+id.name+": ", false)
			if err != nil || passphrase == "" {
				return nil, cmp.Or(err, errors.New("no passphrase was given"))
			}
			signer, err := ssh.ParsePrivateKeyWithPassphrase(id.encrypted, []byte(passphrase))
			if err == nil {
				unlocked.Store(hash, signer)
			}
			if !errors.Is(err, x509.IncorrectPasswordError) {
				return signer, err
			}
		}
		return nil, errors.New("wrong passphrase")
	})
}
