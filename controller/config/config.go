// Package config reads config.yaml, and turns a HOST argument into hosts.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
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
	if webhook := d.Notifications.Webhook; webhook != "" {
		// The URL is not shown, because its path is often a secret.
		address, err := url.Parse(webhook)
		if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || address.User != nil {
			return nil, faultAt("webhook", "webhook must be an http or https URL with no user or password").under("notifications")
		}
	}
	return config, nil
}

// Expand returns the hosts that a HOST argument means: a configured name,
// @group, a plain address, or a comma-separated list of those. Each host comes
// once, in the order given. Names and groups match in any letter case.
func (c *Config) Expand(argument string) ([]Host, error) {
	if passwordWithComma(argument) {
		return nil, errPassword
	}
	var hosts []Host
	seen := map[string]bool{}
	for item := range strings.SplitSeq(argument, ",") {
		matches, err := c.match(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		for _, host := range matches {
			if !seen[host.Name] {
				seen[host.Name] = true
				hosts = append(hosts, host)
			}
		}
	}
	return hosts, nil
}

// passwordWithComma finds a URL whose password would be split into hosts and
// shown: one with a port that is no number, and an @ later on.
func passwordWithComma(argument string) bool {
	for rest, found := argument, true; found; {
		var item string
		item, rest, found = strings.Cut(rest, ",")
		_, authority, isURL := strings.Cut(item, "://")
		_, port, hasPort := strings.Cut(authority, ":")
		if isURL && hasPort && !strings.ContainsAny(authority, "@[") &&
			strings.Trim(port, "0123456789/ ") != "" && strings.Contains(rest, "@") {
			return true
		}
	}
	return false
}

func (c *Config) match(item string) ([]Host, error) {
	if group, isGroup := strings.CutPrefix(item, "@"); isGroup {
		return c.members(group)
	}
	for _, host := range c.Hosts {
		if strings.EqualFold(host.Name, item) {
			return []Host{host}, nil
		}
	}
	if err := checkAddress(item); err != nil {
		return nil, err
	}
	return []Host{{Name: item, Address: item}}, nil
}

func (c *Config) members(group string) ([]Host, error) {
	var members []Host
	var groups []string
	for _, host := range c.Hosts {
		if slices.ContainsFunc(host.Groups, func(name string) bool { return strings.EqualFold(name, group) }) {
			members = append(members, host)
		}
		groups = append(groups, host.Groups...)
	}
	switch {
	case len(members) > 0:
		return members, nil
	case len(groups) == 0:
		return nil, fmt.Errorf("no group %q: no host in %s has groups", group, FileName)
	}
	slices.Sort(groups)
	return nil, fmt.Errorf("no group %q: the groups in %s are %s", group, FileName, strings.Join(slices.Compact(groups), ", "))
}
