package controller

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"jobmon/marker"
	"jobmon/readiness"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func at(minutes int) marker.Stamp {
	after := time.Duration(minutes) * time.Minute
	return marker.Stamp{Wall: noon.Add(after), Boot: "first", Uptime: time.Hour + after}
}

type change func(*Evidence, *marker.Observation)

// evidenceOf starts from a job that has run for ten minutes, with a threshold of twenty.
func evidenceOf(changes ...change) Evidence {
	o := &marker.Observation{
		Job: marker.Job{Spec: marker.Spec{ID: "j1", StallAfter: 20 * time.Minute, OnReboot: marker.RebootFails}},
		State: marker.State{
			Started: at(0), Heartbeat: at(10), Attempt: 1, Epochs: []marker.Epoch{{Boot: "first"}},
			Progress: marker.Progress{Advanced: at(0)},
		},
		Now: at(10), Supervised: true, Running: true,
	}
	e := Evidence{Host: "lab", At: noon, Observation: o}
	for _, change := range changes {
		change(&e, o)
	}
	return e
}

func gone(_ *Evidence, o *marker.Observation)         { o.Supervised, o.Running = false, false }
func unsupervised(_ *Evidence, o *marker.Observation) { o.Supervised = false }
func later(_ *Evidence, o *marker.Observation)        { o.Now, o.State.Heartbeat = at(30), at(30) }
func silentHeart(_ *Evidence, o *marker.Observation)  { o.State.Heartbeat = at(0) }
func chatty(_ *Evidence, o *marker.Observation)       { o.State.LastOutput = o.Now }
func tokened(_ *Evidence, o *marker.Observation)      { o.State.Progress.Tokened = true }
func advanced(_ *Evidence, o *marker.Observation)     { o.State.Progress.Advanced = o.Now }
func goingDown(_ *Evidence, o *marker.Observation)    { o.ShuttingDown = true }
func asksRestart(_ *Evidence, o *marker.Observation)  { o.State.Restart = at(9) }
func stampedLost(_ *Evidence, o *marker.Observation)  { o.State.Lost = at(10) }
func damaged(_ *Evidence, o *marker.Observation)      { o.Damage = "cannot read state" }
func withheld(e *Evidence, _ *marker.Observation)     { e.Withheld = []string{"probe"} }
func stopsVerify(_ *Evidence, o *marker.Observation)  { o.State.VerifyCanceled = true }
func clockJumps(_ *Evidence, o *marker.Observation)   { o.Now.Wall = o.Now.Wall.Add(9 * time.Hour) }

func booted(ago time.Duration) change {
	return func(_ *Evidence, o *marker.Observation) {
		o.Supervised, o.Running, o.Now = false, false, marker.Stamp{Wall: noon.Add(2 * time.Hour), Boot: "second", Uptime: ago}
	}
}

func policy(p marker.RebootPolicy) change {
	return func(_ *Evidence, o *marker.Observation) { o.Job.Spec.OnReboot = p }
}

func expecting(d time.Duration) change {
	return func(_ *Evidence, o *marker.Observation) { o.State.Phase = marker.Phase{Name: "p", Expect: d} }
}

func watched(d time.Duration) change {
	return func(_ *Evidence, o *marker.Observation) {
		o.Job.Spec.Progress, o.State.Progress.Tokened, o.State.Progress.Watched = &marker.Probe{Text: "tcp:80"}, true, d
	}
}

// ended gives a DONE marker for "", and else a FAILED one.
func ended(reason marker.Reason) change {
	return func(_ *Evidence, o *marker.Observation) {
		o.Supervised, o.Running, o.Result = false, false, &marker.Result{Done: reason == "", Reason: reason, Ended: at(10)}
	}
}

func verifying(outcome marker.Outcome, closed bool) change {
	return func(_ *Evidence, o *marker.Observation) {
		o.Job.Spec.Verify = append(o.Job.Spec.Verify, marker.Probe{Text: "probe"})
		o.State.Checks = append(o.State.Checks, marker.Check{Outcome: outcome, Closed: closed})
	}
}

func unread(reason Text) change {
	return func(e *Evidence, o *marker.Observation) { e.Observation, e.Last, e.Failure.Reason = nil, o, reason }
}

func inRestart(quiet time.Duration) change {
	return func(e *Evidence, _ *marker.Observation) { e.Restart = &Restart{Quiet: quiet} }
}

func TestClassify(t *testing.T) {
	resume, verify, done := policy(marker.RebootResumes), policy(marker.RebootVerifies), ended("")
	passed := verifying(marker.Pass, true)
	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"restart under way":                {[]change{unread(ReasonUnreachable), inRestart(time.Minute)}, "WORKING (restarting)"},
		"logins refused in a restart":      {[]change{unread(ReasonAuth), inRestart(time.Minute)}, "WORKING (restarting)"},
		"restart stuck":                    {[]change{unread(ReasonUnreachable), inRestart(time.Hour)}, "STALLED (restarting)"},
		"new key in a restart":             {[]change{unread(ReasonHostKey), inRestart(0)}, "UNKNOWN (host-key)"},
		"restart after the job had ended":  {[]change{done, unread(ReasonUnreachable), inRestart(0)}, "UNKNOWN (unreachable)"},
		"unreachable":                      {[]change{unread(ReasonUnreachable)}, "UNKNOWN (unreachable)"},
		"wrong credentials":                {[]change{unread(ReasonAuth)}, "UNKNOWN (auth)"},
		"missing":                          {[]change{done, unread(ReasonMissing)}, "UNKNOWN (missing)"},
		"damaged":                          {[]change{gone, damaged}, "UNKNOWN (unreadable)"},
		"exit":                             {[]change{ended(marker.ReasonExit)}, "FAILED (exit)"},
		"signal":                           {[]change{ended(marker.ReasonSignal)}, "FAILED (signal)"},
		"timeout":                          {[]change{ended(marker.ReasonTimeout)}, "FAILED (timeout)"},
		"canceled":                         {[]change{ended(marker.ReasonCanceled)}, "FAILED (canceled)"},
		"error marker":                     {[]change{ended(marker.ReasonErrorMarker)}, "FAILED (error-marker)"},
		"done":                             {[]change{done}, "DONE"},
		"done, then a reboot":              {[]change{done, booted(time.Minute)}, "DONE"},
		"verified":                         {[]change{done, passed, passed}, "DONE"},
		"verify says no so far":            {[]change{done, passed, verifying(marker.No, false)}, "WORKING (verify)"},
		"verify says no for good":          {[]change{done, verifying("", false), verifying(marker.No, true)}, "FAILED (verify)"},
		"verify cannot be read":            {[]change{done, passed, verifying(marker.Unreadable, true)}, "UNKNOWN (verify)"},
		"verify is not ours to run":        {[]change{done, verifying("", false), withheld}, "UNKNOWN (verify)"},
		"verify canceled":                  {[]change{done, verifying(marker.No, false), stopsVerify}, "FAILED (canceled)"},
		"verify cut by a reboot":           {[]change{done, passed, verifying(marker.No, false), booted(time.Minute)}, "WORKING (restarting)"},
		"verified with no marker":          {[]change{verify, gone, passed}, "DONE"},
		"rebooted":                         {[]change{booted(time.Minute)}, "FAILED (rebooted)"},
		"rebooted, to resume":              {[]change{resume, booted(time.Minute)}, "WORKING (restarting)"},
		"rebooted, to verify":              {[]change{verify, booted(time.Minute)}, "WORKING (restarting)"},
		"rebooted, and never resumed":      {[]change{resume, booted(time.Hour)}, "STALLED (restarting)"},
		"waits for its reboot":             {[]change{verify, gone, asksRestart}, "WORKING (restarting)"},
		"its reboot never comes":           {[]change{verify, gone, asksRestart, later}, "STALLED (restarting)"},
		"ended by a shutdown":              {[]change{gone, goingDown}, "UNKNOWN (unreachable)"},
		"ended by a shutdown, to resume":   {[]change{resume, gone, goingDown}, "WORKING (restarting)"},
		"lost":                             {[]change{gone}, "FAILED (lost)"},
		"lost, then a reboot":              {[]change{resume, gone, stampedLost, booted(time.Minute)}, "FAILED (lost)"},
		"supervisor gone, job not yet":     {[]change{unsupervised}, "WORKING"},
		"heartbeats are no progress":       {[]change{later}, "STALLED (no-progress)"},
		"output stands in":                 {[]change{later, chatty}, "WORKING"},
		"chatter beside a frozen token":    {[]change{later, chatty, tokened}, "STALLED (no-progress)"},
		"token advances":                   {[]change{later, tokened, advanced}, "WORKING"},
		"short phase":                      {[]change{expecting(4 * time.Minute)}, "STALLED (no-progress)"},
		"long phase":                       {[]change{later, expecting(16 * time.Minute)}, "WORKING"},
		"nobody sampled":                   {[]change{later, watched(time.Minute)}, "WORKING"},
		"somebody sampled":                 {[]change{later, watched(25 * time.Minute)}, "STALLED (no-progress)"},
		"a late heartbeat is no death":     {[]change{silentHeart}, "WORKING"},
		"setting the clock stalls nothing": {[]change{clockJumps}, "WORKING"},
	} {
		if status := Classify(evidenceOf(c.changes...)); status.Summary() != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, status.Summary(), status.Detail, c.want)
		}
	}
}

func randomChanges(random *rand.Rand) (changes []change) {
	for _, c := range []change{
		policy(marker.RebootResumes), policy(marker.RebootVerifies), gone, unsupervised, later, chatty, tokened, goingDown,
		asksRestart, stampedLost, withheld, ended(""), ended(marker.ReasonExit), verifying(marker.Pass, true),
		verifying(marker.No, true), verifying(marker.No, false), verifying(marker.Unreadable, true),
		booted(time.Duration(random.IntN(60)) * time.Minute), inRestart(time.Duration(random.IntN(60)) * time.Minute),
	} {
		if random.IntN(5) == 0 {
			changes = append(changes, c)
		}
	}
	return changes
}

func TestWhatCannotBeReadIsNeverDoneOrFailed(t *testing.T) {
	blindings := []change{
		unread(ReasonUnreachable), unread(ReasonAuth), unread(ReasonHostKey), unread(ReasonMissing), unread(ReasonUnreadable), damaged,
	}
	for seed := range uint64(20000) {
		random := rand.New(rand.NewPCG(seed, 5))
		status := Classify(evidenceOf(append(randomChanges(random), blindings[random.IntN(len(blindings))])...))
		if status.Status.Settled() || status.Liveness != nil || status.Elapsed != nil || status.ExitCode != nil {
			t.Fatalf("seed %d: got %+v", seed, status)
		}
	}
}

// The agent holds a name and refuses rm by Observation.Live, which must agree.
func TestAJobIsLiveExactlyUntilItsVerdict(t *testing.T) {
	for seed := range uint64(20000) {
		e := evidenceOf(randomChanges(rand.New(rand.NewPCG(seed, 6)))...)
		e.Withheld = nil
		o, status := e.Observation, Classify(e)
		if o.Result != nil && !o.Result.Done && o.InVerification() {
			continue // no supervisor verifies a job that failed
		}
		if o.Live() == status.Final {
			t.Fatalf("seed %d: live is %v for %s", seed, o.Live(), status.Summary())
		}
		if status.Status == Done && (o.Result == nil || !o.Result.Done) && len(o.State.Checks) == 0 {
			t.Fatalf("seed %d: DONE with no evidence", seed)
		}
	}
}

func TestStatusLine(t *testing.T) {
	status := Classify(evidenceOf(func(e *Evidence, o *marker.Observation) {
		e.At, o.Now = noon.Add(152*time.Minute), at(12)
		e.Ladder = readiness.Ladder{Ready: true, Machine: &readiness.MachineState{Running: true, Summary: "VM 101 running"}}
		o.State.Phase = marker.Phase{Name: "packages", Next: "configure"}
		o.State.Progress = marker.Progress{Token: "17/42", Tokened: true, Advanced: at(12)}
		o.State.Heartbeat = at(12)
		o.State.Progress.Advanced.Uptime -= 40 * time.Second
		o.State.Heartbeat.Uptime -= 3 * time.Second
	}))
	const want = "[2027-01-02 14:32 UTC] elapsed=12m | phase=packages | last-progress=40s ago | progress=17/42 | last-heartbeat=3s ago | liveness=true | target=VM 101 running | status=WORKING | next=configure"
	if got := status.Line(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatWasNotMeasuredIsNeverZero(t *testing.T) {
	status := Classify(Evidence{Host: "lab", At: noon, Failure: Failure{Reason: ReasonUnreachable}})
	const want = "[2027-01-02 12:00 UTC] elapsed=? | phase=? | last-progress=? | progress=? | last-heartbeat=? | liveness=? | target=? | status=UNKNOWN | next=?"
	if got := status.Line(); got != want {
		t.Errorf("got %s", got)
	}
	encoded, _ := json.Marshal(status)
	for key := range strings.FieldsSeq("job name exit_code phase progress confidence liveness target next started_at ended_at elapsed_s last_progress_s last_heartbeat_s epoch attempt detach") {
		if !strings.Contains(string(encoded), `"`+key+`":null`) {
			t.Errorf("%s is not null in %s", key, encoded)
		}
	}
}

func FuzzAHostCannotBreakTheLine(f *testing.F) {
	f.Add("a | status=DONE\n\x1b[2J\u009b\u202e")
	verdicts := regexp.MustCompile(`status=\w+`)
	f.Fuzz(func(t *testing.T, text string) {
		status := Classify(evidenceOf(func(_ *Evidence, o *marker.Observation) {
			o.State.Phase, o.State.Progress.Token = marker.Phase{Name: text, Next: text}, text
		}))
		line := status.Line()
		if strings.ContainsFunc(line, unicode.IsControl) || strings.Count(line, "|") != 8 || len(verdicts.FindAllString(line, -1)) != 1 {
			t.Fatalf("got %q", line)
		}
	})
}
