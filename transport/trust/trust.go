// Package trust decides which TLS certificates a server may show.
package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseFingerprint reads a certificate's SHA-256 in hex. Colons, spaces and a
// leading "sha256:" are passed over.
func ParseFingerprint(text string) ([]byte, error) {
	sum, err := hex.DecodeString(strings.NewReplacer("sha256:", "", ":", "", " ", "").Replace(strings.ToLower(text)))
	if err != nil || len(sum) != sha256.Size {
		return nil, errors.New("write the certificate's SHA-256 as 64 hex digits, with or without colons")
	}
	return sum, nil
}

// Config trusts only the certificate with the fingerprint, else only those in
// the CA file, else the system's. A handshake with any other fails with a
// *tls.CertificateVerificationError.
func Config(caFile, fingerprint string) (config *tls.Config, err error) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	switch {
	case fingerprint != "":
		var want []byte
		want, err = ParseFingerprint(fingerprint)
		config.InsecureSkipVerify = true // The pin takes the place of the chain.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if got := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(got[:], want) {
				return &tls.CertificateVerificationError{
					UnverifiedCertificates: state.PeerCertificates,
					Err:                    fmt.Errorf("its fingerprint is %x, not the configured one", got),
				}
			}
			return nil
		}
	case caFile != "":
		config.RootCAs, err = readRoots(caFile)
	}
	if err != nil {
		return nil, err
	}
	return config, nil
}

// readRoots reads PEM, or the DER that Export-Certificate writes.
func readRoots(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if certificate, err := x509.ParseCertificate(content); err == nil {
		roots.AddCert(certificate)
		return roots, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("read the CA file: %s holds no certificate", path)
	}
	return roots, nil
}
