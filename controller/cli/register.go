package cli

import (
	"log/slog"
	"strings"
	"sync"

	"jobmon/controller"
	"jobmon/controller/monitor"
	"jobmon/controller/run"
	"jobmon/controller/store"
)

// store opens the database, which the caller closes.
func (a *app) store() (*store.Store, error) {
	api, err := a.controller()
	if err != nil {
		return nil, err
	}
	return store.Open(a.ctx, api.Options().StateDir)
}

// withMonitors opens the database and its monitors for as long as do runs. The log may be nil.
func (a *app) withMonitors(log *slog.Logger, do func(*store.Store, *monitor.Service) error) error {
	db, err := a.store()
	if err != nil {
		return err
	}
	defer db.Close()
	monitors := monitor.New(db, a.api, monitor.Options{Log: log, Sources: map[string]monitor.Source{run.Kind: run.New(a.api, db)}})
	defer monitors.Close()
	return do(db, monitors)
}

// obstacleNote says in one line what would keep a new monitor from working, or is "".
func obstacleNote(obstacles monitor.Obstacles) string {
	variables := strings.Join(obstacles.Variables, ", ")
	switch {
	case obstacles.NoDaemon && variables != "":
		return `unmonitored until a daemon runs that has ` + variables + ` in its environment; see "jobmon daemon --help"`
	case obstacles.NoDaemon:
		return `unmonitored until a daemon runs; "jobmon daemon install" starts one`
	case variables != "":
		return "the daemon's environment lacks " + variables + ", so it cannot get that credential; use a file: or keychain: reference"
	}
	return ""
}

// A registrar launches monitored jobs, and gives each note once for all hosts.
type registrar struct {
	*app
	// attended is true if the user waits for the verdict, or a program reads the output.
	attended bool
	noted    sync.Map
}

func (r *registrar) launch(host *controller.Host, job controller.Job) (launched controller.Launched, note func(), err error) {
	stateDir := r.api.Options().StateDir
	launched, unmonitored, err := monitor.Launch(r.ctx, stateDir, host, job)
	return launched, func() {
		obstacles := monitor.ObstaclesToLaunch(stateDir, host)
		text := obstacleNote(obstacles)
		switch {
		case unmonitored != nil:
			text = "the job runs unmonitored: " + unmonitored.Error()
		case obstacles.NoDaemon && r.attended:
			return
		case text == "" && r.typedSecret.Load() && !job.Sudo:
			text = "the daemon cannot get a credential that was typed; for monitoring, use an SSH agent or a password_ref"
		}
		if _, said := r.noted.LoadOrStore(text, true); text != "" && !said {
			r.notef("%s", text)
		}
	}, err
}

// unmonitor is a courtesy: a monitor that finds its job removed also ends quietly.
func (a *app) unmonitor(host *controller.Host, job string) {
	_ = monitor.Removed(a.api.Options().StateDir, host, job)
}
