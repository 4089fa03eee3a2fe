package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/marker"
)

// A fleet runs one verb on the hosts of a HOST argument. For a group or a list
// it shows a live table on a terminal, and elsewhere a line for each host as
// that host ends.
type fleet struct {
	*console
	hosts []*controller.Host
	// many depends on the argument's form, so that a group of one host prints
	// as any group does.
	many bool
	// tabled is true if results go to the table, and not out as lines.
	tabled bool

	rowsMu sync.Mutex
	rows   [][]string
	dirty  bool
}

// A lane is one host's part in a fleet.
type lane struct {
	*fleet
	host  *controller.Host
	index int
	// yield lets the next host begin.
	yield func()
}

var fleetHeader = []string{"HOST", "STATUS", "PHASE", "PROGRESS", "ELAPSED", "DETAIL"}

func (a *app) fleet(argument string) (*fleet, error) {
	api, err := a.controller()
	if err != nil {
		return nil, err
	}
	f := &fleet{console: a.console, many: strings.HasPrefix(argument, "@") || strings.Contains(argument, ",")}
	if f.hosts, err = api.Hosts(argument); err != nil {
		return nil, err
	}
	f.tabled = f.many && f.live && !f.json && isTerminal(os.Stdout)
	f.rows = [][]string{fleetHeader}
	for _, host := range f.hosts {
		f.rows = append(f.rows, []string{host.Name(), "…", "", "", "", ""})
	}
	return f, nil
}

// onFleet is fleet and run in one.
func (a *app) onFleet(argument string, parallel uint, do func(*lane) error) error {
	f, err := a.fleet(argument)
	if err != nil {
		return err
	}
	return f.run(parallel, do)
}

// run works on each host, and ends as mostUrgent does.
func (f *fleet) run(parallel uint, do func(*lane) error) error {
	errs := make([]error, len(f.hosts))
	stopDrawing := f.draw()
	controller.Each(f.hosts, int(parallel), func(i int, host *controller.Host, yield func()) {
		l := &lane{f, host, i, yield}
		if err := do(l); err != nil {
			errs[i] = host.Named(err)
			l.failed(err)
		}
	})
	stopDrawing()
	if !f.many {
		return errs[0]
	}
	return mostUrgent(errs)
}

// mostUrgent gives code 0 only if every host does, and else the code that most
// needs attention. The errors have been shown.
func mostUrgent(errs []error) error {
	for _, code := range []int{exitInterrupted, exitFailed, exitRefused, exitUnknown, exitStalled, exitWorking} {
		if i := slices.IndexFunc(errs, func(err error) bool { return errorCode(err) == code }); code == exitInterrupted && i >= 0 {
			return errs[i]
		} else if i >= 0 {
			return exitError(code)
		}
	}
	return nil
}

// draw keeps the table on the terminal, and leaves it there at the end.
func (f *fleet) draw() (stop func()) {
	if !f.tabled {
		return func() { f.show() }
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	f.dirty = true
	drawing.Go(func() {
		for {
			if lines, changed := f.table(); changed {
				f.show(lines...)
			}
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
		f.show()
		lines, _ := f.table()
		f.printf("%s", strings.Join(fitWidth(lines), "\n"))
	}
}

func (f *fleet) table() (lines []string, changed bool) {
	f.rowsMu.Lock()
	defer f.rowsMu.Unlock()
	changed, f.dirty = f.dirty, false
	return table(f.rows...), changed
}

func (l *lane) setRow(status, phase, progress, elapsed, detail string) {
	l.rowsMu.Lock()
	defer l.rowsMu.Unlock()
	l.rows[1+l.index], l.dirty = []string{l.host.Name(), status, phase, progress, elapsed, marker.OneLine(detail, 200)}, true
}

// step shows what a host is waiting for.
func (l *lane) step(state, detail string) {
	if l.tabled {
		l.setRow(state, "", "", "", detail)
	} else {
		l.notef("%s: %s: %s", l.host.Name(), state, detail)
	}
}

// onTheWay returns a function that shows the statuses before the last.
func (l *lane) onTheWay() func(controller.Status) {
	if !l.many {
		return l.narrate()
	}
	var pace ticker
	return func(status controller.Status) {
		l.yield()
		if l.tabled {
			l.setStatus(&status)
		} else if pace.due(status) {
			l.progressf("%s", lineFor(&status))
		}
	}
}

func (l *lane) setStatus(status *controller.Status) {
	l.setRow(string(status.Status), status.Phase.Field(), status.Progress.Field(), status.Elapsed.String(), reasonOf(status))
}

// lineFor is the status line among those of other hosts.
func lineFor(status *controller.Status) string {
	line := status.Host + ": " + status.Line()
	line += " | job=" + status.Job.Field()
	if status.Reason != "" {
		line += " | reason=" + controller.Text(reasonOf(status)).Field()
	}
	return line
}

// finish prints a host's last status.
func (l *lane) finish(status *controller.Status) {
	switch {
	case l.tabled:
		l.setStatus(status)
	case l.many && !l.json:
		l.printf("%s", lineFor(status))
	default:
		l.printStatus(status)
	}
}

// verdict prints a host's last status, and ends with its exit code.
func (l *lane) verdict(status controller.Status, err error) error {
	if err != nil {
		return err
	}
	l.finish(&status)
	return exitWith(verdictCode(status.Status))
}

// failed tells at once of one host's error among many.
func (l *lane) failed(err error) {
	if errors.As(err, new(exitError)) || !l.many || errorCode(err) == exitInterrupted {
		return
	}
	state := "REFUSED"
	if errorCode(err) == exitUnknown {
		state = string(controller.Unknown)
	}
	l.fail(l.host.Named(err))
	if l.tabled {
		l.setRow(state, "", "", "", err.Error())
	} else if !l.json {
		l.printf("%s: %s: %s", l.host.Name(), state, controller.Text(err.Error()).Field())
	}
}
