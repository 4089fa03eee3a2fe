package config

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"jobmon/internal/secret"
	"jobmon/readiness"
)

// The types of hypervisor.
const (
	TypeProxmox = "proxmox"
	TypeLibvirt = "libvirt"
	TypeCommand = "command"
)

// A Hypervisor holds the settings that VMs can share.
type Hypervisor struct {
	Type string `json:"type" yaml:"type"`

	URL         string     `json:"url,omitempty"         yaml:"url"`
	Node        string     `json:"node,omitempty"        yaml:"node"`
	TokenRef    secret.Ref `json:"token_ref,omitempty"   yaml:"token_ref"`
	CAFile      string     `json:"ca_file,omitempty"     yaml:"ca_file"`
	Fingerprint string     `json:"fingerprint,omitempty" yaml:"fingerprint"`

	URI string `json:"uri,omitempty" yaml:"uri"`

	Command      []string `json:"command,omitempty"       yaml:"command"`
	AgentCommand []string `json:"agent_command,omitempty" yaml:"agent_command"`
}

// A VM binds a host to its virtual machine.
type VM struct {
	// Shared names the entry of hypervisors: that Hypervisor was copied from.
	Shared     string `json:"hypervisor,omitempty" yaml:"hypervisor"`
	Hypervisor `yaml:",inline"`
	VMID       int `json:"vmid,omitempty" yaml:"vmid"`
	// Domain is the VM's name, for libvirt or a command.
	Domain string `json:"domain,omitempty" yaml:"domain"`
	// Dir is a command's working directory.
	Dir string `json:"dir,omitempty"`
}

// Machine returns a reader of the VM, or nil for a nil VM. The token is read at
// first use, so a missing one makes only the hypervisor unreadable.
func (v *VM) Machine() (readiness.Machine, error) {
	if v == nil {
		return nil, nil
	}
	switch v.Type {
	case TypeProxmox:
		return &readiness.Proxmox{
			URL: v.URL, VMID: v.VMID, Node: v.Node, Token: v.TokenRef.Resolve,
			CAFile: v.CAFile, Fingerprint: v.Fingerprint,
		}, nil
	case TypeLibvirt:
		return readiness.Libvirt{URI: v.URI, Domain: v.Domain}, nil
	case TypeCommand:
		return readiness.CommandMachine{Name: v.Domain, Dir: v.Dir, Running: v.Command, Agent: v.AgentCommand}, nil
	}
	return nil, fmt.Errorf("unknown type of hypervisor %q", v.Type)
}

// A setting is one key of a hypervisor, and the type that it belongs to.
type setting struct {
	key, owner    string
	set, required bool
}

func (h Hypervisor) settings() []setting {
	return []setting{
		{"url", TypeProxmox, h.URL != "", true},
		{"token_ref", TypeProxmox, h.TokenRef != "", true},
		{"node", TypeProxmox, h.Node != "", false},
		{"ca_file", TypeProxmox, h.CAFile != "", false},
		{"fingerprint", TypeProxmox, h.Fingerprint != "", false},
		{"uri", TypeLibvirt, h.URI != "", true},
		{"command", TypeCommand, len(h.Command) > 0, true},
		{"agent_command", TypeCommand, len(h.AgentCommand) > 0, false},
	}
}

func (h Hypervisor) check() *fault {
	kind := strings.ToLower(h.Type)
	if kind != TypeProxmox && kind != TypeLibvirt && kind != TypeCommand {
		return faultAt("type", "type must be proxmox, libvirt or command")
	}
	for _, s := range h.settings() {
		switch {
		case s.set && s.owner != kind:
			return faultAt(s.key, "%s is for type %s, not %s", s.key, s.owner, kind)
		case !s.set && s.required && s.owner == kind:
			return faultAt(s.key, "type %s needs %s", kind, s.key)
		}
	}
	switch kind {
	case TypeProxmox:
		if _, err := readiness.ParseProxmoxURL(h.URL); err != nil {
			return faultAt("url", "url: %w", err)
		}
	case TypeLibvirt:
		address, err := url.Parse(h.URI)
		if err != nil {
			return faultAt("uri", "uri: write one such as qemu:///system")
		}
		if _, hasPassword := address.User.Password(); hasPassword {
			return faultAt("uri", "uri must hold no password")
		}
	}
	return checkTrust(h.CAFile, h.Fingerprint)
}

func (v *VM) complete(dir, hostName string, hypervisors map[string]Hypervisor) *fault {
	if v.Shared != "" {
		if mistake := v.share(hypervisors); mistake != nil {
			return mistake
		}
	}
	if mistake := v.check(); mistake != nil {
		return mistake
	}
	v.Type = strings.ToLower(v.Type)
	switch proxmox := v.Type == TypeProxmox; {
	case proxmox && (v.VMID < 100 || v.VMID > 999_999_999):
		return faultAt("vmid", "type proxmox needs a vmid from 100 to 999999999")
	case proxmox && v.Domain != "":
		return faultAt("domain", "type proxmox takes a vmid, not a domain")
	case !proxmox && v.VMID != 0:
		return faultAt("vmid", "type %s takes a domain, not a vmid", v.Type)
	case !proxmox:
		v.Domain = cmp.Or(v.Domain, hostName)
	}
	if v.Type == TypeCommand {
		v.Dir = dir
	}
	v.TokenRef, v.CAFile = v.TokenRef.Absolute(dir), secret.AbsolutePath(dir, v.CAFile)
	return nil
}

// share copies the named hypervisor's settings. Only the node is the VM's own.
func (v *VM) share(hypervisors map[string]Hypervisor) *fault {
	shared, known := hypervisors[v.Shared]
	if !known {
		return faultAt("hypervisor", "%q is not under hypervisors", v.Shared)
	}
	for _, s := range append(v.settings(), setting{key: "type", set: v.Type != ""}) {
		if s.set && s.key != "node" {
			return faultAt(s.key, "%s belongs under hypervisor %s", s.key, v.Shared)
		}
	}
	shared.Node = cmp.Or(v.Node, shared.Node)
	v.Hypervisor = shared
	return nil
}
