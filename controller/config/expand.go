package config

import (
	"fmt"
	"slices"
	"strings"
)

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
