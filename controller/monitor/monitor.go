// Package monitor watches work until it gives a real answer, across restarts,
// and tells its owner only what needs attention.
//
// A Service is the whole API, and a store.Worker: the daemon hosts it with
// Store.Serve, beside any others. A package above this one adds a type of
// source by passing a Source in Options.Sources, and has its own work watched
// by calling Register in its own transaction.
package monitor

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/monitor/github"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
)

// Kind is a monitor's kind of subject in the store.
const Kind = "monitor"

func subjectOf(id string) store.Subject { return store.Subject{Kind: Kind, ID: id} }

// Options are a Service's settings.
type Options struct {
	// Sources are further types of source, by name.
	Sources map[string]Source
	// Log gets every message, and what goes wrong in the worker. It may be nil.
	Log *slog.Logger
}

// A Service keeps the monitors of one store. It is safe for concurrent use.
type Service struct {
	store   *store.Store
	api     *controller.Controller
	pool    *hosts.Pool
	sources map[string]Source
	log     *slog.Logger
	secrets secretCache

	configMu    sync.Mutex
	config      *config.Config
	configFault string
	configRetry time.Time
}

// New returns a service that resolves hosts' names as the controller does. It touches nothing.
func New(db *store.Store, api *controller.Controller, options Options) *Service {
	s := &Service{store: db, api: api, pool: hosts.NewPool(api.Options()), log: options.Log, config: &config.Config{}}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.sources = map[string]Source{
		TypeJob: jobSource{s.pool}, TypeProcess: processSource{s.pool}, TypeProbe: probeSource{s.pool},
		TypeGitHub: githubSource{github.New()},
	}
	maps.Copy(s.sources, options.Sources)
	return s
}

// Pool holds the monitors' connections, for other work in the process to share.
func (s *Service) Pool() *hosts.Pool { return s.pool }

// Close ends the connections to hosts.
func (s *Service) Close() { s.pool.CloseIdle(0) }

// settings returns config.yaml as it now is, or as it last was without a fault.
func (s *Service) settings() *config.Config {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	if time.Now().Before(s.configRetry) {
		return s.config
	}
	loaded, err := s.api.Config()
	if err == nil {
		s.config, s.configFault = loaded, ""
		return loaded
	}
	if err.Error() != s.configFault {
		s.log.Error("keeping the earlier settings", "error", err)
	}
	// A file with a fault is parsed at each call, and every check makes one.
	s.configFault, s.configRetry = err.Error(), time.Now().Add(time.Second)
	return s.config
}
