package web

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"jobmon/controller"
	"jobmon/internal/pause"
)

// keepAlive is the longest silence of a stream, by which a client can tell a dead one.
const keepAlive = 10 * time.Second

// A stream sends server-sent events. It has no queue: its source is read at the
// client's pace, so a slow client holds up only itself.
type stream struct {
	// after is the client's Last-Event-ID, or nil.
	after *int64

	mu      sync.Mutex
	w       http.ResponseWriter
	started bool
	stop    context.CancelCauseFunc
}

// eventData maps each name of an event to an example of its data.
type eventData map[string]any

// streamed is an operation that replies with events. An error before the first
// is a reply as any other; after it, it is the event "error".
func streamed[In any](path, summary string, sends eventData, do func(call, In, *stream) error) endpoint {
	e := raw(http.MethodGet, path, summary, func(c call, in In, w http.ResponseWriter) error {
		s := &stream{w: w}
		if id := c.request.Header.Get("Last-Event-ID"); id != "" {
			after, err := strconv.ParseUint(id, 10, 63)
			if err != nil {
				return fmt.Errorf("the Last-Event-ID %.40q is not an id that this stream gives", id)
			}
			s.after = new(int64(after))
		}
		return s.serve(c, func(c call) error { return do(c, in, s) })
	})
	e.events = map[string]reflect.Type{"error": reflect.TypeFor[controller.ErrorReport]()}
	for name, example := range sends {
		e.events[name] = reflect.TypeOf(example)
	}
	return e
}

func (s *stream) serve(c call, do func(call) error) error {
	c.Context, s.stop = context.WithCancelCause(c.Context)
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(c, keepAlive) && s.write([]byte(":\n\n")) == nil {
		}
	})
	err := do(c)
	interrupted := c.Err() != nil
	s.stop(nil)
	beating.Wait()
	if !s.started {
		return err
	}
	if err != nil && !interrupted {
		_ = s.send("error", controller.ReportError(err))
	}
	return nil
}

// send sends an event that is not resumed from.
func (s *stream) send(name string, data any) error { return s.event(nil, name, data) }

// sendAt sends an event after which a client can resume.
func (s *stream) sendAt(id int64, name string, data any) error {
	return s.event(fmt.Appendf(nil, "id: %d\n", id), name, data)
}

func (s *stream) event(text []byte, name string, data any) error {
	text, err := appendJSON(fmt.Appendf(text, "event: %s\ndata: ", name), data)
	if err != nil {
		return err
	}
	return s.write(append(text, '\n'))
}

func (s *stream) write(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "text/event-stream")
	}
	err := deliver(s.w, text)
	if err != nil {
		s.stop(err)
	}
	return err
}
