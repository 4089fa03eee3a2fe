package readiness

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const proxmoxToken = "watch@pve!jobmon=3f6c1b0e-hunter2"

// A proxmoxGuest is VM 101, in the terms of the API's replies.
type proxmoxGuest struct{ node, status, tasks, agentFault string }

// proxmoxFault answers as pveproxy does, with the cause in the status line.
func proxmoxFault(w http.ResponseWriter, code int, reason string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: 13\r\n\r\n{\"data\":null}", code, reason)
}

func proxmoxServer(t *testing.T, guest *atomic.Pointer[proxmoxGuest]) *httptest.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api2/json/cluster/resources", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":"lxc/100","vmid":100,"type":"lxc","node":"c"},{"id":"qemu/101","vmid":101,"type":"qemu","node":%q}]}`, guest.Load().node)
	})
	routes.HandleFunc("GET /api2/json/nodes/{node}/tasks", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"total":1,"data":[%s]}`, guest.Load().tasks)
	})
	routes.HandleFunc("GET /api2/json/nodes/c/lxc/100/status/current", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":{"vmid":100,"type":"lxc","status":"running"}}`)
	})
	routes.HandleFunc("GET /api2/json/nodes/{node}/qemu/101/status/current", func(w http.ResponseWriter, r *http.Request) {
		if node := r.PathValue("node"); node != guest.Load().node {
			proxmoxFault(w, 500, "Configuration file 'nodes/"+node+"/qemu-server/101.conf' does not exist")
			return
		}
		fmt.Fprintf(w, `{"data":{"vmid":101,"ha":{"managed":0},%s}}`, guest.Load().status)
	})
	routes.HandleFunc("POST /api2/json/nodes/{node}/qemu/101/agent/ping", func(w http.ResponseWriter, _ *http.Request) {
		switch fault := guest.Load().agentFault; {
		case strings.HasPrefix(fault, "Permission"):
			proxmoxFault(w, 403, fault)
		case fault != "":
			proxmoxFault(w, 500, fault)
		default:
			fmt.Fprint(w, `{"data":{"result":{}}}`)
		}
	})
	return tlsServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "PVEAPIToken="+proxmoxToken {
			proxmoxFault(w, 401, "invalid token value! "+got)
			return
		}
		routes.ServeHTTP(w, r)
	}))
}

func pinnedProxmox(server *httptest.Server) *Proxmox {
	return &Proxmox{
		URL: server.URL + "/", VMID: 101, Token: func() (string, error) { return proxmoxToken, nil },
		Fingerprint: strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(server.Certificate().Raw)), " ", ":"),
	}
}

const proxmoxRunning = `"status":"running","qmpstatus":"running","uptime":90`

func TestProxmoxStates(t *testing.T) {
	t.Parallel()
	var guest atomic.Pointer[proxmoxGuest]
	machine := pinnedProxmox(proxmoxServer(t, &guest))
	running := MachineState{Running: true, Summary: "VM 101 running", Uptime: 90 * time.Second}
	for _, c := range []struct {
		guest proxmoxGuest
		want  MachineState
	}{
		{proxmoxGuest{node: "a", status: proxmoxRunning}, running},
		{proxmoxGuest{node: "b", status: proxmoxRunning, tasks: `{"type":"vncproxy","id":"101","status":"RUNNING"}`}, running},
		{proxmoxGuest{node: "b", status: `"status":"running","qmpstatus":"paused"`}, MachineState{Summary: "VM 101 paused"}},
		{proxmoxGuest{node: "b", status: `"status":"running","qmpstatus":"io-error"`}, MachineState{Summary: "VM 101 io-error"}},
		{
			proxmoxGuest{node: "b", status: `"status":"stopped","qmpstatus":"stopped","uptime":0`, tasks: `{"type":"qmreboot","id":"101","status":"RUNNING"}`},
			MachineState{Summary: "VM 101 stopped, restarting", Restarting: true},
		},
	} {
		guest.Store(&c.guest)
		if got, err := machine.State(t.Context()); err != nil || got != c.want {
			t.Errorf("%+v: got %+v, %v", c.guest, got, err)
		}
	}
	for fault, want := range map[string]Outcome{
		"":                                Pass,
		"QEMU guest agent is not running": No,
		"No QEMU guest agent configured":  No,
		"VM 101 is not running":           No,
		"hostname lookup 'b' failed":      Unreadable,
		"Permission check failed (/vms/101, VM.GuestAgent.Audit)": Unreadable,
	} {
		guest.Store(&proxmoxGuest{node: "b", agentFault: fault})
		if got := agentResult(machine.PingAgent(t.Context())); got.Outcome != want || !strings.Contains(got.Summary, fault) {
			t.Errorf("%q: got %+v", fault, got)
		}
	}
}

func TestProxmoxSettings(t *testing.T) {
	t.Parallel()
	var guest atomic.Pointer[proxmoxGuest]
	guest.Store(&proxmoxGuest{node: "a", status: proxmoxRunning})
	server := proxmoxServer(t, &guest)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, server.Certificate().Raw, 0o600); err != nil {
		t.Fatal(err)
	}
	token := func(text string) func(*Proxmox) {
		return func(p *Proxmox) { p.Token = func() (string, error) { return text, nil } }
	}
	for want, change := range map[string]func(*Proxmox){
		"pass VM 101 running":         func(p *Proxmox) { p.Fingerprint, p.CAFile, p.Node = "", authority, "wrong" },
		"pass VM 100 running":         func(p *Proxmox) { p.VMID = 100 },
		"no such VM":                  func(p *Proxmox) { p.VMID = 102 },
		"unknown authority":           func(p *Proxmox) { p.Fingerprint = "" },
		"not the configured one":      func(p *Proxmox) { p.Fingerprint = strings.Repeat("0", 64) },
		"HTTP 401: invalid token":     token("a@pve!b=hunter2"),
		"form USER@REALM!NAME=SECRET": token("hunter2"),
	} {
		machine := pinnedProxmox(server)
		change(machine)
		result := machineResult(machine.State(t.Context()))
		got := string(result.Outcome) + " " + result.Summary
		if result.Outcome == No || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProxmoxReadsARefusedTokenAgain(t *testing.T) {
	t.Parallel()
	var guest atomic.Pointer[proxmoxGuest]
	guest.Store(&proxmoxGuest{node: "a", status: proxmoxRunning})
	machine, token := pinnedProxmox(proxmoxServer(t, &guest)), "watch@pve!jobmon=old"
	machine.Token = func() (string, error) { return token, nil }
	for _, want := range []Outcome{Unreadable, Pass} {
		if got := machineResult(machine.State(t.Context())); got.Outcome != want {
			t.Errorf("got %+v, want %s", got, want)
		}
		token = proxmoxToken
	}
}
