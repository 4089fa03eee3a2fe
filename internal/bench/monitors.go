package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/yamlfile"
)

func init() { register(group{name: "monitors", order: 200, run: benchMonitors}) }

const (
	manyMonitors = 10_000
	checkEvery   = 15 * time.Second
)

func benchMonitors(b *bench) {
	u := b.user()
	monitors := u.manyMonitors()
	began := time.Now()
	daemon := u.jobmon("daemon").start()

	// Each look at the list gives every monitor's latest check.
	var firstRound, longestGap time.Duration
	checks := 0
	checked, again := map[string]time.Time{}, map[string]bool{}
	for len(again) < manyMonitors {
		if time.Sleep(checkEvery / 3); time.Since(began) > 6*checkEvery {
			b.Fatalf("only %d monitors were checked twice", len(again))
		}
		list, err := monitors.List(b.Context(), monitor.Filter{Status: controller.Working})
		b.check(err)
		for _, m := range list.Items {
			if last, seen := checked[m.ID]; !seen {
				firstRound = max(firstRound, m.CheckedAt.Sub(began))
			} else if m.CheckedAt.After(last) {
				longestGap, again[m.ID] = max(longestGap, m.CheckedAt.Sub(last)), true
			}
			if m.CheckedAt.After(checked[m.ID]) {
				checks, checked[m.ID] = checks+1, m.CheckedAt
			}
		}
	}
	times := race(9, u.jobmon("monitor", "list").printsTimes(500, "WORKING").time)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.cmd.Process.Pid))
	b.check(err)
	_, peakLine, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	_, err = fmt.Sscan(peakLine, &peakKiB)
	b.check(err)
	b.check(daemon.cmd.Process.Signal(syscall.SIGTERM))
	daemon.wait()

	b.within("First check of 10,000 monitors (half jobs on 4 SSH hosts, half HTTP probes)", firstRound, checkEvery)
	b.within("The longest delay of a later check past its 15 s interval", max(longestGap-checkEvery, 0), 0)
	spent := daemon.cmd.ProcessState.UserTime() + daemon.cmd.ProcessState.SystemTime()
	b.within("The daemon's CPU time for each check", spent/time.Duration(checks), 0)
	peakMB := peakKiB * 1024 / 1e6
	b.add(row{work: "The daemon's peak memory with 10,000 monitors", jobmon: fmt.Sprint(peakMB, " MB"), goal: "≤ 200 MB", met: peakMB <= 200})
	b.within("`monitor list` beside that daemon", times[0], 100*time.Millisecond)
}

// manyMonitors registers monitors of work that goes on until the group ends.
func (u *user) manyMonitors() *monitor.Service {
	b, api := u.b, u.controller()
	source := func(sourceType, name, reference string) monitor.SourceSpec {
		host, err := api.Host(name)
		b.check(err)
		return monitor.SourceSpec{Type: sourceType, Reference: reference, Host: name, Access: &hosts.Access{Host: host.Settings()}}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	b.Cleanup(server.Close)
	var sources []monitor.SourceSpec
	idle := b.gate()
	for _, host := range u.fleet(4) {
		sources = append(sources, source(monitor.TypeJob, host, u.launch(host, idle.job()...)), source(monitor.TypeProbe, "local", server.URL))
	}
	b.check(os.RemoveAll(filepath.Join(u.stateDir(), "spool"))) // the launches' own monitors
	db := u.store()
	b.check(db.Write(b.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < manyMonitors && err == nil; i++ {
			_, err = monitor.Register(tx, fmt.Sprint(i), monitor.Spec{Source: sources[i%len(sources)], Every: yamlfile.Duration(checkEvery)})
		}
		return err
	}))
	return monitor.New(db, api, monitor.Options{})
}
