package winrm

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/go-ntlmssp"

	"jobmon/transport"
)

// Places and values in NTLM messages, from MS-NLMP 2.2.
const (
	negotiateFlagsAt    = 12
	challengeFlagsAt    = 20
	challengeInfoAt     = 40
	authenticateFlagsAt = 60

	flagRequestTarget   = 0x00000004
	flagExtendedSession = 0x00080000
	flagVersion         = 0x02000000

	pairEnd            = 0
	pairFlags          = 6
	pairChannelBinding = 10
	pairFlagHasMIC     = 2
)

var (
	little = binary.LittleEndian

	errChallenge = errors.New("the challenge is malformed")
)

func (l *link) loginNTLM(ctx context.Context, password string) error {
	negotiate, err := ntlmssp.NewNegotiateMessageWithOptions(ntlmssp.NegotiateMessageOptions{RequestSealing: true})
	if err != nil {
		return unreachable("log in with NTLM: %w", err)
	}
	setFlags(negotiate[negotiateFlagsAt:], flagRequestTarget|flagVersion)
	answer, err := l.negotiate(ctx, negotiate)
	if err != nil {
		return err
	}
	challenge := answer.token()
	if challenge == nil {
		return hostError(transport.Auth, "try auth=kerberos, or turn on Negotiate authentication on the host",
			"the host does not take NTLM (HTTP %d; it offers %s)",
			answer.status, cmp.Or(transport.OneLine(strings.Join(answer.schemes(), ", ")), "nothing"))
	}
	authenticate, sessionKey, err := answerChallenge(negotiate, challenge, l.host.user, password, l.binding)
	if err != nil {
		return hostError(transport.Auth, "", "log in with NTLM: %w", err)
	}
	if !l.host.https {
		l.sealer = &ntlmSealer{
			out: newNTLMStream(sessionKey, "client-to-server"),
			in:  newNTLMStream(sessionKey, "server-to-client"),
		}
	}
	// Only a 401 to this message, on the connection that got the challenge,
	// judges the password.
	return l.host.passwords.try(ctx, password, func() error {
		answer, err := l.negotiate(ctx, authenticate)
		if err == nil && answer.status == http.StatusUnauthorized {
			return passwordRejected(rejectedAdvice, "the host rejected the password of %s (HTTP 401)", l.host.user)
		}
		return err
	})
}

func setFlags(field []byte, flags uint32) { little.PutUint32(field, little.Uint32(field)|flags) }

// answerChallenge returns the last message of the handshake and the session
// key. The library computes the NTLMv2 response; it leaves out the channel
// binding, the version and the integrity code, which Windows can demand.
func answerChallenge(negotiate, challenge []byte, user, password string, binding []byte) (message, key []byte, err error) {
	amended, err := amendChallenge(challenge, binding)
	if err != nil {
		return nil, nil, err
	}
	if little.Uint32(challenge[challengeFlagsAt:])&flagExtendedSession == 0 {
		return nil, nil, errors.New("the host does not offer NTLMv2 session security")
	}
	message, err = ntlmssp.NewAuthenticateMessage(amended, user, password,
		&ntlmssp.AuthenticateMessageOptions{ExportedSessionKey: &key, RequireSealing: true})
	if err != nil {
		return nil, nil, err
	}

	const firstField, versionAt, versionSize, micAt = 12, 64, 8, 72
	setFlags(message[authenticateFlagsAt:], flagVersion)
	// Windows checks the offsets even of empty fields.
	for field := firstField; field < authenticateFlagsAt; field += 8 {
		offset := message[field+4:]
		little.PutUint32(offset, little.Uint32(offset)+versionSize+md5.Size)
	}
	version := negotiate[len(negotiate)-versionSize:]
	message = slices.Concat(message[:versionAt], version, make([]byte, md5.Size), message[versionAt:])
	copy(message[micAt:], hmacMD5(key, negotiate, challenge, message))
	return message, key, nil
}

// amendChallenge adds the client's own pairs to the target information, which
// the NTLMv2 response repeats and signs.
func amendChallenge(challenge, binding []byte) ([]byte, error) {
	if len(challenge) < challengeInfoAt+8 {
		return nil, errChallenge
	}
	start := uint64(little.Uint32(challenge[challengeInfoAt+4:]))
	end := start + uint64(little.Uint16(challenge[challengeInfoAt:]))
	if end > uint64(len(challenge)) || end-start > 32<<10 {
		return nil, errChallenge
	}

	var info []byte
	add := func(id uint16, value []byte) {
		info = append(little.AppendUint16(little.AppendUint16(info, id), uint16(len(value))), value...)
	}
	flags := uint32(pairFlagHasMIC)
	for pairs := challenge[start:end]; len(pairs) >= 4 && little.Uint16(pairs) != pairEnd; {
		id, size := little.Uint16(pairs), int(little.Uint16(pairs[2:]))
		if size > len(pairs)-4 {
			return nil, errChallenge
		}
		switch value := pairs[4 : 4+size]; {
		case id == pairFlags && size == 4:
			flags |= little.Uint32(value)
		case id != pairFlags && id != pairChannelBinding:
			add(id, value)
		}
		pairs = pairs[4+size:]
	}
	add(pairFlags, little.AppendUint32(nil, flags))
	if binding != nil {
		add(pairChannelBinding, binding)
	}
	add(pairEnd, nil)

	amended := slices.Concat(challenge, info)
	little.PutUint16(amended[challengeInfoAt:], uint16(len(info)))
	little.PutUint16(amended[challengeInfoAt+2:], uint16(len(info)))
	little.PutUint32(amended[challengeInfoAt+4:], uint32(len(challenge)))
	return amended, nil
}

// ntlmSealer seals with 128-bit keys, extended session security and key
// exchange (MS-NLMP 3.4). The handshake accepts nothing weaker.
type ntlmSealer struct{ out, in *ntlmStream }

func (s *ntlmSealer) seal(message []byte) (signature, sealed []byte, err error) {
	sealed = s.out.crypt(message)
	return s.out.sign(message), sealed, nil
}

func (s *ntlmSealer) unseal(signature, sealed []byte) ([]byte, error) {
	message := s.in.crypt(sealed)
	if !hmac.Equal(signature, s.in.sign(message)) {
		return nil, errSignature
	}
	return message, nil
}

// An ntlmStream is one direction of a connection. Its cipher runs on from each
// message to its signature and to the next message.
type ntlmStream struct {
	cipher     *rc4.Cipher
	signingKey []byte
	sequence   uint32
}

func newNTLMStream(sessionKey []byte, direction string) *ntlmStream {
	derive := func(purpose string) []byte {
		key := md5.Sum(slices.Concat(sessionKey, []byte("session key to "+direction+" "+purpose+" key magic constant\x00")))
		return key[:]
	}
	cipher, _ := rc4.NewCipher(derive("sealing")) // fails only on a key's size
	return &ntlmStream{cipher: cipher, signingKey: derive("signing")}
}

func (s *ntlmStream) crypt(data []byte) []byte {
	result := make([]byte, len(data))
	s.cipher.XORKeyStream(result, data)
	return result
}

func (s *ntlmStream) sign(message []byte) []byte {
	version, sequence := []byte{1, 0, 0, 0}, little.AppendUint32(nil, s.sequence)
	s.sequence++
	return slices.Concat(version, s.crypt(hmacMD5(s.signingKey, sequence, message)[:8]), sequence)
}

func hmacMD5(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(md5.New, key)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}
