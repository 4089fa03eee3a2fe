package session

import (
	"sync"
	"time"

	"jobmon/agent/jobdir"
	"jobmon/marker"
)

// logBuffers spares a long log the cost of fresh memory for each part.
var logBuffers = sync.Pool{New: func() any { return new(jobdir.LogBuffer) }}

func (s *session) sendLog(id uint32, request *marker.LogRequest) {
	buffer := logBuffers.Get().(*jobdir.LogBuffer)
	defer logBuffers.Put(buffer)
	reply, body, err := s.readLog(request, buffer)
	if err != nil {
		s.send(id, marker.Reply{Error: marker.AsError(err)}, nil)
		return
	}
	if request.Ahead {
		widenOutput()
	}
	if began := time.Now(); request.Compress != 0 {
		if compressed, ok := marker.Compress(body, request.Compress); ok {
			reply.Inflated, body = len(body), compressed
		}
		reply.Compressing = time.Since(began)
	}
	s.send(id, marker.Reply{Log: reply}, body)
}

func (s *session) readLog(request *marker.LogRequest, buffer *jobdir.LogBuffer) (reply *marker.LogReply, body []byte, err error) {
	dir, err := s.open(request.Job)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	dir.AwaitLog(min(request.Wait, maxWait), func() bool {
		reply, body, err = dir.ReadLog(request, buffer)
		return err != nil || reply.Next != request.Offset
	})
	return reply, body, noSuchJob(request.Job, err)
}
