package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"jobmon/controller/link"
	"jobmon/internal/pause"
	"jobmon/marker"
)

// LogOptions choose a part of a log.
type LogOptions struct {
	// Last begins at that many lines before the end; nil is the whole log.
	// OnlyOutput leaves the agent's records out of that count.
	Last       *int
	OnlyOutput bool
	// OnlyMarks keeps only the agent's records other than heartbeats. The host
	// sends nothing else.
	OnlyMarks bool
	// Raw gives the job's output as Chunk.Raw, and no records, which is quicker.
	// It implies OnlyOutput.
	Raw bool
	// Reuse promises that emit keeps none of a chunk's bytes, so that a later
	// chunk may have its memory.
	Reuse bool
	// Offset begins at the Next of an earlier chunk.
	Offset int64
	// Follow goes on to the verdict.
	Follow bool
	// Report is told each status while following. It may be nil.
	Report func(Status)
}

// A Chunk is some whole records of a log.
type Chunk struct {
	Records []byte
	// Raw stands in for them with LogOptions.Raw.
	Raw marker.Raw
	// Next is the offset after them, and Size the log's length.
	Next, Size int64
	// CodePage is for package logtext.
	CodePage uint32
}

// Logs passes a job's log to emit, each byte once and in order, whatever
// happens to the connection. It returns the status at which following ended,
// or without Follow the status at the start.
func (h *Host) Logs(ctx context.Context, job string, options LogOptions, emit func(Chunk) error) (Status, error) {
	view := h.view(job)
	var status Status
	var o *marker.Observation
	var err error
	if options.Follow {
		o, err = view.awaitJob(ctx, options.Report)
	} else {
		o, err = view.find(ctx)
	}
	if err != nil {
		return status, err
	}
	status = Classify(Evidence{Host: h.Name(), Observation: o, At: time.Now()})
	reader := &logReader{mending: h.callAgain, connected: h.ifConnected, codePage: o.State.CodePage, request: marker.LogRequest{
		Job: o.Job.Spec.ID, Offset: options.Offset, Last: options.Last,
		OnlyOutput: options.OnlyOutput || options.Raw, OnlyMarks: options.OnlyMarks, Raw: options.Raw,
	}}
	// The next chunk is fetched while the last is written.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	chunks := make(chan Chunk)
	reader.emit = func(chunk Chunk) {
		select {
		case chunks <- chunk:
		case <-ctx.Done():
		}
	}
	go func() {
		defer close(chunks)
		if options.Follow && o.Live() {
			status, err = view.followLog(ctx, reader, options.Report)
		}
		if !options.Follow {
			err = reader.readToEnd(ctx)
		} else if err == nil && status.StartedAt != nil && status.LastKnown == nil {
			err = view.finishLog(ctx, reader, options.Report)
		}
	}()
	var emitErr error
	for chunk := range chunks {
		if emitErr == nil {
			if emitErr = emit(chunk); emitErr != nil {
				stop()
			}
		}
		if options.Reuse {
			marker.Recycle(chunk.Records)
			marker.Recycle(chunk.Raw)
		}
	}
	if emitErr != nil {
		return status, emitErr
	}
	return status, err
}

// awaitJob is find for a caller that outlasts any outage.
func (v *view) awaitJob(ctx context.Context, report func(Status)) (*marker.Observation, error) {
	for {
		o, err := v.read(ctx, "", 0)
		if !mayPass(err) || !pause.For(ctx, mendEvery) {
			return o, cmp.Or(context.Cause(ctx), err)
		}
		waiting, stop := context.WithCancel(ctx)
		_, _ = v.follow(waiting, func(status Status) {
			if status.Liveness != nil {
				stop()
			} else if report != nil {
				report(status)
			}
		})
		stop()
	}
}

// finishLog reads the rest of an ended job's log, through any outage.
func (v *view) finishLog(ctx context.Context, reader *logReader, report func(Status)) error {
	reader.mending = v.host.once
	for {
		err := reader.readToEnd(ctx)
		if !mayPass(err) || !pause.For(ctx, mendEvery) {
			return cmp.Or(context.Cause(ctx), err)
		}
		if _, err := v.awaitJob(ctx, report); err != nil {
			return err
		}
	}
}

// ifConnected is once, for a caller that must not be the one to reconnect.
func (h *Host) ifConnected(ctx context.Context, call *link.Call) (*link.Answer, error) {
	if !h.link.Connected() {
		return nil, errors.New("not connected")
	}
	return h.once(ctx, call)
}

// followLog reads the log for as long as the view follows the job.
func (v *view) followLog(ctx context.Context, reader *logReader, report func(Status)) (Status, error) {
	reading, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { reader.follow(reading) })
	defer following.Wait()
	defer stop()
	if report == nil {
		report = func(Status) {}
	}
	return v.follow(ctx, report)
}
