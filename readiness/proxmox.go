package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// Proxmox is a guest of Proxmox VE, read through its API.
type Proxmox struct {
	// URL is the server's, as in https://pve.example:8006.
	URL  string
	VMID int
	// Node is where to look first. The cluster is asked if it is empty or wrong.
	Node string
	// Token returns the API token: USER@REALM!NAME=SECRET.
	Token func() (string, error)
	// CAFile or Fingerprint replaces the system's trusted certificates.
	CAFile, Fingerprint string

	mu      sync.Mutex
	session *pending[*proxmoxSession]
	place   proxmoxPlace
}

// A proxmoxPlace is the node that holds a guest, and its kind: qemu or lxc.
type proxmoxPlace struct{ node, kind string }

// State implements Machine.
func (p *Proxmox) State(ctx context.Context) (MachineState, error) {
	status, place, err := p.askGuest(ctx, http.MethodGet, "status/current")
	// status is that of the QEMU process, which also runs while the VM is paused.
	word := status.Get("status").Str
	if word == "running" {
		word = cmp.Or(status.Get("qmpstatus").Str, word)
	}
	if err == nil && word == "" {
		err = errors.New("the reply has no status")
	}
	if err != nil {
		return MachineState{}, fmt.Errorf("read VM %d from Proxmox VE: %w", p.VMID, err)
	}
	state := MachineState{
		Running:    word == "running",
		Summary:    fmt.Sprintf("VM %d %s", p.VMID, word),
		Uptime:     time.Duration(status.Get("uptime").Int()) * time.Second,
		Restarting: p.rebootUnderWay(ctx, place),
	}
	if state.Restarting {
		state.Summary += ", restarting"
	}
	return state, nil
}

// rebootUnderWay looks for a reboot task. A token without Sys.Audit on the node
// sees only its own tasks, so false proves nothing.
func (p *Proxmox) rebootUnderWay(ctx context.Context, place proxmoxPlace) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	tasks, _ := p.ask(ctx, http.MethodGet, fmt.Sprintf("/nodes/%s/tasks?source=active&vmid=%d", url.PathEscape(place.node), p.VMID))
	for _, task := range tasks.Array() {
		kind := task.Get("type").Str
		if (kind == "qmreboot" || kind == "vzreboot") && task.Get("id").String() == strconv.Itoa(p.VMID) && !task.Get("endtime").Exists() {
			return true
		}
	}
	return false
}

// PingAgent implements Machine.
func (p *Proxmox) PingAgent(ctx context.Context) error {
	reply, _, err := p.askGuest(ctx, http.MethodPost, "agent/ping")
	if refusal, ok := errors.AsType[*proxmoxError](err); ok && refusal.code == http.StatusInternalServerError {
		for _, sign := range []string{"not running", "guest agent", "guest-ping"} {
			if strings.Contains(refusal.message, sign) {
				return fmt.Errorf("%w: %s", ErrAgentDown, refusal.message)
			}
		}
	}
	if err == nil && !reply.IsObject() {
		err = errors.New("the reply has no result")
	}
	if err != nil {
		return fmt.Errorf("ping the agent of VM %d through Proxmox VE: %w", p.VMID, err)
	}
	return nil
}

// askGuest calls one of the guest's endpoints, wherever it has migrated to.
func (p *Proxmox) askGuest(ctx context.Context, method, endpoint string) (gjson.Result, proxmoxPlace, error) {
	ask := func(place proxmoxPlace) (gjson.Result, error) {
		return p.ask(ctx, method, fmt.Sprintf("/nodes/%s/%s/%d/%s", url.PathEscape(place.node), url.PathEscape(place.kind), p.VMID, endpoint))
	}
	p.mu.Lock()
	known := cmp.Or(p.place, proxmoxPlace{p.Node, "qemu"})
	p.mu.Unlock()
	var firstErr error
	if known.node != "" {
		reply, err := ask(known)
		if refusal, ok := errors.AsType[*proxmoxError](err); !ok || refusal.code < http.StatusInternalServerError {
			return reply, known, err
		}
		firstErr = err
	}
	found, err := p.locate(ctx)
	if err != nil || found == known {
		return gjson.Result{}, known, cmp.Or(firstErr, err)
	}
	p.mu.Lock()
	p.place = found
	p.mu.Unlock()
	reply, err := ask(found)
	return reply, found, err
}

func (p *Proxmox) locate(ctx context.Context) (proxmoxPlace, error) {
	guests, err := p.ask(ctx, http.MethodGet, "/cluster/resources?type=vm")
	if err != nil {
		return proxmoxPlace{}, err
	}
	for _, guest := range guests.Array() {
		if guest.Get("vmid").Int() == int64(p.VMID) && guest.Get("node").Str != "" {
			return proxmoxPlace{guest.Get("node").Str, guest.Get("type").Str}, nil
		}
	}
	return proxmoxPlace{}, errors.New("the cluster has no such VM, or the token lacks VM.Audit on it")
}
