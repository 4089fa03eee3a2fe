package ssh

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" // the format of hashed host names
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	markAuthority = "@cert-authority"
	markRevoked   = "@revoked"
	hashPrefix    = "|1|"
	certSuffix    = "-cert-v01@openssh.com"
)

// A knownKey is a line of a known_hosts file.
type knownKey struct {
	marker string
	key    ssh.PublicKey
	file   string
	line   int
}

// knownKeys are the lines that apply to one host name. x/crypto's parser is not
// used because it refuses a whole file for one line that OpenSSH skips.
type knownKeys []knownKey

// parseKnownKeys returns the valid lines of a file that apply to the name.
func parseKnownKeys(file, content, name string) knownKeys {
	var (
		found  knownKeys
		number int
	)
	for line := range strings.Lines(content) {
		number++
		fields, marker := strings.Fields(line), ""
		if len(fields) > 0 && (strings.EqualFold(fields[0], markAuthority) || strings.EqualFold(fields[0], markRevoked)) {
			marker, fields = strings.ToLower(fields[0]), fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") || !namesHost(fields[0], name) {
			continue
		}
		blob, err := base64.StdEncoding.DecodeString(fields[2])
		if err != nil {
			continue
		}
		if key, err := ssh.ParsePublicKey(blob); err == nil && key.Type() == keyType(fields[1]) {
			found = append(found, knownKey{marker: marker, key: key, file: file, line: number})
		}
	}
	return found
}

// namesHost reports whether a hashed name or a list of patterns covers the name.
func namesHost(patterns, name string) bool {
	if hashed, ok := strings.CutPrefix(patterns, hashPrefix); ok {
		encoded, _, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && hashName(salt, name) == patterns
	}
	covered := false
	for pattern := range strings.SplitSeq(strings.ToLower(patterns), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches(pattern, name) {
			if negated {
				return false
			}
			covered = true
		}
	}
	return covered
}

func hashName(salt []byte, name string) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return hashPrefix + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// keyType returns the type of key that a signature algorithm is for.
func keyType(algorithm string) string {
	return strings.NewReplacer(ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSA).Replace(algorithm)
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// plainKey returns the key that a certificate is for, or the key itself.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// find returns the first line with the marker and the key. A nil key fits any.
func (k knownKeys) find(marker string, key ssh.PublicKey) *knownKey {
	for i, entry := range k {
		if entry.marker == marker && (key == nil || sameKey(plainKey(entry.key), key)) {
			return &k[i]
		}
	}
	return nil
}

// vouchesFor reports whether a line could confirm a key of the algorithm.
func (k knownKeys) vouchesFor(algorithm string) bool {
	if strings.HasSuffix(algorithm, certSuffix) {
		return k.find(markAuthority, nil) != nil
	}
	return slices.ContainsFunc(k, func(entry knownKey) bool {
		return entry.marker == "" && entry.key.Type() == keyType(algorithm)
	})
}

// recordKey appends a line to a known_hosts file.
func recordKey(file, name string, key ssh.PublicKey, hashed bool) error {
	if hashed {
		salt := make([]byte, sha1.Size)
		_, _ = rand.Read(salt)
		name = hashName(salt, name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if old, _ := os.ReadFile(file); len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line)
	return errors.Join(err, out.Close())
}
