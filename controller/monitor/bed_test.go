package monitor

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"jobmon/controller"
	"jobmon/controller/monitor/monitortest"
	"jobmon/controller/store"
	"jobmon/internal/lab"
)

const modelKey = "planted-model-51c07aa3"

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GH_READ": monitortest.ReadToken, "GH_WRITE": monitortest.WriteToken, "MODEL_KEY": modelKey} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A bed is a service with a worker, a GitHub and a webhook.
type bed struct {
	*Service
	t      *testing.T
	github *monitortest.GitHub
	hook   *monitortest.Webhook
	// stop ends the worker.
	stop func()
}

func (b *bed) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func newBed(t *testing.T, config string) *bed {
	t.Parallel()
	dir := t.TempDir()
	b := &bed{t: t, github: monitortest.NewGitHub(t), hook: monitortest.NewWebhook(t)}
	b.check(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("notifications: {webhook: "+b.hook.URL+"/planted-hook-path}\n"+config), 0o600))
	db, err := store.Open(t.Context(), dir)
	b.check(err)
	t.Cleanup(db.Close)
	api, err := controller.New(controller.Options{ConfigDir: dir, StateDir: dir})
	b.check(err)
	log, err := os.Create(filepath.Join(dir, "log"))
	b.check(err)
	t.Cleanup(func() { log.Close() })
	b.Service = New(db, api, Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	b.start()
	return b
}

func (b *bed) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := b.store.Serve(ctx, store.DaemonRole, 0, b.log, b.Service); err != nil {
			b.t.Error(err)
		}
	})
	b.stop = func() { cancel(); serving.Wait() }
	b.t.Cleanup(b.stop)
}

func (b *bed) add(spec string) string {
	b.t.Helper()
	added, err := b.Add(b.t.Context(), "spec.yaml", []byte("every: 100ms\n"+spec), b.store.Dir())
	b.check(err)
	return added.ID
}

// watch adds a run and a monitor of it.
func (b *bed) watch(run monitortest.Run, rest string) (id, runID string) {
	b.t.Helper()
	runID = b.github.Add(run)
	return b.add(b.github.Source(runID) + rest), runID
}

func (b *bed) await(id, what string, ok func(Monitor) bool) (m Monitor) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("%+v\n%v", m.Summary, eventsOf(m))
		}
	}()
	lab.Eventually(b.t, what, func() bool {
		var err error
		m, err = b.Show(b.t.Context(), id, true)
		b.check(err)
		return ok(m)
	})
	return m
}

func (b *bed) awaitState(id string, state State) Monitor {
	b.t.Helper()
	return b.await(id, string(state), func(m Monitor) bool { return m.State == state })
}

func (b *bed) awaitStatus(id string, status controller.Verdict, reason controller.Text) Monitor {
	b.t.Helper()
	return b.await(id, string(status)+" "+string(reason), func(m Monitor) bool { return m.Status == status && m.Reason == reason })
}

// awaitChecks waits until the monitor has been checked twice more.
func (b *bed) awaitChecks(id string) (m Monitor) {
	b.t.Helper()
	for range 3 {
		last := m.CheckedAt
		m = b.await(id, "a check", func(m Monitor) bool { return m.CheckedAt.After(last) })
	}
	return m
}

func (b *bed) approveNext(id string) string {
	b.t.Helper()
	request := b.await(id, "a request", func(m Monitor) bool { return len(m.Requests) == 1 }).Requests[0].ID
	_, err := b.Approve(b.t.Context(), id, request, "ann")
	b.check(err)
	return request
}

// wantSaid waits until every message has been delivered, and compares the webhook's.
func (b *bed) wantSaid(id string, want ...string) {
	b.t.Helper()
	b.await(id, "the deliveries", func(m Monitor) bool {
		return !slices.ContainsFunc(m.History, func(e Event) bool {
			return slices.ContainsFunc(e.Deliveries, func(d Delivery) bool { return d.State != "delivered" })
		})
	})
	if got := b.hook.Events(id); !slices.Equal(got, want) {
		b.t.Errorf("said %v, want %v", got, want)
	}
}

func eventsOf(m Monitor) (types []string) {
	for _, event := range m.History {
		types = append(types, event.Type)
	}
	return types
}

func count(m Monitor, eventType string) int {
	return len(slices.DeleteFunc(eventsOf(m), func(other string) bool { return other != eventType }))
}
