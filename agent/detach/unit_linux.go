package detach

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"jobmon/agent/host"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// unitCommand has the unit run env, which then becomes the agent: stock SELinux
// policy lets systemd run no program from a home directory. systemd expands "$"
// in every argument, and "$$" stands for it.
func unitCommand(target Target) []string {
	args := append([]string{"/usr/bin/env"}, target.Args...)
	if strings.Contains(args[1], "=") { // env would take it for a variable
		args = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, target.Args...)
	}
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "$", "$$")
	}
	return args
}

// managerSockets are where systemd's own tools reach it: directly, or else by a bus.
func managerSockets(method Method) (direct, routed string) {
	if dir := fmt.Sprint("/run/user/", os.Geteuid()); method == UserUnit {
		return dir + "/systemd/private", dir + "/bus"
	}
	return "/run/systemd/private", host.SystemBus
}

func dialManager(method Method) (*bus, error) {
	direct, routed := managerSockets(method)
	if manager, err := dialBus(direct); err == nil {
		return manager, nil
	}
	return joinBus(routed)
}

func managerMethod(name, signature string) busMethod {
	return busMethod{"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", name, signature}
}

// mayBeLoaded is false if systemd answers with a refusal, as it does for a unit that it has not in memory.
func mayBeLoaded(method Method, unit string) bool {
	manager, err := dialManager(method)
	if err == nil {
		defer manager.Close()
		var name encoder
		name.text(unit)
		_, err = manager.call(managerMethod("GetUnit", "s"), name)
	}
	return !errors.As(err, new(busError))
}

// A property is a unit's setting: a string, a uint64, true, or a command's words.
type property struct {
	name  string
	value any
}

// startUnit leaves the job's tree to the supervisor: with KillMode=process,
// daemons outlive a job that ends by itself, and at shutdown the supervisor
// hears of it before its job does.
func startUnit(method Method, target Target) error {
	manager, err := dialManager(method)
	if err != nil {
		return fmt.Errorf("cannot reach systemd: %w", err)
	}
	defer manager.Close()
	needed := []property{{"Description", "jobmon job " + target.ID}, {"KillMode", "process"}, {"ExecStart", unitCommand(target)}}
	// The job's own work must not stop its unit: an upgrade may have needrestart
	// restart each service that maps an old library.
	protected := []property{{"CollectMode", "inactive-or-failed"}, {"RefuseManualStop", true}, {"IgnoreOnIsolate", true}, {"TasksMax", uint64(math.MaxUint64)}}
	// Older systemd refuses what it does not know. OOMPolicy came with 243.
	for _, wanted := range [][]property{append(protected, property{"OOMPolicy", "continue"}), protected, nil} {
		// The suffix keeps the name free of what an earlier unit left running.
		unit := proc.UnitPrefix + target.ID + "-" + marker.NewID()[1:5] + ".service"
		if _, err = manager.call(managerMethod("StartTransientUnit", "ssa(sv)a(sa(sv))"), transientUnit(unit, slices.Concat(needed, wanted))); !errors.As(err, new(busError)) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("systemd did not start the job's unit: %w", err)
	}
	return nil
}

func transientUnit(name string, properties []property) (e encoder) {
	e.text(name)
	e.text("fail") // rather than displace a job that systemd has queued
	e.array(structSize, func() {
		for _, p := range properties {
			e.property(p)
		}
	})
	e.array(structSize, func() {}) // no further units
	return e
}

func (e *encoder) property(p property) {
	e.align(structSize)
	e.text(p.name)
	switch value := p.value.(type) {
	case string:
		e.signature("s")
		e.text(value)
	case bool:
		e.signature("b")
		e.number(1)
	case uint64:
		e.signature("t")
		e.align(8)
		*e = binary.LittleEndian.AppendUint64(*e, value)
	case []string:
		e.signature("a(sasb)")
		e.array(structSize, func() {
			e.text(value[0])
			e.array(numberSize, func() {
				for _, word := range value {
					e.text(word)
				}
			})
			e.number(0) // a failure is not ignored
		})
	}
}
