package wsman

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"
	"jobmon/internal/lab/windows/xsd"
)

const (
	// streamChunk is no multiple of 3, so a client must decode each Stream element by itself.
	streamChunk = 8192
	// replyOverhead covers all of a Receive reply but its data-bearing Stream elements.
	replyOverhead = 1800
	// outputBacklog is how much output waits for a Receive before the command blocks.
	outputBacklog = 512 << 10
)

type command struct {
	id      string
	process *wine.Process
	changed *sync.Cond
	output  guest.Event // all that no Receive has taken yet

	sending, receiving bool
	reported           bool // a Receive has said Done
	dropped            bool
}

func (s *Service) command(sh *shell, q *request) (string, *fault) {
	spec := q.body.Child(shellNS, "CommandLine")
	operations := 0
	for _, open := range s.shells {
		operations += open.operations
	}
	switch {
	case spec.Child(shellNS, "Command") == nil:
		return "", faultSchema
	case sh.current != nil && !sh.current.reported:
		return "", faultConcurrency
	case operations >= q.settings.MaxConcurrentOperationsPerUser:
		return "", faultOperationQuota
	}
	words := []string{spec.Child(shellNS, "Command").Text}
	for _, argument := range spec.All(shellNS, "Arguments") {
		words = append(words, argument.Text)
	}
	sh.dropCommand()
	process, err := sh.session.Start(guest.Start{CommandLine: wine.ThroughCmd(strings.Join(words, " ")), Dir: sh.dir, Env: sh.env})
	if err != nil {
		return "", providerFault(err)
	}
	c := &command{id: cmp.Or(spec.Attr("CommandId"), newID()), process: process, changed: sync.NewCond(&s.mu)}
	sh.current = c
	sh.operations++
	s.stats.Commands++
	go c.collect()
	return "<rsp:CommandResponse><rsp:CommandId>" + escape(c.id) + "</rsp:CommandId></rsp:CommandResponse>", nil
}

// ended is false while a background child holds one of the pipes.
func (c *command) ended() bool { return c.output.Exited && c.output.Drained }

func (c *command) waiting() int { return len(c.output.Stdout) + len(c.output.Stderr) }

func (c *command) collect() {
	for more := true; more; {
		event, err := c.process.Next()
		if err != nil {
			return
		}
		c.changed.L.Lock()
		event.Stdout, event.Stderr = append(c.output.Stdout, event.Stdout...), append(c.output.Stderr, event.Stderr...)
		c.output = event
		c.changed.Broadcast()
		more = c.await(context.Background(), func() bool { return c.waiting() < outputBacklog }) == nil && !c.ended()
		c.changed.L.Unlock()
	}
}

// await gives up the lock until ready is true.
func (c *command) await(ctx context.Context, ready func() bool) *fault {
	defer context.AfterFunc(ctx, func() {
		c.changed.L.Lock()
		defer c.changed.L.Unlock()
		c.changed.Broadcast()
	})()
	for {
		switch {
		case c.dropped:
			return faultSelectors
		case ready():
			return nil
		case ctx.Err() != nil:
			return faultTimedOut
		}
		c.changed.Wait()
	}
}

func (s *Service) send(ctx context.Context, sh *shell, q *request) (string, *fault) {
	streams := q.body.Child(shellNS, "Send").All(shellNS, "Stream")
	if streams == nil {
		return "", faultSchema
	}
	var data []byte
	for _, stream := range streams {
		chunk, err := base64.StdEncoding.DecodeString(stream.Value())
		if err != nil || stream.Attr("Name") != "stdin" {
			return "", faultSchema
		}
		data = append(data, chunk...)
	}
	last := streams[len(streams)-1]
	c := sh.find(last.Attr("CommandId"))
	switch {
	case c == nil:
		return "", faultSelectors
	case c.sending:
		return "", faultBusy
	}
	// The write goes on after a timeout, so its data still arrives.
	var written bool
	var err error
	c.sending = true
	go func() {
		result := c.process.Send(data, xsd.True(last.Attr("End")))
		s.mu.Lock()
		defer s.mu.Unlock()
		written, err, c.sending = true, result, false
		c.changed.Broadcast()
	}()
	if failure := c.await(ctx, func() bool { return written }); failure != nil {
		return "", failure
	}
	if err != nil {
		return "", faultPipeClosing
	}
	return "<rsp:SendResponse/>", nil
}

func (s *Service) receive(ctx context.Context, sh *shell, q *request) (string, *fault) {
	c := sh.find(q.body.Child(shellNS, "Receive", "DesiredStream").Attr("CommandId"))
	switch {
	case c == nil || c.reported:
		return "", faultSelectors
	case c.receiving:
		return "", faultReceiving
	}
	c.receiving = true
	defer func() { c.receiving = false }()
	if failure := c.await(ctx, func() bool { return c.waiting() > 0 || c.ended() }); failure != nil {
		return "", failure
	}
	defer c.changed.Broadcast()

	id := escape(c.id)
	reply := []byte("<rsp:ReceiveResponse>")
	take := func(name string, data *[]byte) {
		start, end := fmt.Sprintf(`<rsp:Stream Name=%q CommandId="%s">`, name, id), "</rsp:Stream>"
		for {
			room := (q.replyLimit - replyOverhead - len(reply) - len(start) - len(end)) / 4 * 3
			n := min(len(*data), streamChunk, room)
			if n <= 0 {
				return
			}
			reply = append(base64.StdEncoding.AppendEncode(append(reply, start...), (*data)[:n]), end...)
			*data = (*data)[n:]
		}
	}
	take("stdout", &c.output.Stdout)
	take("stderr", &c.output.Stderr)
	state, exit := "Running", ""
	if c.reported = c.ended() && c.waiting() == 0; c.reported {
		for _, name := range []string{"stdout", "stderr"} {
			reply = fmt.Appendf(reply, `<rsp:Stream Name=%q CommandId="%s" End="true"></rsp:Stream>`, name, id)
		}
		state, exit = "Done", fmt.Sprintf("<rsp:ExitCode>%d</rsp:ExitCode>", c.output.ExitCode)
	}
	return fmt.Sprintf(`%s<rsp:CommandState CommandId="%s" State="`+shellNS+`/CommandState/%s">%s</rsp:CommandState></rsp:ReceiveResponse>`,
		reply, id, state, exit), nil
}
