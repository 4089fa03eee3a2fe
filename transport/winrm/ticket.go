package winrm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"jobmon/transport"
)

const (
	// ticketReuse spares the KDC a visit for each connection of a burst.
	ticketReuse = time.Minute

	kinitAdvice = "run kinit with KRB5CCNAME naming a FILE: cache, or " + passwordAdvice
)

// A ticket admits one client to the host's WinRM service.
type ticket struct {
	ticket  messages.Ticket
	key     types.EncryptionKey
	client  types.PrincipalName
	realm   string
	fetched time.Time
}

// tickets is what an endpoint remembers of Kerberos.
type tickets struct {
	recent atomic.Pointer[ticket]
	// fromCache keeps an expired cache from starting a prompt in mid-session.
	fromCache atomic.Bool
}

// needPassword prefers a configured password to the credential cache, and the
// cache to a prompt.
func (t *tickets) needPassword(user string, configured bool) bool {
	if user == "" || t.fromCache.Load() {
		return false
	}
	if configured {
		return true
	}
	_, err := readCache(user)
	return err != nil
}

func (d *destination) serviceName() string {
	return "HTTP/" + strings.ToLower(strings.TrimSuffix(d.host, "."))
}

// serviceTicket asks the KDC, with the password or else the credential cache.
func (e *endpoint) serviceTicket(ctx context.Context, password string) (*ticket, error) {
	if t := e.tickets.recent.Load(); t != nil && time.Since(t.fetched) < ticketReuse {
		return t, nil
	}
	t, err := transport.Await(ctx, func() (*ticket, error) { return e.fetchTicket(ctx, password) })
	if err != nil {
		if _, ok := errors.AsType[*transport.Error](err); !ok {
			err = unreachable("ask the KDC for a ticket: %w", err)
		}
		return nil, err
	}
	e.tickets.recent.Store(t)
	e.tickets.fromCache.Store(password == "")
	return t, nil
}

func (e *endpoint) fetchTicket(ctx context.Context, password string) (t *ticket, err error) {
	defer recoverMalformed(&err)
	settings, err := readKerberosConfig()
	if err != nil {
		return nil, hostError(transport.Config, "KRB5_CONFIG names the file", "read the Kerberos settings: %w", err)
	}
	var session *client.Client
	if password == "" {
		session, err = cachedSession(e.user, settings)
	} else {
		session, err = e.passwordSession(ctx, password, settings)
	}
	if err != nil {
		return nil, err
	}
	// Left alive, the library would send the password again by itself.
	defer session.Destroy()

	t = &ticket{client: session.Credentials.CName(), realm: session.Credentials.Realm(), fetched: time.Now()}
	if t.ticket, t.key, err = session.GetServiceTicket(e.serviceName()); err != nil {
		return nil, kdcError("get a Kerberos ticket for "+e.serviceName(), err)
	}
	return t, nil
}

func (e *endpoint) passwordSession(ctx context.Context, password string, settings *config.Config) (*client.Client, error) {
	name, realm := splitPrincipal(e.user)
	if realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm); realm == "" {
		return nil, hostError(transport.Config, "write the user as user@REALM", "the Kerberos realm of %s is not known", e.user)
	}
	// Active Directory does not answer the library's FAST probe as it expects.
	session := client.NewWithPassword(name, realm, password, settings, client.DisablePAFXFAST(true))
	return session, e.passwords.try(ctx, password, func() error {
		err := session.Login()
		switch {
		case err == nil:
			return nil
		case mentions(err, "KDC_ERR_PREAUTH_FAILED", "KRB_AP_ERR_BAD_INTEGRITY", "error decrypting EncPart of AS_REP"):
			return passwordRejected("check the password", "the KDC rejected the password of %s@%s", name, realm)
		default:
			return kdcError(fmt.Sprintf("log in to Kerberos as %s@%s", name, realm), err)
		}
	})
}

func cachedSession(user string, settings *config.Config) (*client.Client, error) {
	var session *client.Client
	cache, err := readCache(user)
	if err == nil {
		session, err = client.NewFromCCache(cache, settings, client.DisablePAFXFAST(true))
	}
	if err != nil {
		return nil, hostError(transport.Auth, kinitAdvice, "read the Kerberos credential cache: %w", err)
	}
	return session, nil
}

// splitPrincipal reads user@realm and DOMAIN\user. A NetBIOS domain, which has
// no dot, is not the name of a realm.
func splitPrincipal(user string) (name, realm string) {
	if domain, name, ok := strings.Cut(user, `\`); ok {
		if !strings.Contains(strings.Trim(domain, "."), ".") {
			domain = ""
		}
		return name, strings.ToUpper(domain)
	}
	name, realm, _ = strings.Cut(user, "@")
	return name, strings.ToUpper(realm)
}

// readCache returns the credential cache if it holds a live ticket of that
// user, or of anybody if the user is "".
func readCache(user string) (cache *credentials.CCache, err error) {
	defer recoverMalformed(&err)
	path := cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	if cache, err = credentials.LoadCCache(strings.TrimPrefix(path, "FILE:")); err != nil {
		return nil, err
	}
	name, realm := splitPrincipal(user)
	owner, ownerRealm := cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()
	if !strings.EqualFold(cmp.Or(name, owner), owner) || !strings.EqualFold(cmp.Or(realm, ownerRealm), ownerRealm) {
		return nil, fmt.Errorf("%s belongs to %s@%s", path, owner, ownerRealm)
	}
	granting, ok := cache.GetEntry(types.PrincipalName{NameString: []string{"krbtgt", ownerRealm}})
	if !ok || time.Now().After(granting.EndTime) {
		return nil, fmt.Errorf("%s holds no ticket that is still valid", path)
	}
	return cache, nil
}

func readKerberosConfig() (*config.Config, error) {
	named := os.Getenv("KRB5_CONFIG")
	content, err := os.ReadFile(cmp.Or(named, "/etc/krb5.conf"))
	if err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	// MIT Kerberos looks for KDCs in DNS unless told not to; the library does not.
	const defaults = "[libdefaults]\ndns_lookup_kdc = true\n[end]\n\n"
	settings, err := config.NewFromString(defaults + strings.TrimPrefix(string(content), "\ufeff"))
	if _, ok := errors.AsType[config.UnsupportedDirective](err); ok {
		return settings, nil
	}
	return settings, err
}

func kdcError(tried string, err error) error {
	kind, advice := transport.Auth, ""
	cause, _ := errors.AsType[krberror.Krberror](err)
	switch {
	case cause.RootCause == krberror.NetworkingError, mentions(err, "KDC_ERR_SVC_UNAVAILABLE"):
		kind, advice = transport.Unreachable, "check the realm's kdc in the file that KRB5_CONFIG names"
	case mentions(err, "KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		advice = "use the host's full DNS name, not an address or alias"
	case mentions(err, "KRB_AP_ERR_SKEW"):
		advice = "set this machine's clock"
	case mentions(err, "KDC_ERR_CLIENT_REVOKED", "KDC_ERR_KEY_EXPIRED"):
		advice = "the account is locked, disabled or expired"
	}
	return hostError(kind, advice, "%s: %s", tried, transport.OneLine(err.Error()))
}

// mentions looks for the names of error codes. The library keeps a KDC's code
// only as text, which is its own and not translated.
func mentions(err error, names ...string) bool {
	for _, name := range names {
		if strings.Contains(err.Error(), name) {
			return true
		}
	}
	return false
}
