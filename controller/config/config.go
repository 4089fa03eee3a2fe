// Package config reads config.yaml, and turns a HOST argument into hosts.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/internal/secret"
	"jobmon/internal/yamlfile"
)

// Config is the content of config.yaml. The zero value is an empty one.
type Config struct {
	// Hosts are in the order of the file.
	Hosts         []Host
	Notifications Notifications
	Advisor       Advisor
}

// Notifications says where monitors send their messages.
type Notifications struct {
	Webhook string `json:"webhook,omitempty" yaml:"webhook"`
	Desktop bool   `json:"desktop,omitempty" yaml:"desktop"`
}

type document struct {
	Hosts         map[string]Host       `yaml:"hosts"`
	Hypervisors   map[string]Hypervisor `yaml:"hypervisors"`
	Notifications Notifications         `yaml:"notifications"`
	Advisor       Advisor               `yaml:"advisor"`
}

// A fault is a mistake at a path of keys.
type fault struct {
	err  error
	path []any
}

func faultAt(key, format string, args ...any) *fault {
	return &fault{fmt.Errorf(format, args...), []any{key}}
}

func (f *fault) under(path ...any) *fault {
	f.path = append(path, f.path...)
	return f
}

// Load reads and checks a config.yaml. A missing file is an empty one. Paths in
// it are taken from its directory. No secret and no other file is read yet.
func Load(path string) (*Config, error) {
	var content document
	file, err := yamlfile.Read(path, &content)
	if errors.Is(err, fs.ErrNotExist) {
		return &Config{}, nil
	}
	if err != nil {
		return nil, err
	}
	config, mistake := content.build(filepath.Dir(secret.AbsolutePath(".", path)), file.Keys("hosts"))
	if mistake != nil {
		return nil, file.At(mistake.err, mistake.path...)
	}
	return config, nil
}

func (d document) build(dir string, hostNames []string) (*Config, *fault) {
	for _, name := range slices.Sorted(maps.Keys(d.Hypervisors)) {
		if mistake := d.Hypervisors[name].check(); mistake != nil {
			mistake.err = fmt.Errorf("hypervisor %s: %w", name, mistake.err)
			return nil, mistake.under("hypervisors", name)
		}
	}
	if mistake := d.Advisor.complete(dir); mistake != nil {
		return nil, mistake.under("advisor")
	}
	d.Notifications.Webhook = strings.TrimSpace(d.Notifications.Webhook)
	config := &Config{Notifications: d.Notifications, Advisor: d.Advisor}
	names := map[string]string{}
	for _, name := range hostNames {
		host := d.Hosts[name]
		host.Name = name
		mistake := host.complete(dir, d.Hypervisors)
		if other, taken := names[strings.ToLower(name)]; taken {
			mistake = &fault{err: fmt.Errorf("its name differs from %s only in case", other)}
		}
		if mistake != nil {
			mistake.err = fmt.Errorf("host %s: %w", name, mistake.err)
			return nil, mistake.under("hosts", name)
		}
		names[strings.ToLower(name)] = name
		config.Hosts = append(config.Hosts, host)
	}
	// The URL is not shown, because its path is often a secret.
	if webhook := config.Notifications.Webhook; webhook != "" && webURL(webhook) == nil {
		return nil, faultAt("webhook", "webhook must be an http or https URL with no user or password").under("notifications")
	}
	return config, nil
}
