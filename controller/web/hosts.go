package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/internal/yamlfile"
)

// These parameters name a monitor or a run whose stored settings reach the host,
// as they were at its start.
const (
	monitorParameter = "monitor"
	runParameter     = "run"
)

// onHost runs an operation on the host of the path, and names the host in its error.
func onHost[In, Out any](a *API, do func(call, *controller.Host, In) (Out, error)) func(call, In) (Out, error) {
	return func(c call, in In) (out Out, err error) {
		err = a.withHost(c, func(host *controller.Host) (err error) {
			out, err = do(c, host, in)
			return err
		})
		return out, err
	}
}

func (a *API) withHost(c call, do func(*controller.Host) error) error {
	host, err := a.host(c)
	if err != nil {
		return err
	}
	if err := do(host); err != nil {
		return host.Named(err)
	}
	return nil
}

func (a *API) host(c call) (*controller.Host, error) {
	query := c.request.URL.Query()
	if id := query.Get(runParameter); id != "" {
		return a.Runs.Host(c, id, c.path("host"))
	}
	id := query.Get(monitorParameter)
	if id == "" {
		return a.Controller.Host(c.path("host"))
	}
	host, err := a.Monitors.Host(c, id)
	if err == nil && host.Name() != c.path("host") {
		return nil, errors.New("monitor " + id + " is about the host " + host.Name())
	}
	return host, err
}

type hostNames struct {
	Hosts  []string `json:"hosts"`
	Groups []string `json:"groups"`
}

type readyRequest struct {
	Probes  []string           `json:"probes"`
	Timeout *yamlfile.Duration `json:"timeout" doc:"10m if left out; 0 is no limit."`
}

func (a *API) hostEndpoints() []endpoint {
	return []endpoint{
		get("/hosts", "The hosts and groups of config.yaml", a.hostNames),
		post("/hosts/{host}/doctor", "As jobmon doctor", onHost(a, func(c call, host *controller.Host, in launchRequest) (controller.Diagnosis, error) {
			return host.Doctor(c, in.job(a.Dir))
		})),
		post("/hosts/{host}/ready", "As jobmon ready", onHost(a, awaiting((*controller.Host).Ready))),
		post("/hosts/{host}/reboot", "As jobmon reboot", onHost(a, awaiting((*controller.Host).Reboot))),
	}
}

func (a *API) hostNames(call, nothing) (hostNames, error) {
	names := hostNames{Hosts: []string{}, Groups: []string{}}
	config, err := a.Controller.Config()
	if err != nil {
		return names, err
	}
	for _, host := range config.Hosts {
		names.Hosts, names.Groups = append(names.Hosts, host.Name), append(names.Groups, host.Groups...)
	}
	slices.Sort(names.Groups)
	names.Groups = slices.Compact(names.Groups)
	return names, nil
}

// awaiting replies at the timeout with how far the host got.
func awaiting(await func(*controller.Host, context.Context, controller.ReadyOptions) (controller.Readiness, error)) func(call, *controller.Host, readyRequest) (controller.Readiness, error) {
	return func(c call, host *controller.Host, in readyRequest) (controller.Readiness, error) {
		ctx, stop := c.Context, func() {}
		if timeout := time.Duration(*cmp.Or(in.Timeout, new(yamlfile.Duration(controller.DefaultReadyTimeout)))); timeout > 0 {
			ctx, stop = context.WithTimeout(ctx, timeout)
		}
		defer stop()
		ready, err := await(host, ctx, controller.ReadyOptions{Probes: in.Probes})
		if ready.Host = host.Name(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = nil
		}
		return ready, err
	}
}
