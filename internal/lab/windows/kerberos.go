package windows

import (
	"bufio"
	"errors"
	"fmt"
)

const realm = "LAB.TEST"

// Kerberos is a realm with the host's account and password, and the service principals
// HTTP/ and WSMAN/ for localhost, lab-win and 127.0.0.1.
type Kerberos struct {
	Realm  string
	Config string // path of a krb5.conf, for KRB5_CONFIG
	Cache  string // path of a credential cache with the account's ticket, for KRB5CCNAME
}

const krb5Conf = `[libdefaults]
	default_realm = ` + realm + `
	dns_lookup_kdc = false
	dns_lookup_realm = false
	dns_canonicalize_hostname = false
	qualify_shortname = ""
	rdns = false
	udp_preference_limit = 1
[realms]
	` + realm + ` = {
		kdc = %s
	}
`

const kdcConf = `[realms]
	` + realm + ` = {
		database_name = /tmp/principal
		key_stash_file = /tmp/stash
		kdc_listen = %[1]s
		kdc_tcp_listen = %[1]s
		default_principal_flags = +preauth
	}
`

// kdcScript gets the account as $0, and its password on the first line of input.
const kdcScript = `export KRB5_CONFIG=/host/krb5.conf KRB5_KDC_PROFILE=/host/kdc.conf
read -r password
kdb5_util create -s -P "$password" >&2
{
	echo "addprinc -pw $password $0"
	for service in HTTP WSMAN; do for name in localhost lab-win 127.0.0.1; do
		echo "addprinc -randkey $service/$name"
		echo "ktadd -k /host/keytab $service/$name"
	done; done
} | kadmin.local >&2
krb5kdc >&2
echo "$password" | kinit.mit -c /host/ccache "$0" >&2
echo ready
cat`

// Kerberos starts MIT's key distribution centre at the first call. It stays up through reboots.
func (h *Host) Kerberos() (Kerberos, error) { return h.kerberos() }

func (h *Host) startKDC() (Kerberos, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	k := Kerberos{Realm: realm, Config: h.file("krb5.conf"), Cache: h.file("ccache")}
	var port int
	if err := errors.Join(h.reserve(&port),
		write(k.Config, fmt.Sprintf(krb5Conf, loopback(port))),
		write(h.file("kdc.conf"), fmt.Sprintf(kdcConf, loopback(port)))); err != nil {
		return k, err
	}
	kdc, err := h.sandbox.StartDaemon("kdc", "sh", "-ec", kdcScript, h.User)
	if err != nil {
		return k, err
	}
	h.closers = append(h.closers, kdc.Stop)
	fmt.Fprintln(kdc, h.Password)
	if _, err := bufio.NewReader(kdc).ReadString('\n'); err != nil {
		return k, kdc.Explain(fmt.Errorf("start the KDC: %w", err))
	}
	return k, nil
}
