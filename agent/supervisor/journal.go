package supervisor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"jobmon/agent/capture"
	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/marker"
)

const (
	// heartbeatEvery is how often the state shows that the supervisor lives.
	heartbeatEvery = 5 * time.Second
	// logHeartbeatEvery is how often the log does, and is synced: the most that
	// a power cut can take from it.
	logHeartbeatEvery = 30 * time.Second
	// pulseGap keeps a job that prints without pause from saving without pause.
	pulseGap = 50 * time.Millisecond
)

// A journal keeps a job's state and log on disk.
type journal struct {
	dir *jobdir.Dir
	log *capture.Log

	mu    sync.Mutex
	state marker.State
	// running is when Spent was last brought up to date; zero between attempts.
	running marker.Stamp
	// precious is true if the next save must outlast a power cut.
	precious bool

	saving         sync.Mutex
	dirty          chan struct{}
	closing, ended chan struct{}
}

func openJournal(dir *jobdir.Dir, state marker.State) (*journal, error) {
	file, size, err := dir.AppendLog()
	if err != nil {
		return nil, err
	}
	j := &journal{
		dir:   dir,
		log:   capture.NewLog(file, capture.Stats{Size: size, OutputEnd: min(size, state.OutputEnd), Dropped: state.Dropped}),
		state: state,
		dirty: make(chan struct{}, 1), closing: make(chan struct{}), ended: make(chan struct{}),
	}
	go j.keep()
	return j, nil
}

// change edits the state, which is saved soon. The edit reports whether it
// made news.
func (j *journal) change(edit func(state *marker.State, now marker.Stamp) (news bool)) {
	j.mu.Lock()
	if edit(&j.state, host.Now()) {
		j.state.Revision++
	}
	j.mu.Unlock()
	select {
	case j.dirty <- struct{}{}:
	default:
	}
}

// record edits the state and saves it so that it outlasts a power cut.
func (j *journal) record(edit func(state *marker.State, now marker.Stamp)) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	j.mu.Lock()
	edit(&j.state, host.Now())
	j.state.Revision++
	j.mu.Unlock()
	state, _ := j.snapshot()
	return j.checkpoint(&state)
}

func (j *journal) checkpoint(state *marker.State) error {
	err := jobdir.Together(j.log.Sync, func() error { return j.dir.Checkpoint(state) })
	if err != nil && j.dir.Started() {
		// The disk is full; the pulse has room of its own.
		return j.dir.Pulse(state, true)
	}
	return err
}

// current returns a copy of the state that shares nothing that changes.
func (j *journal) current() marker.State {
	j.mu.Lock()
	defer j.mu.Unlock()
	state := j.state
	state.Outputs, state.Counts, state.Checks = maps.Clone(state.Outputs), maps.Clone(state.Counts), slices.Clone(state.Checks)
	return state
}

// snapshot returns the state as it is to be saved now.
func (j *journal) snapshot() (state marker.State, precious bool) {
	stats := j.log.Stats()
	j.mu.Lock()
	j.state.Sequence++
	j.state.OutputEnd, j.state.Dropped = stats.OutputEnd, stats.Dropped
	if now := host.Now(); !j.running.IsZero() {
		j.state.Heartbeat = now
		j.state.Spent += now.Since(j.running)
		j.running = now
	}
	precious, j.precious = j.precious, false
	j.mu.Unlock()
	return j.current(), precious
}

// save shows the state to observers now.
func (j *journal) save() {
	j.saving.Lock()
	defer j.saving.Unlock()
	// After a failure the next heartbeat tries again.
	if state, precious := j.snapshot(); precious {
		_ = j.checkpoint(&state)
	} else {
		_ = j.dir.Pulse(&state, false)
	}
}

// setRunning starts or stops the heartbeat, and the count of time spent.
func (j *journal) setRunning(running bool) {
	j.snapshot()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running = (marker.Stamp{}); running {
		j.running = host.Now()
	}
}

func (j *journal) isRunning() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.running.IsZero()
}

func (j *journal) keep() {
	defer close(j.ended)
	beat := time.NewTicker(heartbeatEvery)
	defer beat.Stop()
	for logged := time.Now(); ; {
		select {
		case <-j.closing:
			return
		case <-j.dirty:
		case <-beat.C:
			if !j.isRunning() {
				continue
			}
		}
		if time.Since(logged) >= logHeartbeatEvery-time.Second && j.isRunning() {
			logged = time.Now()
			j.log.Notef(marker.Heartbeat)
			go func() { _ = j.log.Sync() }()
		}
		j.save()
		select {
		case <-j.closing:
			return
		case <-time.After(pulseGap):
		}
	}
}

// close saves nothing: what matters at the end has been recorded.
func (j *journal) close() {
	close(j.closing)
	<-j.ended
	j.log.Close()
}
