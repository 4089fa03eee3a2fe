package windows

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows/sshd"

	"golang.org/x/crypto/ssh"
)

func (h *Host) file(name string) string { return filepath.Join(h.sandbox.Dir, name) }

func write(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }

// issueCertificate makes an authority, and has it sign the HTTPS certificate.
func (h *Host) issueCertificate() (tls.Certificate, error) {
	issue := func(template *x509.Certificate, parent *tls.Certificate) (tls.Certificate, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return tls.Certificate{}, err
		}
		if parent == nil {
			parent = &tls.Certificate{Leaf: template, PrivateKey: key}
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
		der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
		if err != nil {
			return tls.Certificate{}, err
		}
		leaf, err := x509.ParseCertificate(der)
		return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
	}
	authority, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "lab authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return authority, err
	}
	server, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "lab-win"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{"localhost", "lab-win"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, &authority)
	if err != nil {
		return server, err
	}
	h.CAFile, h.Certificate = h.file("ca.pem"), server.Leaf.Raw
	return server, write(h.CAFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw})))
}

func (h *Host) prepareSSH() error {
	h.SSH = lab.Access{
		Alias: "lab-win", User: h.User,
		Config: h.file("ssh_config"), KeyFile: h.file("id_ed25519"), KnownHosts: h.file("known_hosts"),
	}
	client, clientErr := newKey(h.SSH.KeyFile)
	host, hostErr := newKey(h.file("ssh_host_key"))
	if err := errors.Join(clientErr, hostErr, h.reserve(&h.SSH.Port)); err != nil {
		return err
	}
	h.SSH.HostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(host.PublicKey())))
	h.sshd = &sshd.Server{
		HostKey: host, ClientKey: client.PublicKey(), Password: h.Password, DriveC: h.DriveC,
		Settings: func() sshd.Settings { return h.settings.Load().SSH },
	}
	return errors.Join(
		write(h.SSH.KnownHosts, fmt.Sprintf("[127.0.0.1]:%d %s\n", h.SSH.Port, h.SSH.HostKey)),
		write(h.SSH.Config, h.SSH.Stanza(h.SSH.Alias)))
}

func newKey(path string) (ssh.Signer, error) {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(key)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	if err := errors.Join(signerErr, blockErr); err != nil {
		return nil, err
	}
	return signer, errors.Join(
		write(path, string(pem.EncodeToMemory(block))),
		write(path+".pub", string(ssh.MarshalAuthorizedKey(signer.PublicKey()))))
}
