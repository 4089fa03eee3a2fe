// Package monitor watches work until it gives a real answer, across restarts,
// and tells its owner only what needs attention.
//
// A Service is the whole API, and a store.Worker: the daemon hosts it with
// Store.Serve, beside any others. A package above this one adds a type of
// source by passing a Source in Options.Sources, and has its own work watched
// by calling Register in its own transaction.
package monitor

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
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
	configStamp string
	configRead  time.Time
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

// Close ends the connections to hosts.
func (s *Service) Close() { s.pool.CloseIdle(0) }

// settings returns config.yaml as it now is, or as it last was without a fault.
func (s *Service) settings() *config.Config {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	if time.Since(s.configRead) < 100*time.Millisecond {
		return s.config
	}
	path, stamp := filepath.Join(s.api.Options().ConfigDir, config.FileName), ""
	if info, err := os.Stat(path); err == nil {
		stamp = fmt.Sprint(info.ModTime(), info.Size())
	}
	if s.configRead = time.Now(); stamp != s.configStamp {
		s.configStamp = stamp
		if loaded, err := config.Load(path); err != nil {
			s.log.Error("keeping the earlier settings", "error", err)
		} else {
			s.config = loaded
		}
	}
	return s.config
}
