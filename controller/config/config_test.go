package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"jobmon/internal/secret"
	"jobmon/readiness"
)

func loadSample(t *testing.T) *Config {
	t.Helper()
	config, err := Load("testdata/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestLoad(t *testing.T) {
	dir, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	pve := Hypervisor{
		Type: TypeProxmox, URL: "https://pve.example:8006",
		TokenRef: secret.Ref("file:" + filepath.Join(dir, "pve.token")), CAFile: filepath.Join(dir, "pve-root-ca.pem"),
	}
	rackB := pve
	rackB.Node = "rack-b"
	want := &Config{
		Notifications: Notifications{Webhook: "https://chat.example/hooks/lab", Desktop: true},
		Hosts: []Host{
			{
				Name: "web-2", Address: "ci@192.0.2.12", Groups: []string{"web", "lab"}, SSHConfig: filepath.Join(dir, "ssh_config"),
				SudoPasswordRef: "env:LAB_SUDO", Ready: []string{"tcp:443", "guest-agent"}, VM: &VM{Shared: "pve", Hypervisor: rackB, VMID: 102},
			},
			{Name: "web-1", Address: "web-1", Groups: []string{"web", "lab"}, VM: &VM{Shared: "pve", Hypervisor: pve, VMID: 101}},
			{
				Name: "dc", Address: "winrms://Administrator@dc.example", Groups: []string{"lab"}, Auth: "ntlm",
				CAFile: filepath.Join(dir, "lab-ca.pem"), PasswordRef: secret.Ref("file:" + filepath.Join(dir, "dc.password")),
				VM: &VM{Type: TypeLibvirt, URI: "qemu:///system", Domain: "dc"},
			},
			{Name: "box", Address: "box", VM: &VM{Type: TypeCommand, Command: []string{"./vm-running"}, Domain: "Box 1", Dir: dir}},
			{Name: "bare", Address: "bare"},
		},
	}
	config := loadSample(t)
	stored, err := json.Marshal(config)
	if err != nil || !reflect.DeepEqual(config, want) {
		t.Fatalf("got %s, %v", stored, err)
	}
	var restored *Config
	if err := json.Unmarshal(stored, &restored); err != nil || !reflect.DeepEqual(restored, want) {
		t.Errorf("through JSON: got %+v, %v", restored, err)
	}
}

func TestMachine(t *testing.T) {
	hosts := loadSample(t).Hosts
	for i, want := range map[int]readiness.Machine{
		2: readiness.Libvirt{URI: "qemu:///system", Domain: "dc"},
		3: readiness.CommandMachine{Name: "Box 1", Dir: hosts[3].VM.Dir, Running: []string{"./vm-running"}},
		4: nil,
	} {
		if got, err := hosts[i].VM.Machine(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", hosts[i].Name, got, err)
		}
	}
	// The sample's token file does not exist, and that must not hide the host.
	machine, err := hosts[0].VM.Machine()
	if proxmox, ok := machine.(*readiness.Proxmox); err != nil || !ok || proxmox.VMID != 102 || proxmox.Node != "rack-b" {
		t.Errorf("got %#v, %v", machine, err)
	}
}

func TestAMissingFileIsEmpty(t *testing.T) {
	config, err := Load(filepath.Join(t.TempDir(), "none", FileName))
	if err != nil || !reflect.DeepEqual(config, &Config{}) {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestExpand(t *testing.T) {
	config := loadSample(t)
	for argument, want := range map[string]string{
		"@web":                    "web-2 web-1",
		"DC, @Lab,web-1":          "dc web-2 web-1",
		"local,ci@[::1]:22,local": "local ci@[::1]:22",
		`winrm://LAB\a b@c:5985`:  `winrm://LAB\a b@c:5985`,
		"@db":                     `no group "db": the groups in config.yaml are lab, web`,
		"a,,b":                    "a host is empty: look for a stray comma or an unset variable",
		"winrm://a:hunter2@b":     "an address must hold no password: use password_ref or JOBMON_PASSWORD",
		"winrm://a:hun,ter2@b":    "an address must hold no password: use password_ref or JOBMON_PASSWORD",
		"-oX":                     `"-oX" is not an address: write [user@]name[:port], or an ssh, winrm or winrms URL`,
	} {
		hosts, err := config.Expand(argument)
		var got []string
		for _, host := range hosts {
			got = append(got, host.Name)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", argument, got, want)
		}
	}
}

func TestFaults(t *testing.T) {
	const (
		host = "hosts:\n  a:\n    "
		vm   = host + "vm:\n      "
		pve  = "hypervisors:\n  p:\n    type: proxmox\n    token_ref: env:T\n    "
	)
	for text, want := range map[string]string{
		host + "password: hunter2":                          `3: unknown key "password" in a`,
		host + "password_ref: hunter2":                      "3: password_ref: a secret is given by reference",
		host + "address: ssh://u:hunter2@h":                 "3: host a: an address must hold no password",
		host + "address: telnet://h":                        `3: host a: unknown scheme "telnet"`,
		host + "auth: ntlm":                                 "3: host a: auth is only for",
		host + "address: winrm://u@h\n    auth: magic":      "4: host a: auth must be",
		host + "address: winrm://u@h\n    ca_file: x":       "4: host a: ca_file is only for a winrms://",
		host + "address: winrms://u@h\n    fingerprint: ab": "4: host a: fingerprint: write the certificate's SHA-256",
		host + "groups: [x, a b]":                           `3: host a: group "a b"`,
		host + "ready:\n    - ssh\n    - tcp:0":             "5: host a: tcp probe:",
		host + "ready: [vm]":                                "3: host a: vm probe: this host has no vm",
		host + "ready: [wsman]":                             "3: host a: wsman probe: this host's login is ssh",
		host + "ready: ['http://u:hunter2@h']":              "3: host a: http probe: the URL holds credentials",
		"hosts:\n  a:\n  A:":                                "3: host A: its name differs from a only in case",
		"hosts:\n  a,b:":                                    "2: host a,b: a name must",
		vm + "vmid: 101":                                    "3: host a: type must be",
		vm + "hypervisor: p":                                `4: host a: "p" is not under hypervisors`,
		vm + "type: libvirt":                                "3: host a: type libvirt needs uri",
		vm + "type: libvirt\n      url: x":                  "5: host a: url is for type proxmox, not libvirt",
		vm + "{type: libvirt, uri: x, vmid: 101}":           "4: host a: type libvirt takes a domain",
		vm + "{type: libvirt, uri: 'q://u:hunter2@h/'}":     "4: host a: uri must hold no password",
		pve + "url: http://pve.example":                     "5: hypervisor p: url: the token would cross the network in the clear",
		pve + "url: pve:8006":                               "5: hypervisor p: url: write a URL",
		pve + "url: https://p\n" + vm + "hypervisor: p":     "8: host a: type proxmox needs a vmid",

		pve + "url: https://p\n" + vm + "hypervisor: p\n      ca_file: x": "10: host a: ca_file belongs under hypervisor p",
		"notifications:\n  webhook: chat/hunter2":                         "2: webhook must be an http or https URL",
	} {
		path := filepath.Join(t.TempDir(), FileName)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		if err == nil || !strings.HasPrefix(err.Error(), path+":"+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDirs(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("JOBMON_HOME", "here")
	if configDir, stateDir, err := Dirs(); err != nil || configDir != filepath.Join(home, "here") || stateDir != configDir {
		t.Errorf("got %q, %q, %v", configDir, stateDir, err)
	}
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for xdg, want := range map[string]string{home: home, "relative": filepath.Join(home, ".local", "state")} {
		t.Setenv("XDG_STATE_HOME", xdg)
		if got, err := userStateDir("linux", ""); err != nil || got != want {
			t.Errorf("XDG_STATE_HOME=%s: got %q, %v", xdg, got, err)
		}
	}
}
