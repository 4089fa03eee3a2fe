package winrm

import (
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

	"jobmon/transport"
	"jobmon/transport/trust"
)

// secure runs the TLS handshake and verifies the host.
func (d *destination) secure(ctx context.Context, socket net.Conn) (*tls.Conn, error) {
	config, err := trust.Config(d.caFile, d.fingerprint)
	if err != nil {
		return nil, hostError(transport.Config, "", "%w", err)
	}
	config.ServerName = d.host
	secured := tls.Client(socket, config)
	if err = secured.HandshakeContext(ctx); err == nil {
		return secured, nil
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		advice := fmt.Sprintf("if this is the host's certificate, set fingerprint=%x, or name its issuer with ca=FILE",
			sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
		return nil, hostError(transport.HostKey, advice, "the certificate is not trusted: %s", transport.OneLine(untrusted.Err.Error()))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, hostError(transport.Config, "HTTPS is usually on port 5986; use winrm:// for port 5985",
			"port %d does not speak TLS", d.port)
	}
	return nil, unreachable("TLS handshake: %w", orCanceled(ctx, err))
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
