package capture

import (
	"time"

	"jobmon/agent/proc"
	"jobmon/marker"
)

// A Command is a started tree whose output goes to a Sink.
type Command struct {
	*proc.Tree
	streams []*stream
}

// Start starts a command by one of proc's start functions. The sink is called
// from one goroutine for each of standard output and standard error.
func Start(start func(proc.Command) (*proc.Tree, error), command proc.Command, sink Sink) (*Command, error) {
	c := &Command{}
	for _, source := range []marker.Source{marker.Stdout, marker.Stderr} {
		s, err := openStream(source, sink)
		if err != nil {
			return nil, err
		}
		defer s.writer.Close()
		c.streams = append(c.streams, s)
	}
	command.Stdout, command.Stderr = c.streams[0].writer, c.streams[1].writer
	var err error
	c.Tree, err = start(command)
	return c, err
}

// Settle returns when the sink has had all that it will get: at the end of
// the output, or else all that was written within patience. It reports whether
// the output ended. Later output is read and thrown away, so that a child
// which holds the pipe is not broken.
func (c *Command) Settle(patience time.Duration) (ended bool) {
	cut := time.Now().Add(patience)
	for _, s := range c.streams {
		_ = s.reader.SetReadDeadline(cut) // fails only if the stream has ended
	}
	ended = true
	for _, s := range c.streams {
		<-s.recorded
		ended = ended && !s.wasCut
	}
	return ended
}

// Finish is Settle for a command that has ended by itself. A filter, as in
// "exec > >(tee log)", gets time to work through what the command wrote, since
// the last lines may be the ones that matter. A daemon that merely holds the
// pipe delays the verdict by a second at most.
func (c *Command) Finish(abort <-chan struct{}) (ended bool) {
	const (
		tick                   = 250 * time.Millisecond
		anyAtMost              = time.Second
		filterQuiet, filterCap = 3 * time.Second, time.Minute
	)
	reads := func() int64 { return c.streams[0].reads.Load() + c.streams[1].reads.Load() }
	drained := c.Drained()
	for began, flowed, seen := time.Now(), time.Now(), reads(); ; {
		select {
		case <-drained:
			return true
		case <-abort:
			return c.Settle(0)
		case <-time.After(tick):
		}
		flows := reads() != seen
		if seen = reads(); flows {
			flowed = time.Now()
		}
		waited := time.Since(began)
		if flows && waited < anyAtMost || time.Since(flowed) < filterQuiet && waited < filterCap && c.HasFilter() {
			continue
		}
		// A filter whose input has just run dry may hold one last piece.
		return c.Settle(tick)
	}
}

// Drained is closed when no process holds the command's output any more.
func (c *Command) Drained() <-chan struct{} {
	drained := make(chan struct{})
	go func() {
		for _, s := range c.streams {
			<-s.drained
		}
		close(drained)
	}()
	return drained
}
