package wsman

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

// The protocol named in a sealed message, for each authentication scheme (MS-WSMV 2.2.9.1).
var protocols = map[string]string{
	"Negotiate": "application/HTTP-SPNEGO-session-encrypted",
	"Kerberos":  "application/HTTP-Kerberos-session-encrypted",
}

const boundary = "Encrypted Boundary"

var sealedPreamble = regexp.MustCompile(`\A--` + boundary + "\r\n" +
	"\tContent-Type: ([^\r]+)\r\n" +
	"\tOriginalContent: type=application/soap\\+xml; ?charset=(?i:UTF-8); ?Length=([0-9]+)\r\n" +
	"--" + boundary + "\r\n" +
	"\tContent-Type: application/octet-stream\r\n")

func (s *Service) exchangeSealed(w http.ResponseWriter, r *http.Request, state *login, mediaType string, parameters map[string]string, body []byte) (int, error) {
	protocol := protocols[state.scheme]
	if !state.complete || mediaType != "multipart/encrypted" || parameters["protocol"] != protocol || parameters["boundary"] != boundary {
		return http.StatusBadRequest, fmt.Errorf("content type %q does not suit the login", r.Header.Get("Content-Type"))
	}
	request, err := s.unseal(state, body)
	if err != nil {
		return http.StatusBadRequest, err
	}
	status, reply := s.serveSOAP(r, request)
	sealed, err := s.acceptor.call(securityRequest{Operation: "wrap", Context: state.context, Data: reply})
	if err != nil {
		return http.StatusInternalServerError, err
	}
	body = fmt.Appendf(nil, "--%[1]s\r\n\tContent-Type: %s\r\n\tOriginalContent: type=%s;Length=%d\r\n"+
		"--%[1]s\r\n\tContent-Type: application/octet-stream\r\n", boundary, protocol, soapType, len(reply))
	body = binary.LittleEndian.AppendUint32(body, uint32(len(sealed.Header)))
	body = fmt.Appendf(body, "%s%s--%s--\r\n", sealed.Header, sealed.Data, boundary)
	return respond(w, status, fmt.Sprintf("multipart/encrypted;protocol=%q;boundary=%q", protocol, boundary), body)
}

func (s *Service) unseal(state *login, body []byte) ([]byte, error) {
	preamble := sealedPreamble.FindSubmatch(body)
	if preamble == nil || string(preamble[1]) != protocols[state.scheme] {
		return nil, errors.New("the sealed body's metadata is malformed")
	}
	payload, closed := bytes.CutSuffix(body[len(preamble[0]):], []byte("--"+boundary+"--\r\n"))
	if !closed || bytes.Contains(payload, []byte("--"+boundary)) {
		return nil, errors.New("the sealed body does not have exactly two parts")
	}
	if len(payload) < 4 || int(binary.LittleEndian.Uint32(payload)) > len(payload)-4 {
		return nil, errors.New("the signature is longer than the body")
	}
	split := 4 + binary.LittleEndian.Uint32(payload)
	plain, err := s.acceptor.call(securityRequest{Operation: "unwrap", Context: state.context, Header: payload[4:split], Data: payload[split:]})
	if err != nil {
		return nil, err
	}
	if strconv.Itoa(len(plain.Data)) != string(preamble[2]) {
		return nil, fmt.Errorf("the body has %d bytes, and says %s", len(plain.Data), preamble[2])
	}
	return plain.Data, nil
}
