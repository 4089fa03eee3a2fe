package ssh

import (
	"cmp"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// A hostKeyCheck decides, by OpenSSH's rules, whether to trust a host's key.
type hostKeyCheck struct {
	*login
	// verified is the key that this connection is bound to.
	verified ssh.PublicKey
	// changed is set if "StrictHostKeyChecking no" let a changed key pass.
	changed *transport.Error
}

// knownHost is what is on record for a host. Lines for its name without the
// port can confirm a key, and never contradict one.
type knownHost struct{ exact, portless knownKeys }

// recording keeps parallel logins from adding the same line.
var recording sync.Mutex

// bareName is the name that the host's certificate must have.
func (h *hostKeyCheck) bareName() string {
	return strings.ToLower(cmp.Or(h.settings.get("hostkeyalias"), h.settings.get("hostname")))
}

// name is the host's name in known_hosts files.
func (h *hostKeyCheck) name() string {
	if port := h.settings.get("port"); port != "22" && h.settings.get("hostkeyalias") == "" {
		return "[" + h.bareName() + "]:" + port
	}
	return h.bareName()
}

// load reads every source of host keys. The reason and the key, which may be
// nil, are for the KnownHostsCommand.
func (h *hostKeyCheck) load(reason string, key ssh.PublicKey) (knownHost, error) {
	var known knownHost
	add := func(source, content string) {
		known.exact = append(known.exact, parseKnownKeys(source, content, h.name())...)
		if h.name() != h.bareName() {
			known.portless = append(known.portless, parseKnownKeys(source, content, h.bareName())...)
		}
	}
	for _, file := range append(h.settings.files("userknownhostsfile"), h.settings.files("globalknownhostsfile")...) {
		// OpenSSH, too, takes a file that it cannot read as empty.
		content, _ := readKeyFile(file)
		add(file, string(content))
	}

	words := splitWords(h.settings.get("knownhostscommand"))
	if len(words) == 0 {
		return known, nil
	}
	kind, fingerprint, blob := "NONE", "NONE", "NONE"
	if key != nil {
		kind, fingerprint, blob = key.Type(), ssh.FingerprintSHA256(key), base64.StdEncoding.EncodeToString(key.Marshal())
	}
	for i, word := range words {
		words[i] = h.settings.expand(expandVariables(word), "%H", h.name(), "%I", reason, "%t", kind, "%f", fingerprint, "%K", blob)
	}
	content, err := output(h.command(h.ctx, expandHome(words[0]), words[1:]...))
	if err != nil {
		return known, failure(transport.Config, "", "run the KnownHostsCommand: %w", err)
	}
	add("KnownHostsCommand", content)
	return known, nil
}

// order puts first the host key algorithms for which something is on record.
func (k knownHost) order(algorithms []string) []string {
	rank := func(algorithm string) int {
		return slices.Index([]bool{k.exact.vouchesFor(algorithm), k.portless.vouchesFor(algorithm), true}, true)
	}
	slices.SortStableFunc(algorithms, func(a, b string) int { return rank(a) - rank(b) })
	return algorithms
}

func (h *hostKeyCheck) verify(_ string, _ net.Addr, offered ssh.PublicKey) error {
	key := plainKey(offered)
	if h.verified == nil {
		if err := h.check(offered); err != nil {
			return err
		}
		h.verified, h.hostKey = key, offered
	}
	if !sameKey(h.verified, key) {
		return failure(transport.HostKey, "", "the host's key changed during the connection")
	}
	return nil
}

func (h *hostKeyCheck) check(offered ssh.PublicKey) error {
	key := plainKey(offered)
	known, err := h.load("HOSTNAME", offered)
	if err != nil {
		return err
	}
	all := slices.Concat(known.exact, known.portless)
	if err := errors.Join(h.checkRevoked(all, offered), h.checkSize(key)); err != nil {
		return err
	}

	var certProblem string
	if cert, ok := offered.(*ssh.Certificate); ok && all.find(markAuthority, cert.SignatureKey) != nil {
		if certProblem = h.certificateProblem(cert); certProblem == "" {
			return nil
		}
		certProblem = ", and its certificate " + certProblem
	}
	switch other := known.exact.find("", nil); {
	case known.exact.find("", key) != nil, h.isExemptLoopback():
		return nil
	case other != nil:
		return h.changedKey(key, other)
	case known.portless.find("", key) != nil:
		return nil
	}
	return h.unknownKey(key, certProblem)
}

func (h *hostKeyCheck) isExemptLoopback() bool {
	s := h.settings
	address, _ := netip.ParseAddr(s.get("hostname"))
	return s.isOn("nohostauthenticationforlocalhost") && s.get("hostkeyalias")+s.get("proxyjump")+s.get("proxycommand") == "" &&
		(address.IsLoopback() || s.get("hostname") == "localhost")
}

func (h *hostKeyCheck) checkSize(key ssh.PublicKey) error {
	if wrapper, ok := key.(ssh.CryptoPublicKey); ok {
		public, ok := wrapper.CryptoPublicKey().(*rsa.PublicKey)
		if least := h.settings.number("requiredrsasize"); ok && public.N.BitLen() < least {
			return failure(transport.HostKey, "", "the host's RSA key has %d bits, and RequiredRSASize is %d", public.N.BitLen(), least)
		}
	}
	return nil
}

// certificateProblem returns what is wrong with a certificate from a trusted
// authority, or "". Unlike x/crypto, OpenSSH takes a host certificate with no
// principals as valid for every name.
func (h *hostKeyCheck) certificateProblem(cert *ssh.Certificate) string {
	now := uint64(time.Now().Unix())
	blob := cert.Marshal()
	signed := blob[:len(blob)-len(ssh.Marshal(struct{ Signature []byte }{ssh.Marshal(cert.Signature)}))]
	switch {
	case cert.SignatureKey.Verify(signed, cert.Signature) != nil:
		return "has a bad signature"
	case !slices.Contains(h.settings.list("casignaturealgorithms", ssh.SupportedAlgorithms().PublicKeyAuths...), cert.Signature.Format):
		return "is signed with an algorithm that CASignatureAlgorithms does not allow"
	case cert.CertType != ssh.HostCert:
		return "is not a host certificate"
	case len(cert.CriticalOptions) > 0:
		return "has critical options"
	case now < cert.ValidAfter:
		return "is not yet valid"
	case now >= cert.ValidBefore:
		return "has expired"
	case len(cert.ValidPrincipals) > 0 && !slices.Contains(cert.ValidPrincipals, h.bareName()):
		return "is not for the name " + h.bareName()
	}
	return ""
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (h *hostKeyCheck) changedKey(key ssh.PublicKey, recorded *knownKey) error {
	advice := fmt.Sprintf(`if the host was rebuilt, run: ssh-keygen -R "%s" -f "%s"`, h.name(), recorded.file)
	if recorded.file == "KnownHostsCommand" {
		advice = "if the host was rebuilt, update the source of the KnownHostsCommand"
	}
	changed := failure(transport.HostKey, advice, "the host key of %s has changed: it offers %s, and %s:%d has %s",
		h.name(), describe(key), recorded.file, recorded.line, describe(recorded.key))
	if !h.settings.isOff("stricthostkeychecking") {
		return changed
	}
	h.changed = changed
	return nil
}

func (h *hostKeyCheck) unknownKey(key ssh.PublicKey, certProblem string) error {
	const strict = "stricthostkeychecking"
	unknown := failure(transport.HostKey, "check the fingerprint, then log in once with ssh to record the key",
		"the host key of %s is not known (%s)%s", h.name(), describe(key), certProblem)
	switch {
	case h.settings.isOff(strict) || h.settings.get(strict) == "accept-new":
		h.record(key)
		return nil
	case h.settings.isOn(strict):
		unknown.Advice = "StrictHostKeyChecking is on: check the fingerprint, then add the key to known_hosts"
		return unknown
	case h.prompter == nil:
		return unknown
	}
	trusted, err := converse(h.login, func() (bool, error) { return h.ask(key, certProblem) })
	if err != nil {
		unknown.Err = fmt.Errorf("%w: ask about it: %w", unknown.Err, err)
	}
	if !trusted {
		return unknown
	}
	return nil
}

// ask asks about a key, unless that was done while this login waited its turn.
func (h *hostKeyCheck) ask(key ssh.PublicKey, certProblem string) (bool, error) {
	if _, accepted := h.memory.hostKeys.Load(string(key.Marshal())); accepted || h.isRecorded(key) {
		return true, nil
	}
	question := fmt.Sprintf("The host key of %s is not known%s.\nIt is %s.\nTrust it (yes/no/fingerprint)? ",
		h.name(), certProblem, describe(key))
	answer, err := h.prompter.Ask(question, true)
	answer = strings.TrimSpace(answer)
	if err != nil || !strings.EqualFold(answer, "yes") && !strings.EqualFold(answer, "y") && answer != ssh.FingerprintSHA256(key) {
		return false, err
	}
	h.memory.hostKeys.Store(string(key.Marshal()), true)
	h.record(key)
	return true, nil
}

func (h *hostKeyCheck) isRecorded(key ssh.PublicKey) bool {
	return slices.ContainsFunc(h.settings.files("userknownhostsfile"), func(file string) bool {
		content, _ := readKeyFile(file)
		return parseKnownKeys(file, string(content), h.name()).find("", key) != nil
	})
}

// record adds a key to the user's first file. As with ssh, a file that cannot
// be written does not stop the login.
func (h *hostKeyCheck) record(key ssh.PublicKey) {
	recording.Lock()
	defer recording.Unlock()
	if files := h.settings.files("userknownhostsfile"); len(files) > 0 && !h.isRecorded(key) {
		_ = recordKey(files[0], h.name(), key, h.settings.isOn("hashknownhosts"))
	}
}
