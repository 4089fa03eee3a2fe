package winrm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const errTooLarge = httpStatus(http.StatusRequestEntityTooLarge)

// call sends the request once. After any error but a fault, the two ends may
// disagree about the connection's state.
func (l *link) call(ctx context.Context, r request) (*reply, error) {
	if err := l.host.passwords.rejection(l.basicPassword); err != nil {
		return nil, err
	}
	answer, err := l.postEnvelope(ctx, []byte(r.message.String()), max(silenceLimit, r.timeout+timeoutMargin))
	switch {
	case err != nil:
		return nil, unreachable("%s: %w", r.purpose, err)
	case answer.status == http.StatusUnauthorized && l.basicPassword != "":
		return nil, l.host.passwords.note(l.basicPassword, l.basicRefused(answer))
	case !answer.holdsEnvelope():
		return nil, statusError(r.purpose, answer.status)
	}
	parsed, err := parseReply(answer.body, r.answer)
	if f, ok := errors.AsType[*fault](err); ok {
		return nil, f.explain(r.purpose)
	}
	if err != nil {
		return nil, unreachable("%s: %w", r.purpose, err)
	}
	return parsed, nil
}

// postEnvelope seals the request and unseals the reply, unless TLS guards both.
func (l *link) postEnvelope(ctx context.Context, envelope []byte, patience time.Duration) (*response, error) {
	if l.host.https {
		return l.post(ctx, http.Header{"Content-Type": {soapContentType}}, envelope, patience)
	}
	body, err := sealBody(l.sealer, envelope)
	if err != nil {
		return nil, fmt.Errorf("seal the request: %w", err)
	}
	answer, err := l.post(ctx, http.Header{"Content-Type": {sealedContentType}}, body, patience)
	if err != nil || !answer.holdsEnvelope() {
		return answer, err
	}
	if !answer.hasType("multipart/encrypted") {
		return nil, errors.New("the reply is not sealed, so it cannot be trusted")
	}
	answer.body, err = unsealBody(l.sealer, answer.body)
	return answer, err
}

func (r *response) holdsEnvelope() bool {
	return r.status == http.StatusOK || len(r.body) > 0 && (r.hasType("application/soap+xml") || r.hasType("multipart/encrypted"))
}

func (r *response) hasType(mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(r.header.Get("Content-Type")), mediaType)
}
