package winrm

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"jobmon/transport"
)

// The header of a wrap token, from RFC 4121 4.2.6.2.
const (
	wrapHeaderSize = 16

	wrapFromAcceptor   = 1
	wrapSealed         = 2
	wrapAcceptorSubkey = 4
)

func (l *link) loginKerberos(ctx context.Context, password string) error {
	ticket, err := l.host.serviceTicket(ctx, password)
	if err != nil {
		return err
	}
	token, authenticator, err := ticket.present(l.binding)
	if err != nil {
		return hostError(transport.Auth, "", "log in with Kerberos: %w", err)
	}
	answer, err := l.negotiate(ctx, token)
	if err != nil {
		return err
	}
	if answer.status == http.StatusUnauthorized {
		l.host.tickets.recent.Store(nil)
		return hostError(transport.Auth,
			"use the host's full DNS name, and check that the clocks agree and that the account is an administrator there",
			"the host rejected the Kerberos ticket for %s (HTTP 401)", l.host.serviceName())
	}
	proof, err := ticket.verify(answer.token(), authenticator)
	if err != nil {
		return hostError(transport.HostKey, "check that the name leads to the right host",
			"the host did not prove that it is %s: %w", l.host.serviceName(), err)
	}
	if l.host.https {
		return nil
	}
	if l.sealer, err = newKerberosSealer(ticket.key, authenticator, proof); err != nil {
		return hostError(transport.Auth, "allow AES for the host's account, or use winrms://", "log in with Kerberos: %w", err)
	}
	return nil
}

// present returns the SPNEGO token that offers the ticket. The library's own
// token has no place for a channel binding.
func (t *ticket) present(binding []byte) ([]byte, types.Authenticator, error) {
	authenticator, err := types.NewAuthenticator(t.realm, t.client)
	if err != nil {
		return nil, authenticator, err
	}
	// Some hosts read the number as signed.
	authenticator.SeqNumber &= 1<<30 - 1

	// RFC 4121 4.1.1: the binding's size, the binding, and what is asked for.
	checksum := make([]byte, 24)
	checksum[0] = 16
	copy(checksum[4:], binding)
	little.PutUint32(checksum[20:], gssapi.ContextFlagMutual|gssapi.ContextFlagReplay|
		gssapi.ContextFlagSequence|gssapi.ContextFlagConf|gssapi.ContextFlagInteg)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}

	request, err := messages.NewAPReq(t.ticket, t.key, authenticator)
	if err != nil {
		return nil, authenticator, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	encoded, requestErr := request.Marshal()
	mechanism, mechanismErr := asn1.Marshal(asn1.ObjectIdentifier(gssapi.OIDKRB5.OID()))

	offer := spnego.SPNEGOToken{Init: true}
	offer.NegTokenInit.MechTypes = append(offer.NegTokenInit.MechTypes, gssapi.OIDKRB5.OID())
	offer.NegTokenInit.MechTokenBytes = asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{1, 0}, encoded), 0)
	token, err := offer.Marshal()
	return token, authenticator, errors.Join(requestErr, mechanismErr, err)
}

// verify checks that the host could read the ticket, which only the real one can.
func (t *ticket) verify(token []byte, sent types.Authenticator) (proof messages.EncAPRepPart, err error) {
	defer recoverMalformed(&err)
	var outer spnego.NegTokenResp
	if outer.Unmarshal(token) == nil {
		token = outer.ResponseToken
	}
	var inner spnego.KRB5Token
	if inner.Unmarshal(token) != nil || !inner.IsAPRep() {
		return proof, errors.New("its answer holds no Kerberos reply")
	}
	plain, err := crypto.DecryptEncPart(inner.APRep.EncPart, t.key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return proof, err
	}
	if err := proof.Unmarshal(plain); err != nil {
		return proof, err
	}
	if proof.CTime.Unix() != sent.CTime.Unix() || proof.Cusec != sent.Cusec {
		return proof, errors.New("its answer belongs to another login")
	}
	return proof, nil
}

// recoverMalformed is deferred around the library's decoders, which index past
// the end of truncated data.
func recoverMalformed(err *error) {
	if recover() != nil {
		*err = errors.New("malformed Kerberos data")
	}
}

// kerberosSealer makes and reads the wrap tokens of RFC 4121 4.2.
type kerberosSealer struct {
	cipher         etype.EType
	key            []byte
	flags          byte
	sent, received uint64
}

func newKerberosSealer(key types.EncryptionKey, sent types.Authenticator, proof messages.EncAPRepPart) (*kerberosSealer, error) {
	s := &kerberosSealer{flags: wrapSealed, sent: uint64(sent.SeqNumber), received: uint64(uint32(proof.SequenceNumber))}
	if proof.Subkey.KeyType != 0 {
		key, s.flags = proof.Subkey, wrapSealed|wrapAcceptorSubkey
	}
	if key.KeyType < etypeID.AES128_CTS_HMAC_SHA1_96 || key.KeyType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return nil, fmt.Errorf("the session key has type %d, and only AES is used for sealing", key.KeyType)
	}
	var err error
	s.key = key.KeyValue
	s.cipher, err = crypto.GetEtype(key.KeyType)
	return s, err
}

func wrapHeader(flags byte, filler, rotation int, sequence uint64) []byte {
	header := binary.BigEndian.AppendUint16([]byte{5, 4, flags, 0xff}, uint16(filler))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(header, uint16(rotation)), sequence)
}

// trailerSize is what follows the message in the ciphertext: a copy of the
// header, and the checksum.
func (s *kerberosSealer) trailerSize() int { return wrapHeaderSize + s.cipher.GetHMACBitLength()/8 }

// seal rotates the trailer to the front, because WinRM wants all but the
// message's own bytes in the signature.
func (s *kerberosSealer) seal(message []byte) (signature, sealed []byte, err error) {
	plain := slices.Concat(message, wrapHeader(s.flags, 0, 0, s.sent))
	_, encrypted, err := s.cipher.EncryptMessage(s.key, plain, keyusage.GSSAPI_INITIATOR_SEAL)
	if err != nil {
		return nil, nil, err
	}
	start, end := s.cipher.GetConfounderByteSize(), len(encrypted)-s.trailerSize()
	signature = slices.Concat(wrapHeader(s.flags, 0, s.trailerSize(), s.sent), encrypted[end:], encrypted[:start])
	s.sent++
	return signature, encrypted[start:end], nil
}

func (s *kerberosSealer) unseal(signature, sealed []byte) ([]byte, error) {
	if len(signature) < wrapHeaderSize {
		return nil, errFraming
	}
	filler, rotation := int(binary.BigEndian.Uint16(signature[4:])), int(binary.BigEndian.Uint16(signature[6:]))
	rotated := slices.Concat(signature[wrapHeaderSize:], sealed)
	if len(rotated) < s.cipher.GetConfounderByteSize()+filler+s.trailerSize() {
		return nil, errFraming
	}
	flags := s.flags | wrapFromAcceptor
	if !bytes.HasPrefix(signature, wrapHeader(flags, filler, rotation, s.received)) {
		return nil, errSignature
	}
	rotation %= len(rotated)
	plain, err := s.cipher.DecryptMessage(s.key, slices.Concat(rotated[rotation:], rotated[:rotation]), keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil || !hmac.Equal(plain[len(plain)-wrapHeaderSize:], wrapHeader(flags, filler, 0, s.received)) {
		return nil, errSignature
	}
	s.received++
	return plain[:len(plain)-wrapHeaderSize-filler], nil
}
