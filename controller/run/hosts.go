package run

import (
	"errors"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/controller/config"
)

// A hostBook keeps the settings of each host that it is asked for.
type hostBook struct {
	api   *controller.Controller
	named map[string]config.Host
}

// expand returns the names of the hosts that a HOST argument means.
func (r *hostBook) expand(argument string) (names []string, err error) {
	names = strings.Split(argument, ",")
	distinct := len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
	if distinct && !slices.ContainsFunc(names, func(name string) bool { return r.named[name].Name != name || name == "" }) {
		return names, nil
	}
	hosts, err := r.api.Hosts(argument)
	names = nil
	for _, host := range hosts {
		names, r.named[host.Name()] = append(names, host.Name()), host.Settings()
	}
	return names, err
}

func (r *hostBook) one(argument string) (*controller.Host, error) {
	const fanOut = "host takes one host: fan out with each, and write host: ${{ item }}"
	if strings.HasPrefix(argument, `["`) {
		return nil, errors.New(fanOut)
	}
	if settings, known := r.named[argument]; known {
		return r.api.Open(settings)
	}
	names, err := r.expand(argument)
	if err != nil {
		return nil, err
	} else if len(names) != 1 {
		return nil, errors.New(fanOut)
	}
	r.named[argument] = r.named[names[0]]
	return r.api.Open(r.named[argument])
}
