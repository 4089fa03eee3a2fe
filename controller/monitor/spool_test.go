package monitor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"jobmon/controller"
	"jobmon/controller/config"
	"jobmon/controller/monitor/hosts"
)

func ticketFor(job string) *ticket {
	return newTicket(&hosts.Access{Host: config.Host{Name: "web", Address: "web"}}, controller.Job{ID: job, Timeout: 24 * time.Hour})
}

func TestSpool(t *testing.T) {
	b := newBed(t, "")
	b.stop()
	dir := b.store.Dir()
	want := func(what string, jobs, monitors int) {
		t.Helper()
		listed, err := b.Jobs(t.Context(), Filter{}, false)
		b.check(err)
		if all, err := b.List(t.Context(), Filter{}); err != nil || listed.Total != jobs || all.Total != monitors {
			t.Fatalf("%s: %d jobs and %d monitors (%v)", what, listed.Total, all.Total, err)
		}
	}
	killed := ticketFor("one")
	b.check(killed.write(dir))
	want("a launch under way", 0, 0)
	b.check(os.Chtimes(killed.path(dir, ticketLaunching), time.Time{}, time.Now().Add(-time.Minute)))
	want("a launch that was killed", 1, 1)
	b.check(killed.hand(dir, ticketStarted))
	want("one that was only suspended", 1, 1)
	b.check(ticketFor("one").hand(dir, ticketStarted))
	want("a launch repeated after doubt", 1, 1)
	if m, err := b.Show(t.Context(), "one", false); err != nil || m.Spec.Deadlines.Hard.String() != "25h" {
		t.Errorf("the deadlines are %+v (%v)", m.Spec.Deadlines, err)
	}
	b.edit("one", func(t *turn) { t.end(Finished) })
	b.check(ticketFor("one").hand(dir, ticketRemoved))
	want("a removal", 0, 1)
	if added, err := b.List(t.Context(), Filter{Added: true}); err != nil || added.Total > 0 {
		t.Errorf("the removed job's monitor counts as added: %+v (%v)", added, err)
	}
	b.check(ticketFor("one").hand(dir, ticketUncertain))
	want("the id in use again", 1, 2)

	torn := filepath.Join(spoolDir(dir), "0"+ticketStarted)
	b.check(os.WriteFile(torn, []byte(`{"vers`), 0o600))
	want("a torn ticket", 1, 2)
	if left, _ := filepath.Glob(filepath.Join(spoolDir(dir), "*")); len(left) != 1 || left[0] != torn+ticketDamaged {
		t.Errorf("the spool holds %v", left)
	}
}

// The ticket is written while the host is being reached; only handing it over comes after.
func BenchmarkTicket(b *testing.B) {
	dir := b.TempDir()
	var handing time.Duration
	for b.Loop() {
		t := ticketFor("job")
		if err := t.write(dir); err != nil {
			b.Fatal(err)
		}
		began := time.Now()
		if err := t.hand(dir, ticketStarted); err != nil || !ObstaclesTo(dir, &Spec{}).NoDaemon {
			b.Fatal(err)
		}
		handing += time.Since(began)
	}
	b.ReportMetric(float64(handing.Nanoseconds())/float64(b.N), "ns-after-launch/op")
}
