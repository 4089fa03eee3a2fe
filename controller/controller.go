// Package controller is jobmon's Go API: it launches jobs on hosts, observes
// them and says how they stand. Every verdict comes from Classify.
package controller

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"jobmon/controller/config"
	"jobmon/controller/link"
	"jobmon/transport"
)

// Options are a controller's settings. The zero value uses the user's own.
type Options struct {
	// ConfigDir holds config.yaml, and StateDir what the controller remembers.
	// They default to JOBMON_HOME, or else the platform's usual directories.
	ConfigDir, StateDir string
	// SSHConfig is as for "ssh -F". A host's own ssh_config comes first.
	SSHConfig string
	// AgentSocket takes the place of SSH_AUTH_SOCK.
	AgentSocket string
	// Prompter is nil if nobody can be asked.
	Prompter transport.Prompter
	// Notify is told what the user should know on the way. It may be nil.
	Notify func(host, message string)
	// AllowProbes are controller-side probes that may be run for jobs that
	// another controller launched.
	AllowProbes []string
	// Share is link.Borrow to use a daemon's open connections where they were
	// made with the same settings, and link.Lend for that daemon.
	Share link.Role
}

// A Controller reaches hosts, with one connection to each. It is safe for
// concurrent use.
type Controller struct {
	options Options
	prompts *promptClock

	mu    sync.Mutex
	hosts map[string]*Host
	// config was read from the file that configInfo describes.
	config     *config.Config
	configInfo fs.FileInfo
}

// New returns a controller. It touches no host.
func New(options Options) (*Controller, error) {
	if options.ConfigDir == "" || options.StateDir == "" {
		configDir, stateDir, err := config.Dirs()
		if err != nil {
			return nil, err
		}
		if options.ConfigDir == "" {
			options.ConfigDir = configDir
		}
		if options.StateDir == "" {
			options.StateDir = stateDir
		}
	}
	if options.SSHConfig != "" && options.SSHConfig != "none" {
		var err error
		if options.SSHConfig, err = filepath.Abs(options.SSHConfig); err != nil {
			return nil, err
		}
	}
	c := &Controller{options: options, hosts: map[string]*Host{}, prompts: &promptClock{Prompter: options.Prompter}}
	if options.Prompter != nil {
		c.options.Prompter = c.prompts
	}
	return c, nil
}

// Options returns the settings, with their defaults filled in.
func (c *Controller) Options() Options { return c.options }

// Config returns the content of config.yaml, which is read again when it has changed.
func (c *Controller) Config() (*config.Config, error) {
	path := filepath.Join(c.options.ConfigDir, config.FileName)
	info, _ := os.Stat(path) // Load tells a missing file from one that cannot be read
	c.mu.Lock()
	defer c.mu.Unlock()
	if was := c.configInfo; was == nil || info == nil || !was.ModTime().Equal(info.ModTime()) || was.Size() != info.Size() {
		loaded, err := config.Load(path)
		if err != nil {
			return nil, err
		}
		c.config, c.configInfo = loaded, info
	}
	return c.config, nil
}

// Hosts returns the hosts that a HOST argument means: an address, a configured
// name, @group, or a comma-separated list of those.
func (c *Controller) Hosts(argument string) ([]*Host, error) {
	cfg, err := c.Config()
	if err != nil {
		return nil, err
	}
	settings, err := cfg.Expand(argument)
	if err != nil {
		return nil, err
	}
	hosts := make([]*Host, len(settings))
	for i := range settings {
		if hosts[i], err = c.Open(settings[i]); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

// Host is Hosts for an argument that must mean one host.
func (c *Controller) Host(argument string) (*Host, error) {
	hosts, err := c.Hosts(argument)
	if err != nil {
		return nil, err
	}
	if len(hosts) != 1 {
		return nil, fmt.Errorf("%s means %d hosts, and this takes one", argument, len(hosts))
	}
	return hosts[0], nil
}

// Open returns the host with these settings: the same one, and so the same
// connection, each time.
func (c *Controller) Open(settings config.Host) (*Host, error) {
	if settings.SSHConfig == "" {
		settings.SSHConfig = c.options.SSHConfig
	}
	key, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	host := c.hosts[string(key)]
	if host == nil {
		if host, err = newHost(c, settings); err != nil {
			return nil, err
		}
		c.hosts[string(key)] = host
	}
	return host, nil
}

// Close ends every connection. No job is touched.
func (c *Controller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var closing sync.WaitGroup
	for _, host := range c.hosts {
		closing.Go(host.Close)
	}
	closing.Wait()
}
