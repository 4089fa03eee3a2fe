package wsman

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"jobmon/internal/lab/windows/guest"
)

const soapType = "application/soap+xml;charset=UTF-8"

// login is the state of authentication on one TCP connection.
type login struct {
	context  int64
	scheme   string
	pending  bool // between two legs of a handshake
	complete bool
}

type loginKey struct{}

// errContinue means that the handshake needs another leg.
var errContinue = errors.New("the handshake goes on")

func (s *Service) serveHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Server", "Microsoft-HTTPAPI/2.0")
	status, err := s.exchange(w, r)
	if err == nil {
		return
	}
	if !errors.Is(err, errContinue) {
		s.mu.Lock()
		s.stats.LastRejection = fmt.Sprintf("%d: %v", status, err)
		s.mu.Unlock()
		w.Header().Set("Connection", "close")
		if status == http.StatusUnauthorized {
			w.Header()["Www-Authenticate"] = []string{"Negotiate", "Kerberos"}
			if s.settings().Basic {
				w.Header().Add("WWW-Authenticate", `Basic realm="WSMAN"`)
			}
		}
	}
	w.WriteHeader(status)
}

// exchange writes a reply, or returns the status and reason with which to refuse.
func (s *Service) exchange(w http.ResponseWriter, r *http.Request) (int, error) {
	limit := int64(s.settings().MaxEnvelopeSizeKB) << 10
	body, err := io.ReadAll(io.LimitReader(r.Body, limit))
	excess, _ := io.Copy(io.Discard, r.Body)
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	sealed := strings.HasPrefix(mediaType, "multipart/") && len(body) > 0
	switch {
	case err != nil:
		return http.StatusBadRequest, err
	case !strings.EqualFold(r.URL.Path, "/wsman"):
		return http.StatusNotFound, fmt.Errorf("nothing is at %s", r.URL.Path)
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, errors.New("the method is not POST")
	case strings.EqualFold(r.Header.Get("WSMANIDENTIFY"), "unauthenticated") && isIdentify(body):
		return respond(w, http.StatusOK, soapType, identifyReply(false))
	}

	exposed := r.TLS == nil && !sealed && len(body) > 0
	if _, _, basic := r.BasicAuth(); exposed || basic && r.TLS == nil {
		s.count(&s.stats.ClearText)
	}
	state := r.Context().Value(loginKey{}).(*login)
	switch err := s.authenticate(w, r, state); {
	case err != nil:
		return http.StatusUnauthorized, err
	case exposed:
		return http.StatusUnauthorized, errors.New("the body is not sealed, and AllowUnencrypted is off")
	case excess > 0:
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the request is %d bytes over MaxEnvelopeSizekb", excess)
	case len(body) == 0:
		return respond(w, http.StatusOK, "", nil)
	case sealed:
		return s.exchangeSealed(w, r, state, mediaType, parameters, body)
	case mediaType != "application/soap+xml":
		return http.StatusUnsupportedMediaType, fmt.Errorf("the content type is %q", mediaType)
	}
	status, reply := s.serveSOAP(r, body)
	return respond(w, status, soapType, reply)
}

func respond(w http.ResponseWriter, status int, contentType string, body []byte) (int, error) {
	if contentType != "" {
		w.Header().Set("Content-Type", contentType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
	return status, nil
}

func (s *Service) authenticate(w http.ResponseWriter, r *http.Request, state *login) error {
	scheme, encoded, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	var err error
	switch {
	case scheme == "" && state.complete:
		return nil
	case scheme == "Negotiate" || scheme == "Kerberos":
		err = s.negotiate(w, r, state, scheme, encoded)
	case scheme == "Basic" && r.TLS != nil && s.settings().Basic:
		if user, password, _ := r.BasicAuth(); !strings.EqualFold(user, guest.User) || password != s.password {
			err = errors.New("the user name or password is wrong")
		}
	default:
		return fmt.Errorf("the connection is not logged in, and scheme %q is not accepted", scheme)
	}
	if err == nil {
		s.count(&s.stats.Logins)
	} else if !errors.Is(err, errContinue) {
		s.count(&s.stats.FailedLogins)
	}
	return err
}

func (s *Service) negotiate(w http.ResponseWriter, r *http.Request, state *login, scheme, encoded string) error {
	request := securityRequest{Operation: "begin", Context: state.context}
	if state.pending {
		request.Operation = "continue"
	}
	if r.TLS != nil {
		request.Binding = s.binding
	}
	*state = login{context: state.context, scheme: scheme}
	var err error
	if request.Data, err = base64.StdEncoding.DecodeString(encoded); err != nil {
		return err
	}
	reply, err := s.acceptor.call(request)
	if err != nil {
		return err
	}
	if len(reply.Data) > 0 {
		w.Header().Set("WWW-Authenticate", scheme+" "+base64.StdEncoding.EncodeToString(reply.Data))
	}
	if state.pending = !reply.Complete; state.pending {
		return errContinue
	}
	if r.TLS != nil && !reply.Bound && s.settings().StrictChannelBinding {
		return errors.New("the login has no channel binding, and CbtHardeningLevel is Strict")
	}
	state.complete = true
	return nil
}
