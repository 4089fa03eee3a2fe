package ssh

import (
	"bytes"
	"errors"
	"fmt"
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
	list, err := readKeyFile(file)
	var revoked bool
	if bytes.HasPrefix(list, []byte("SSHKRL\n")) {
		revoked, err = h.queryKRL(file, offered)
	} else if err == nil {
		revoked, err = listsAny(list, keys)
	}
	if err != nil {
		return failure(transport.Config, "", "read RevokedHostKeys %s: %w", file, err)
	}
	if revoked {
		return failure(transport.HostKey, advice, "the host key %s is revoked in %s", describe(keys[0]), file)
	}
	return nil
}

// listsAny reports whether a file of public keys has one of the keys. As in
// OpenSSH, a line that is no key is an error: it may have meant this one.
func listsAny(list []byte, keys []ssh.PublicKey) (bool, error) {
	for i, line := range bytes.Split(list, []byte("\n")) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		listed := parsePublicKey(line)
		if listed == nil {
			return false, fmt.Errorf("line %d is not a public key", i+1)
		}
		if slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return sameKey(plainKey(listed), key) }) {
			return true, nil
		}
	}
	return false, nil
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
