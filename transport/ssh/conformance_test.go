package ssh

import (
	"runtime"
	"testing"

	"jobmon/internal/lab"
	"jobmon/transport/transporttest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	puppet := transporttest.BuildPuppet(t, runtime.GOOS)
	run := func(t *testing.T, e *endpoint, proxy *lab.Proxy) {
		transporttest.Run(t, transporttest.Subject{
			Endpoint: impatient(e),
			Puppet:   puppet,
			Cut:      func() func() { proxy.Cut(); return func() {} },
			Silence:  func() func() { proxy.Silence(); return proxy.Recover },
		})
	}
	direct := func(t *testing.T, server *lab.SSHServer) {
		proxy := lab.NewProxy(t, server.Addr())
		run(t, openWith(t, server.Via(t, proxy.Port)), proxy)
	}
	for name, test := range map[string]func(*testing.T){
		"OpenSSH":  func(t *testing.T) { direct(t, openSSH(t)) },
		"Dropbear": func(t *testing.T) { direct(t, lab.Dropbear(t)) },
		"ProxyJump": func(t *testing.T) {
			server := openSSH(t)
			proxy := lab.NewProxy(t, server.Addr())
			run(t, openWith(t, server.Access, server.Via(t, proxy.Port).Stanza("hop"), "Host lab", "ProxyJump hop"), proxy)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
