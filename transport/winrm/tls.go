package winrm

import (
	"bytes"
	"context"
	"crypto"
	"crypto/md5"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"jobmon/transport"
)

var errNotPinned = errors.New("it does not match the pinned fingerprint")

// secure runs the TLS handshake and verifies the host.
func (d *destination) secure(ctx context.Context, socket net.Conn) (*tls.Conn, error) {
	config := &tls.Config{ServerName: d.host, MinVersion: tls.VersionTLS12}
	switch {
	case d.pin != nil:
		config.InsecureSkipVerify = true
		config.VerifyConnection = d.verifyPin
	case d.caFile != "":
		var err error
		if config.RootCAs, err = readRoots(d.caFile); err != nil {
			return nil, hostError(transport.Config, "", "read the CA file: %w", err)
		}
	}
	secured := tls.Client(socket, config)
	err := secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		advice := fmt.Sprintf("if this is the host's certificate, set fingerprint=%x, or name its issuer with ca=FILE",
			sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
		return nil, hostError(transport.HostKey, advice, "the certificate is not trusted: %s", printable(untrusted.Err.Error()))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, hostError(transport.Config, "HTTPS is usually on port 5986; use winrm:// for port 5985",
			"port %d does not speak TLS", d.port)
	}
	return nil, unreachable("TLS handshake: %w", orCanceled(ctx, err))
}

func (d *destination) verifyPin(state tls.ConnectionState) error {
	if sum := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(sum[:], d.pin) {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errNotPinned}
	}
	return nil
}

// readRoots reads PEM, or the DER that Export-Certificate writes.
func readRoots(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if certificate, err := x509.ParseCertificate(content); err == nil {
		roots.AddCert(certificate)
		return roots, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate", path)
	}
	return roots, nil
}

// channelBinding ties a login to the certificate it was made under, so that it
// cannot be relayed. NTLM and Kerberos both carry the MD5 of a GSS binding
// (RFC 4121 4.1.1.2) whose only content is tls-server-end-point (RFC 5929 4.1).
func channelBinding(certificate *x509.Certificate) []byte {
	algorithm := crypto.SHA256
	switch certificate.SignatureAlgorithm {
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		algorithm = crypto.SHA384
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		algorithm = crypto.SHA512
	default:
	}
	hash := algorithm.New()
	hash.Write(certificate.Raw)
	data := hash.Sum([]byte("tls-server-end-point:"))

	noAddresses := make([]byte, 16)
	sum := md5.Sum(append(binary.LittleEndian.AppendUint32(noAddresses, uint32(len(data))), data...))
	return sum[:]
}
