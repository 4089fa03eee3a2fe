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

const (
	// maxLogPart is small enough to stay in a processor's cache.
	maxLogPart = 1 << 20
	// followEvery lets the lines of a chatty job gather. A line after a pause comes at once.
	followEvery = 20 * time.Millisecond
	// mendEvery spaces the tries of a read that fails at once.
	mendEvery = 100 * time.Millisecond
)

type sender func(context.Context, *link.Call) (*link.Answer, error)

// A logReader emits a log from its request's offset, which moves only with a
// part that has arrived whole.
type logReader struct {
	// mending makes a new connection if need be, and connected does not.
	mending, connected sender
	request            marker.LogRequest
	codePage           uint32
	emit               func(Chunk)

	// window is how much of the log may be asked for at once.
	window link.ChunkSize
	speed  link.Speed
}

// A logPart is an answer to a request, checked and decompressed.
type logPart struct {
	*link.Answer
	body []byte
	err  error
}

func fetchLog(ctx context.Context, send sender, request marker.LogRequest) logPart {
	answer, err := send(ctx, &link.Call{Request: marker.Request{Log: &request}, Patience: request.Wait + workPatience})
	if err != nil {
		return logPart{err: err}
	}
	body := answer.Body
	switch size := answer.Log.Inflated; {
	case max(size, len(body)) > request.MaxReply():
		err = errors.New("it is more than was asked for")
	case size != 0:
		body, err = marker.Decompress(body, size)
	}
	if err == nil && request.Raw && !marker.Raw(body).Valid() {
		err = errors.New("its output is cut short")
	}
	if err != nil {
		return logPart{err: fmt.Errorf("the log came damaged: %w", err)}
	}
	return logPart{Answer: answer, body: body}
}

// next returns the request for the part at the offset.
func (r *logReader) next() marker.LogRequest {
	request := r.request
	request.Limit, request.Compress = min(r.window.Bytes(), maxLogPart), r.speed.Compression()
	return request
}

// take emits the part at the offset, and moves past it. The wait for it began then.
func (r *logReader) take(part logPart, began time.Time) {
	r.speed.Observe(link.Delivery{
		Sent: len(part.Body), Size: len(part.body), Transit: part.Transit, Compressing: part.Log.Compressing, Waited: time.Since(began),
	})
	r.request.Offset, r.request.Epochs, r.request.Last = part.Log.Next, part.Log.Epochs, nil
	chunk := Chunk{Next: part.Log.Next, Size: part.Log.Size, CodePage: r.codePage}
	if r.request.Raw {
		chunk.Raw = part.body
	} else {
		chunk.Records = part.body
	}
	if len(part.body) > 0 {
		r.emit(chunk)
	}
}

// read emits one part, and returns the log's length.
func (r *logReader) read(ctx context.Context, send sender, wait time.Duration) (size int64, moved bool, err error) {
	request, done, began := r.next(), r.window.Time(), time.Now()
	request.Wait = wait
	part := fetchLog(ctx, send, request)
	if part.err != nil {
		return 0, false, part.err
	}
	done(int(min(part.Log.Next-part.Log.From, marker.MaxBody)))
	r.take(part, began)
	return part.Log.Size, part.Log.Next != request.Offset, ctx.Err()
}

// readAhead reads towards end with several parts under way, so that the host,
// the link and this machine work at once. It stops at the first part that fails
// or does not begin at the offset, and leaves that to read.
func (r *logReader) readAhead(ctx context.Context, end int64) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	type asked struct {
		part  chan logPart
		limit int
		done  func()
	}
	var queue []asked
	for from, underWay := r.request.Offset, 0; r.request.Offset < end && ctx.Err() == nil; queue = queue[1:] {
		for window := r.window.Bytes(); from < end && underWay < window; {
			request, part, done := r.next(), make(chan logPart, 1), r.window.Time()
			request.Offset, request.Ahead = from, true
			go func() { part <- fetchLog(ctx, r.connected, request) }()
			queue = append(queue, asked{part, request.Limit, func() { done(window) }})
			from, underWay = from+int64(request.Limit), underWay+request.Limit
		}
		if len(queue) == 0 {
			return // the log ends in a torn record
		}
		began := time.Now()
		part := <-queue[0].part
		if part.err != nil {
			r.window = link.ChunkSize{} // a link that breaks may carry only small parts
			return
		}
		if part.Log.From != r.request.Offset || part.Log.Epochs != r.request.Epochs {
			return
		}
		queue[0].done()
		underWay -= queue[0].limit
		r.take(part, began)
	}
}

// readToEnd stops at the length that the log had when it began.
func (r *logReader) readToEnd(ctx context.Context) error {
	end, moved, err := r.read(ctx, r.mending, 0)
	for err == nil && moved && r.request.Offset < end {
		if r.readAhead(ctx, end); r.request.Offset >= end {
			return ctx.Err()
		}
		_, moved, err = r.read(ctx, r.mending, 0)
	}
	return err
}

// follow reads the log until the context ends. It leaves reconnecting to
// others, so that the host sees one client's pace.
func (r *logReader) follow(ctx context.Context) {
	for wait := time.Duration(0); ctx.Err() == nil; wait = longestPoll {
		began := time.Now()
		switch size, _, err := r.read(ctx, r.connected, wait); {
		case err != nil:
			pause.For(ctx, mendEvery)
		case r.request.Offset < size:
			r.readAhead(ctx, size)
		default:
			pause.For(ctx, followEvery-time.Since(began))
		}
	}
}
