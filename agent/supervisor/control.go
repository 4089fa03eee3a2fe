package supervisor

import (
	"bufio"
	"net"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/marker"
)

const (
	controlChannel  = "control"
	controlPatience = 15 * time.Second
)

// Control passes a request to the supervisor that attends a job. Reached is
// false if none does.
func Control(dir *jobdir.Dir, request *marker.ControlRequest) (reached bool, err error) {
	conn, err := dir.Dial(controlChannel)
	if err != nil {
		return false, nil
	}
	if _, err = exchange(conn, request, controlPatience); err != nil {
		return false, marker.Refusef("the job's supervisor does not answer: %v", err).WithCode(marker.CodeAgain)
	}
	return true, nil
}

func (s *supervisor) serveControl(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			var request marker.ControlRequest
			err := marker.ReadHead(bufio.NewReader(conn), &request)
			if err == nil {
				s.control(&request)
			}
			answer(conn, err)
		}()
	}
}

func (s *supervisor) control(request *marker.ControlRequest) {
	if request.Cancel {
		s.cancel()
	}
	if request.Boot != host.Now().Boot {
		return
	}
	if request.Sample != nil && s.isRunning() {
		s.progress.sample(*request.Sample)
	}
	for index, reading := range request.Checks {
		if reading.Outcome == marker.Pass || !host.ShuttingDown() {
			s.verifier.take(index, reading)
		}
	}
	s.save()
}
