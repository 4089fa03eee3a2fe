package winrm

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// The framing of a sealed message, from MS-WSMV 2.2.9.1.1. It resembles MIME,
// but has no blank lines and always exactly two parts, however long the message.
const (
	sealProtocol      = "application/HTTP-SPNEGO-session-encrypted"
	sealedContentType = `multipart/encrypted;protocol="` + sealProtocol + `";boundary="Encrypted Boundary"`
	sealBoundary      = "--Encrypted Boundary"
	sealDataHeader    = "Content-Type: application/octet-stream\r\n"
)

var (
	errFraming   = errors.New("the sealed reply is malformed")
	errSignature = errors.New("the sealed reply has a wrong signature")
)

// A sealer encrypts and signs the messages of one connection, in order.
type sealer interface {
	seal(message []byte) (signature, sealed []byte, err error)
	unseal(signature, sealed []byte) ([]byte, error)
}

func sealBody(s sealer, message []byte) ([]byte, error) {
	signature, sealed, err := s.seal(message)
	if err != nil {
		return nil, err
	}
	body := fmt.Appendf(make([]byte, 0, len(sealed)+512),
		"%[1]s\r\n\tContent-Type: %[2]s\r\n\tOriginalContent: type=%[3]s;Length=%[4]d\r\n%[1]s\r\n\t%[5]s",
		sealBoundary, sealProtocol, soapContentType, len(message), sealDataHeader)
	body = little.AppendUint32(body, uint32(len(signature)))
	body = append(append(body, signature...), sealed...)
	return append(body, sealBoundary+"--\r\n"...), nil
}

// unsealBody finds the end of the ciphertext by its length, since it may hold
// anything, a boundary included.
func unsealBody(s sealer, body []byte) ([]byte, error) {
	metadata, data, _ := bytes.Cut(body, []byte(sealDataHeader))
	_, lengthText, _ := bytes.Cut(metadata, []byte("Length="))
	lengthText, _, _ = bytes.Cut(lengthText, []byte("\r\n"))
	length, err := strconv.ParseUint(string(lengthText), 10, 32)
	if err != nil || len(data) < 4 {
		return nil, errFraming
	}
	split, data := uint64(little.Uint32(data)), data[4:]
	end := split + length
	if end > uint64(len(data)) || string(bytes.TrimSpace(data[end:])) != sealBoundary+"--" {
		return nil, errFraming
	}
	return s.unseal(data[:split], data[split:end])
}
