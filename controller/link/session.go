package link

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"jobmon/marker"
	"jobmon/transport"
)

// A notRunningError means that the command ended with no word from the agent.
type notRunningError struct{ exit transport.Exit }

func (e *notRunningError) Error() string {
	return fmt.Sprintf("the agent did not start (exit %d): %s", e.exit.Code, complaint(e.exit.Stderr))
}

// complaint shortens what a host's shell printed.
func complaint(stderr string) string {
	stderr = strings.TrimSpace(stderr)
	if stderr == "" {
		return "it printed nothing"
	}
	return marker.OneLine(stderr, 400)
}

// A session is one running agent. Many calls may wait on it at once.
type session struct {
	process transport.Process
	writing sync.Mutex

	// greeted is closed once hello is set, and ended once err is.
	greeted, ended chan struct{}
	hello          marker.Hello
	err            error

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]chan marker.Frame
}

func startSession(ctx context.Context, conn transport.Conn, command string) (*session, error) {
	process, err := conn.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	return newSession(process), nil
}

func newSession(process transport.Process) *session {
	s := &session{process: process, greeted: make(chan struct{}), ended: make(chan struct{}), waiting: map[uint32]chan marker.Frame{}}
	go func() {
		s.err = s.receive()
		close(s.ended)
		process.Close()
	}()
	return s
}

func (s *session) receive() error {
	reader := bufio.NewReaderSize(s.process, 64<<10)
	if err := marker.ReadHead(reader, &s.hello); err != nil {
		return s.explain(err, false)
	}
	if s.hello.Error != nil {
		return s.hello.Error
	}
	close(s.greeted)
	for {
		frame, err := marker.ReadFrame(reader)
		if err != nil {
			return s.explain(err, true)
		}
		s.mu.Lock()
		waiter := s.waiting[frame.ID]
		delete(s.waiting, frame.ID)
		s.mu.Unlock()
		if waiter != nil {
			waiter <- frame
		}
	}
}

// explain says why the agent's output ended or made no sense.
func (s *session) explain(readErr error, greeted bool) error {
	if errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
		exit, err := s.process.Wait()
		switch {
		case err != nil:
			readErr = err
		case !greeted:
			return &notRunningError{exit}
		default:
			readErr = fmt.Errorf("the agent ended (exit %d): %s", exit.Code, complaint(exit.Stderr))
		}
	}
	return unreachable(readErr)
}

// unreachable makes a failure after the login into a transport error.
func unreachable(err error) error {
	if _, ok := errors.AsType[*transport.Error](err); ok {
		return err
	}
	return &transport.Error{Kind: transport.Unreachable, PortOpen: true, Err: err}
}

func (s *session) alive() bool { return isClosed(s.greeted) && !isClosed(s.ended) }

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// exchange sends the request at once, without waiting for the agent's greeting.
func (s *session) exchange(ctx context.Context, request any, body []byte) (reply marker.Frame, err error) {
	waiter := make(chan marker.Frame, 1)
	s.mu.Lock()
	s.lastID++
	id := s.lastID
	s.waiting[id] = waiter
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, id)
	}()

	frame, err := marker.EncodeFrame(id, request, body)
	if err != nil {
		return reply, err
	}
	go func() {
		s.writing.Lock()
		defer s.writing.Unlock()
		_, _ = s.process.Write(frame) // the reader learns why this failed
	}()
	select {
	case reply = <-waiter:
	case <-s.ended:
		if len(waiter) == 0 {
			return reply, s.err
		}
		reply = <-waiter
	case <-ctx.Done():
		return reply, context.Cause(ctx)
	}
	return reply, nil
}

// call is exchange with the reply decoded.
func (s *session) call(ctx context.Context, request *marker.Request, body []byte) (*Answer, error) {
	reply, err := s.exchange(ctx, request, body)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Hello: &s.hello, Body: reply.Body, Transit: reply.Transit}
	if err := json.Unmarshal(reply.Head, &answer.Reply); err != nil {
		return nil, unreachable(fmt.Errorf("the agent's reply makes no sense: %w", err))
	}
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, nil
}
