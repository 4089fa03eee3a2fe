package supervisor

import (
	"bytes"
	"context"
	"hash/maphash"
	"regexp"
	"time"

	"jobmon/agent/probe"
	"jobmon/marker"
)

const (
	// seenPerGeneration bounds the memory for tokens. At least this many of the
	// latest are remembered.
	seenPerGeneration = 1 << 15
	// maxValues and maxValueBytes bound a job's outputs and counts, together.
	maxValues     = 1000
	maxValueBytes = 256 << 10
	// maxComplaints keeps bad directives from doubling the log.
	maxComplaints = 20
	// maxSampleGap is the longest time between two samples that counts as watched.
	maxSampleGap = 90 * time.Second
)

// A tracker follows a job's phases and progress through one epoch. Its own
// members are guarded by the journal's lock.
type tracker struct {
	*journal
	spec    *marker.Spec
	pattern *regexp.Regexp

	seed        maphash.Seed
	seen, older map[uint64]struct{}
	complaints  int
}

// isNew notes a token of a phase, and reports whether it had not been seen.
// The empty token stands for the phase itself.
func (t *tracker) isNew(phase, token string) bool {
	if t.seen == nil {
		t.seed, t.seen = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	key := maphash.Comparable(t.seed, [2]string{phase, token})
	_, seen := t.seen[key]
	_, seenEarlier := t.older[key]
	if len(t.seen) >= seenPerGeneration {
		t.seen, t.older = map[uint64]struct{}{}, t.seen
	}
	t.seen[key] = struct{}{}
	return !seen && !seenEarlier
}

// advance takes a token, and reports whether it is progress.
func (t *tracker) advance(state *marker.State, now marker.Stamp, token string) bool {
	progress := &state.Progress
	if token != "" {
		progress.Token, progress.Tokened = token, true
	}
	if !t.isNew(state.Phase.Name, token) {
		return false
	}
	progress.Advanced, progress.Watched = now, 0
	return true
}

func (t *tracker) output(source marker.Source, piece []byte) {
	t.log.Output(source, piece)
	t.change(func(state *marker.State, now marker.Stamp) bool {
		// Where output stands in for progress, the end of a stall is news.
		quiet := min(now.Since(state.LastOutput), now.Since(state.Progress.Advanced))
		state.LastOutput = now
		return !state.Progress.Tokened && quiet > state.Phase.Threshold(t.spec)
	})
}

func (t *tracker) line(line []byte) {
	if text, ok := bytes.CutPrefix(line, []byte(marker.DirectivePrefix)); ok {
		t.direct(string(text))
	} else if match := t.pattern.FindSubmatch(line); match != nil {
		token := match[0]
		if len(match) > 1 {
			token = bytes.TrimSpace(bytes.Join(match[1:], []byte(" ")))
		}
		t.change(func(state *marker.State, now marker.Stamp) bool {
			return len(token) > 0 && t.advance(state, now, marker.ShortToken(string(token)))
		})
	}
}

func (t *tracker) direct(text string) {
	directive, problem := marker.ParseDirective(text)
	t.change(func(state *marker.State, now marker.Stamp) (news bool) {
		switch directive.Verb {
		case marker.VerbPhase:
			news = t.enter(state, now, directive.Phase)
		case marker.VerbProgress:
			news = t.advance(state, now, marker.ShortToken(directive.Text))
		case marker.VerbError:
			if news = state.Error == ""; news {
				state.Error, t.precious = marker.OneLine(directive.Text, 1000), true
			}
		case marker.VerbOutput, marker.VerbCount:
			problem = keepValue(state, directive)
			news = problem == nil
		}
		if problem != nil && t.complaints < maxComplaints {
			t.complaints++
			t.log.Notef("NOTE bad ::jobmon line: %v", problem)
		}
		return news
	})
}

// enter begins a phase. Only one not yet seen in this epoch restarts the stall
// clock: a job that goes round in circles does not advance.
func (t *tracker) enter(state *marker.State, now marker.Stamp, phase marker.Phase) (news bool) {
	before := state.Phase
	state.Phase = phase
	if phase.Name != before.Name {
		state.Progress.Token = ""
		t.precious = t.precious || t.spec.OnReboot == marker.RebootResumes
	}
	advanced := t.advance(state, now, "")
	if advanced || phase.Name != before.Name {
		t.log.Notef("PHASE %s", phase.Name)
	}
	return advanced || phase != before
}

func keepValue(state *marker.State, directive marker.Directive) error {
	if state.Outputs == nil {
		state.Outputs = map[string]string{}
	}
	if state.Counts == nil {
		state.Counts = map[string]float64{}
	}
	_, isOutput := state.Outputs[directive.Key]
	_, isCount := state.Counts[directive.Key]
	if !isOutput && !isCount && len(state.Outputs)+len(state.Counts) >= maxValues {
		return marker.Refusef("a job may have %d outputs and counts", maxValues)
	}
	if directive.Verb == marker.VerbCount {
		state.Counts[directive.Key] += directive.Count
		return nil
	}
	size := len(directive.Text) - len(state.Outputs[directive.Key])
	for _, value := range state.Outputs {
		size += len(value)
	}
	if len(directive.Text) > marker.MaxOutputValue || size > maxValueBytes {
		return marker.Refusef("output %s is too large: the limits are %d KiB each and %d KiB in all",
			directive.Key, marker.MaxOutputValue>>10, maxValueBytes>>10)
	}
	state.Outputs[directive.Key] = directive.Text
	return nil
}

// sample takes a reading of the progress probe. Only a probe that passes has a token.
func (t *tracker) sample(reading marker.Reading) {
	t.change(func(state *marker.State, now marker.Stamp) bool {
		progress, last := &state.Progress, state.Progress.Reading
		gap := now.Since(progress.Sampled)
		if last != nil && gap <= min(maxSampleGap, state.Phase.Threshold(t.spec)) {
			progress.Watched += min(gap, now.Since(progress.Advanced))
		}
		progress.Reading, progress.Sampled = &reading, now
		advanced := reading.Outcome == marker.Pass && reading.Token != "" && t.advance(state, now, reading.Token)
		news := advanced || last == nil || last.Outcome != reading.Outcome
		if news {
			t.log.Notef("SAMPLE %s token=%q %s", reading.Outcome, reading.Token, reading.Summary)
		}
		return news
	})
}

// sampleOnHost reads the progress probe, if it is the host's, until the context ends.
func (t *tracker) sampleOnHost(ctx context.Context, place probe.Place) {
	if t.spec.Progress == nil || !t.spec.Progress.OnHost {
		return
	}
	for {
		reading := probe.Run(ctx, *t.spec.Progress, place)
		if ctx.Err() != nil {
			return
		}
		t.sample(reading)
		// A new phase may shorten the pause.
		for began := time.Now(); ; {
			left := marker.SampleEvery(t.current().Phase.Threshold(t.spec)) - time.Since(began)
			if left <= 0 {
				break
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(left, 500*time.Millisecond)):
			}
		}
	}
}
