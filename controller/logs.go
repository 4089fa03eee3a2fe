package controller

import (
	"context"
	"errors"
	"fmt"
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
	reader := &logReader{host: h, codePage: o.State.CodePage, request: marker.LogRequest{
		Job: o.Job.Spec.ID, Offset: options.Offset, Last: options.Last, OnlyOutput: options.OnlyOutput, OnlyMarks: options.OnlyMarks,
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
			status, err = reader.follow(ctx, view, options.Report)
		}
		if err == nil && (!options.Follow || status.StartedAt != nil && status.LastKnown == nil) {
			err = reader.readToEnd(ctx)
		}
	}()
	var emitErr error
	for chunk := range chunks {
		if emitErr == nil {
			if emitErr = emit(chunk); emitErr != nil {
				stop()
			}
		}
	}
	if emitErr != nil {
		return status, emitErr
	}
	return status, err
}

// awaitJob is find for a caller that outlasts any outage.
func (v *view) awaitJob(ctx context.Context, report func(Status)) (*marker.Observation, error) {
	o, err := v.read(ctx, "", 0)
	if !mayPass(err) {
		return o, err
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	_, _ = v.follow(waiting, func(status Status) {
		if status.Liveness != nil {
			stop()
		} else if report != nil {
			report(status)
		}
	})
	return v.find(ctx)
}

type logReader struct {
	host     *Host
	request  marker.LogRequest
	size     link.ChunkSize
	codePage uint32
	emit     func(Chunk)
}

// read fetches and emits the next chunk. The offset moves only with a chunk
// that has arrived whole.
func (r *logReader) read(ctx context.Context, send func(context.Context, *link.Call) (*link.Answer, error), wait time.Duration) (chunk Chunk, moved bool, err error) {
	request := r.request
	request.Limit, request.Wait = r.size.Bytes(), wait
	request.Compress = r.size.SlowLink()
	done := r.size.Time()
	answer, err := send(ctx, &link.Call{Request: marker.Request{Log: &request}, Patience: wait + workPatience})
	if err != nil {
		return Chunk{}, false, err
	}
	done(int(min(answer.Log.Next-request.Offset, marker.MaxBody)))
	if request.Compress {
		if answer.Body, err = marker.Decompress(answer.Body); err != nil {
			return Chunk{}, false, fmt.Errorf("the log came damaged: %w", err)
		}
	}
	chunk = Chunk{Records: answer.Body, Next: answer.Log.Next, Size: answer.Log.Size, CodePage: r.codePage}
	r.request.Offset, r.request.Epochs, r.request.Last = chunk.Next, answer.Log.Epochs, nil
	if len(chunk.Records) > 0 {
		r.emit(chunk)
	}
	return chunk, chunk.Next != request.Offset, ctx.Err()
}

// readToEnd stops at the length that the log had when it began.
func (r *logReader) readToEnd(ctx context.Context) error {
	for end := int64(-1); ; {
		chunk, moved, err := r.read(ctx, r.host.call, 0)
		if end < 0 {
			end = chunk.Size
		}
		if err != nil || !moved || chunk.Next >= end {
			return err
		}
	}
}

// follow reads the log for as long as the view follows the job. It leaves
// reconnecting to the view, so that the host sees one client's pace.
func (r *logReader) follow(ctx context.Context, view *view, report func(Status)) (Status, error) {
	reading, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		send := func(ctx context.Context, call *link.Call) (*link.Answer, error) {
			if !r.host.link.Connected() {
				return nil, errors.New("not connected")
			}
			return r.host.once(ctx, call)
		}
		for wait := time.Duration(0); reading.Err() == nil; wait = longestPoll {
			if _, _, err := r.read(reading, send, wait); err != nil {
				pause.For(reading, 100*time.Millisecond)
			}
		}
	}()
	defer func() { <-ended }()
	defer stop()
	if report == nil {
		report = func(Status) {}
	}
	return view.follow(ctx, report)
}
