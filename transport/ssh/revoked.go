package ssh

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"jobmon/transport"
)

// checkRevoked refuses a key, or the authority that signed it, if an @revoked
// line or the RevokedHostKeys file names it.
func (h *hostKeyCheck) checkRevoked(known knownKeys, offered ssh.PublicKey) error {
	const advice = "the host needs a new key or certificate"
	keys := []ssh.PublicKey{plainKey(offered)}
	if cert, ok := offered.(*ssh.Certificate); ok {
		keys = append(keys, cert.SignatureKey)
	}
	for _, key := range keys {
		if entry := known.find(markRevoked, key); entry != nil {
			return failure(transport.HostKey, advice, "the key %s is revoked at %s:%d", describe(key), entry.file, entry.line)
		}
	}

	file := h.settings.path(h.settings.get("revokedhostkeys"))
	if file == "" {
		return nil
	}
	list, err := os.ReadFile(file)
	revoked := listsAny(list, keys)
	if bytes.HasPrefix(list, []byte("SSHKRL\n")) {
		revoked, err = h.queryKRL(file, offered)
	}
	if err != nil {
		return failure(transport.Config, "", "read RevokedHostKeys: %w", err)
	}
	if revoked {
		return failure(transport.HostKey, advice, "the host key %s is revoked in %s", describe(keys[0]), file)
	}
	return nil
}

// listsAny reports whether a file of public keys has one of the keys.
func listsAny(list []byte, keys []ssh.PublicKey) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(list, []byte(byteOrderMark))) {
		listed := parsePublicKey(line)
		if listed != nil && slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return sameKey(plainKey(listed), key) }) {
			return true
		}
	}
	return false
}

// queryKRL asks ssh-keygen whether a binary revocation list covers the key.
func (h *hostKeyCheck) queryKRL(list string, key ssh.PublicKey) (bool, error) {
	file, err := os.CreateTemp("", "jobmon-host-key-")
	if err != nil {
		return false, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(ssh.MarshalAuthorizedKey(key))
	if err := errors.Join(err, file.Close()); err != nil {
		return false, err
	}
	verdict, err := output(h.command(h.ctx, "ssh-keygen", "-Q", "-f", list, file.Name()))
	if strings.Contains(verdict, "REVOKED") {
		return true, nil
	}
	return false, err
}
